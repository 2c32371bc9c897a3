package symbol

import (
	"os"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/host/kallsyms"
)

const kernelName = "[kernel.kallsyms]"

// readKernelSymbols gives an empty table if the list cannot be read.
func readKernelSymbols() kallsyms.Table {
	text, _ := os.ReadFile("/proc/kallsyms")
	return kallsyms.Parse(string(text))
}

// KernelSymbol names an address in the kernel or one of its modules.
func (r *Resolver) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	if !kallsyms.IsKernel(addr) {
		return "", 0, false
	}
	f := r.kernelFrame(addr, addr)
	return f.Symbol, f.Offset, f.Symbol != ""
}

// kernelFrame names addr after the instruction at at.
func (r *Resolver) kernelFrame(addr, at uint64) event.Frame {
	f := event.Frame{Addr: addr, Kind: event.KernelFrame}
	if s := r.kernel().Find(at); s != nil {
		f.Symbol, f.Offset, f.Object = s.Name, addr-s.Start, s.Module
		if s.Module == "" {
			f.Object = kernelName
		}
	}
	return f
}

func (r *Resolver) addKernelFrames(s *event.Stack) {
	for i := r.glue(s.Kernel); i < len(s.Kernel) && fits(s); i++ {
		addr := s.Kernel[i]
		s.Frames = append(s.Frames, r.kernelFrame(addr, addr-uint64(min(i, 1))))
	}
}

// glue counts the leading frames that are there only because a BPF program on a
// tracepoint took the stack: the unwinder, the helper, the program, and their dispatch.
func (r *Resolver) glue(addrs []uint64) int {
	var count int
	for i, addr := range addrs {
		name := r.kernelFrame(addr, addr-1).Symbol
		switch {
		case hasPrefix(name, "bpf_trace_run", "__bpf_trace_"),
			count > 0 && hasPrefix(name, "__traceiter_", "trace_sys_", "trace_syscall_"):
			count = i + 1
		case count > 0,
			name != "" && !hasPrefix(name, "bpf_get_", "__bpf_get_", "stack_trace_", "arch_stack_walk", "get_callchain_"):
			return count
		}
	}
	return count
}

func hasPrefix(s string, prefixes ...string) bool {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return true
		}
	}
	return false
}
