package symbol

import (
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

// Registers is the state of a thread as a perf sample has it.
type Registers struct {
	// Values has a 64-bit word for each bit of Mask, in perf's order. If it is
	// empty, the few registers of the stack are used.
	Mask   uint64
	Values []byte
	// InKernel says that the thread had entered the kernel, maybe by a syscall.
	InKernel bool
}

// ResolveSample fills s.Frames, whose memory it reuses, and s.Cut.
func (r *Resolver) ResolveSample(pid uint32, s *event.Stack, regs *Registers) {
	r.resolve(pid, s, regs, 0)
}

// resolve leaves out the first skip frames of the kernel.
func (r *Resolver) resolve(pid uint32, s *event.Stack, regs *Registers, skip int) {
	s.Frames, s.Cut = s.Frames[:0], false
	limit := s.MaxFrames
	if r.View == event.NativeFrames {
		s.Runtime = nil
	} else if len(s.Runtime) > 0 {
		s.MaxFrames = limit + foldedFrames
	}
	for i := skip; i < len(s.Kernel) && fits(s); i++ {
		role := object.Return
		if i == 0 {
			role = nameOnly
		}
		s.Frames = append(s.Frames, r.lookUp(kernelPID, s.Kernel[i], role).frame)
	}
	w := walk{Resolver: r, pid: pid, stack: s, role: object.Exact}
	if regs.InKernel {
		w.role = object.Innermost
	}
	switch {
	case len(s.User) > 0:
		w.follow()
	case s.PC != 0 || len(regs.Values) > 0:
		w.unwind(regs)
	}
	w.enterGoroutine()
	s.MaxFrames = limit
	r.rewrite(pid, s)
}

// fits reports whether there is room for another frame, and marks the stack as cut if not.
func fits(s *event.Stack) bool {
	if len(s.Frames) >= s.MaxFrames {
		s.Cut = true
	}
	return !s.Cut
}

// A walk adds the user frames of one stack.
type walk struct {
	*Resolver
	pid   uint32
	stack *event.Stack
	role  object.Role // of the next address
	site  *site       // of the last frame
}

// add appends a frame, or marks the stack as cut. An address that is not in code
// cannot be a caller, but the innermost address is shown wherever it is.
func (w *walk) add(addr uint64) bool {
	s := w.stack
	if !fits(s) {
		return false
	}
	if w.role == object.Return && w.native == unwind.ARM64 {
		addr = w.space(w.pid).strip(addr)
	}
	e := w.lookUp(w.pid, addr, w.role)
	if e.site != nil || w.role != object.Return {
		s.Frames = w.appendFrames(s.Frames, e)
	}
	w.site, w.role, s.Cut = e.site, object.Return, e.site == nil
	return !s.Cut
}

// addUnwound is add for the frame that the unwinder is in.
func (w *walk) addUnwound() bool {
	s := w.stack
	first := len(s.Frames)
	added := w.add(w.state.PC())
	for i := first; len(s.Runtime) > 0 && i < len(s.Frames); i++ {
		s.Frames[i].SP = w.state.SP()
	}
	return added
}

// follow names the addresses that frame pointers gave.
func (w *walk) follow() {
	if w.role == object.Exact {
		w.role = nameOnly
	}
	for i, addr := range w.stack.User {
		if i > 0 && addr == 0 {
			return
		}
		if w.add(addr) {
			if w.site.Rule == unwind.Outermost {
				return
			}
		} else if i > 0 {
			return
		}
		// The frame pointers hold even if the thread has jumped to an address that is in no code.
		w.stack.Cut = false
	}
	// The chain broke off, or the source had no room for more, before a frame that is known to be the last.
	w.stack.Cut = true
}

// unwind finds the callers in a copy of the stack.
func (w *walk) unwind(regs *Registers) {
	s, arch := w.stack, w.native
	if s.Compat {
		arch = w.compat
	}
	switch {
	case arch != nil && len(regs.Values) == 0:
		w.state.Reset(arch, s.PC, s.SP, s.FP, s.LR, s.Memory)
	case arch == nil || !w.state.Load(arch, regs.Mask, regs.Values, s.Memory):
		if s.PC != 0 {
			w.add(s.PC)
		}
		s.Cut = true
		return
	}
	entered := w.role == object.Innermost
	if !w.enter(true) {
		return
	}
	if name := s.Frames[len(s.Frames)-1].Object; entered && arch == unwind.I386 && w.site.arch == nil && (name == vdsoName || name == vdso32Name) {
		w.site = vsyscallSite
	}
	w.climb(arch)
}

// climb adds the callers of the last frame, which the unwinder is in.
func (w *walk) climb(arch *unwind.Arch) {
	s := w.stack
	// The rules of one instruction set mean nothing for the registers of another.
	for callee := w.site; callee.arch == arch; callee = w.site {
		if outcome := w.state.Step(callee.Rule); outcome != unwind.Stepped {
			s.Cut = outcome == unwind.Stuck
			return
		}
		if callee.Rule.Signal {
			w.role = object.Exact
		}
		known := len(s.Frames)
		if !w.enter(!callee.Tentative) {
			return
		}
		if callee.Tentative && !w.site.Called {
			s.Frames = s.Frames[:known]
			break
		}
	}
	s.Cut = true
}
