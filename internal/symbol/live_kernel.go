package symbol

import (
	"slices"
	"strings"
	"time"

	"sysreel/internal/event"
	"sysreel/internal/host/kallsyms"
)

// recheckAfter is how long what was read of a changing source is taken as
// current. Events reach the resolver later than that after they happen.
const recheckAfter = 5 * time.Millisecond

// runningKernel has the symbols of the running kernel.
type runningKernel struct {
	symbols kallsyms.Table
	modules []kallsyms.Module
	checked time.Time // zero until the symbols are read
}

// checkKernel reads the symbols at first, and again when a module has come or
// gone, since another may then have its addresses.
func (l *Live) checkKernel(addrs ...uint64) {
	k := &l.kernel
	first := k.checked.IsZero()
	if !first && (time.Since(k.checked) < recheckAfter || !slices.ContainsFunc(addrs, k.outsideImage)) {
		return
	}
	if modules := kallsyms.Modules(); first || !slices.Equal(modules, k.modules) {
		k.symbols, k.modules = kallsyms.Parse(kallsyms.Read(kallsyms.Path)), modules
		l.epoch++
	}
	k.checked = time.Now()
}

func (k *runningKernel) outsideImage(addr uint64) bool {
	s := k.symbols.Find(addr)
	return s == nil || s.Module != ""
}

func (l *Live) kernelFrame(addr, at uint64) event.Frame {
	f := event.Frame{Addr: addr, Kind: event.KernelFrame}
	if s := l.kernel.symbols.Find(at); s != nil {
		f.Symbol, f.Offset, f.Object = s.Name, addr-s.Start, s.Module
		if s.Module == "" {
			f.Object = kallsyms.ImageName
		}
	}
	return f
}

// KernelSymbol names an address in the kernel or one of its modules.
func (l *Live) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	if kallsyms.IsKernel(addr) {
		l.checkKernel(addr)
	}
	return l.Resolver.KernelSymbol(addr)
}

// Locate implements event.Resolver.
func (l *Live) Locate(pid uint32, addr uint64) event.Frame {
	if kallsyms.IsKernel(addr) {
		l.checkKernel(addr)
	}
	return l.Resolver.Locate(pid, addr)
}

// Resolve implements event.Resolver. It leaves out the kernel frames of the tracer itself.
func (l *Live) Resolve(pid uint32, s *event.Stack) {
	if len(s.Kernel) > 0 {
		l.checkKernel(s.Kernel...)
	}
	l.resolve(pid, s, &Registers{InKernel: true}, l.tracerFrames(s.Kernel))
}

// tracerFrames counts the leading frames that are there only because a BPF program on a
// tracepoint took the stack: the unwinder, the helper, the program, and their dispatch.
func (l *Live) tracerFrames(addrs []uint64) int {
	var count int
	for i, addr := range addrs {
		name := l.lookUp(kernelPID, addr-1, nameOnly).frame.Symbol
		switch {
		case hasPrefix(name, "bpf_trace_run", "__bpf_trace_", "trace_call_bpf", "perf_trace_"),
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
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
