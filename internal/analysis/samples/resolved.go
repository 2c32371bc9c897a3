package samples

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// MaxFrames bounds a stack.
const MaxFrames = 1024

// Resolved is a sample and the name that its thread had. The rest is found on demand.
type Resolved struct {
	*perfdata.Sample
	Comm   string
	player *player
}

// CgroupPath returns the path of the sample's cgroup, or "".
func (s *Resolved) CgroupPath() string { return s.player.cgroups[s.Cgroup] }

// process avoids perfdata.Nobody, which is also the pid of the kernel's mappings.
func (s *Resolved) process() uint32 { return min(s.PID, perfdata.Nobody-1) }

func (s *Resolved) mayBeKernel(addr uint64) bool { return int64(addr) < 0 || s.player.is32Bit }

// Locate names an address of the sample's process, or of the kernel.
func (s *Resolved) Locate(addr uint64) event.Frame { return s.player.Symbols.Locate(s.process(), addr) }

// Code returns where the sample was taken.
func (s *Resolved) Code() event.Frame {
	switch s.Mode {
	case unix.PERF_RECORD_MISC_KERNEL:
		if s.mayBeKernel(s.IP) {
			return s.player.Symbols.LocateKernel(s.IP)
		}
		fallthrough // The mode is that of the interrupt, and a precise address can be older.
	case unix.PERF_RECORD_MISC_USER:
		return s.player.Symbols.Locate(s.process(), s.IP)
	}
	return event.Frame{Addr: s.IP} // in a guest or a hypervisor
}

// Innermost is Code, unless the sample has frames of a language runtime. Then it is the
// first frame of its stack, by which a report lists it.
func (s *Resolved) Innermost() event.Frame {
	if len(s.Runtime) > 0 {
		return s.Frames(1)[0]
	}
	return s.Code()
}

// appendCode appends the Code, after the functions that are inlined there.
func (s *Resolved) appendCode(to []event.Frame) []event.Frame {
	if s.Mode != unix.PERF_RECORD_MISC_USER {
		return append(to, s.Code())
	}
	return s.player.Symbols.AppendCode(to, s.process(), s.IP)
}

// Frames returns up to limit frames of the sample's stack, innermost first, valid
// until the next call. Without a stack, that is its Code alone.
func (s *Resolved) Frames(limit int) []event.Frame {
	stack := &s.player.stack
	stack.MaxFrames, stack.Compat, stack.Memory = min(limit, MaxFrames), s.Compat, s.Stack
	stack.Runtime = s.Runtime
	s.splitChain(stack)
	regs := symbol.Registers{InKernel: s.Mode == unix.PERF_RECORD_MISC_KERNEL}
	if s.Event.Has(unix.PERF_SAMPLE_STACK_USER) {
		regs.Mask, regs.Values = s.Event.Registers, s.Registers
	}
	if s.player.Symbols.ResolveSample(s.process(), stack, &regs); len(stack.Frames) == 0 {
		stack.Frames = append(stack.Frames, s.Code())
	}
	return stack.Frames
}

// splitChain sorts the addresses that the kernel has walked by the markers between them.
func (s *Resolved) splitChain(to *event.Stack) {
	to.Kernel, to.User = to.Kernel[:0], to.User[:0]
	var part *[]uint64
	for i := range s.Chain.Len() {
		switch addr := s.Chain.At(i); {
		case int64(addr) >= 0 || int64(addr) < unix.PERF_CONTEXT_MAX:
			if part == &to.User || part != nil && s.mayBeKernel(addr) {
				*part = append(*part, addr)
			}
		case int64(addr) == unix.PERF_CONTEXT_KERNEL:
			part = &to.Kernel
		case int64(addr) == unix.PERF_CONTEXT_USER:
			part = &to.User
		default:
			return // The rest is a guest's, or is in another record.
		}
	}
}
