package symbol

import (
	"slices"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

// A thread of Go leaves its goroutine's stack to run C code and parts of the runtime. The kernel
// side then copies that stack too, in the form of struct go_stack in bpf/goroutine.h.

// isGoroutine reports whether the Runtime of a stack is a goroutine's stack.
func isGoroutine(runtime []byte) bool { return len(runtime) > 0 && runtime[0] == byte(event.Go) }

// enterGoroutine goes on with the frames of the goroutine, if the stack ends where the thread left that.
func (w *walk) enterGoroutine() {
	s := w.stack
	if !isGoroutine(s.Runtime) {
		return
	}
	c := cursor.At(s.Runtime, 8)
	g, pc, sp, lr := c.Uint(8), c.Uint(8), c.Uint(8), c.Uint(8)
	if !c.Bad && s.Cut && !s.Compat && w.site != nil && w.site.arch == w.native && w.native != nil {
		switch w.site.Symbol {
		case "runtime.asmcgocall", "runtime.systemstack":
			// Both leave the address of a function that has a frame like theirs, and is never run.
			standIn := w.lookUp(w.pid, pc, object.Exact).site
			if standIn == nil || standIn.Symbol != "runtime.systemstack_switch" || w.site.Symbol == "runtime.asmcgocall" && !w.switchedFrom(g) {
				break
			}
			w.state.Reset(w.native, pc, sp, 0, 0, s.Runtime[c.Pos:])
			w.site, s.Cut = standIn, false
			w.climb(w.native)
		case "runtime.morestack":
			// Once the scheduler runs, the thread's goroutine can be another.
			if slices.ContainsFunc(s.Frames, func(f event.Frame) bool { return f.Symbol == "runtime.schedule" }) {
				break
			}
			w.state.Reset(w.native, pc, sp, 0, lr, s.Runtime[c.Pos:])
			if s.Cut = false; w.addUnwound() {
				w.climb(w.native)
			}
		}
	}
	for i := range s.Frames {
		s.Frames[i].SP = 0
	}
}

// switchedFrom reports whether the last frame, that of asmcgocall, was called by the goroutine g. It
// keeps that on the system stack, or 0 for a caller that was there already. Frame pointers lead to such a caller.
func (w *walk) switchedFrom(g uint64) bool {
	if len(w.stack.User) > 0 {
		return true
	}
	at := w.stack.Frames[len(w.stack.Frames)-1].SP
	if w.native == unwind.AMD64 {
		at += 8
	}
	kept, _ := w.state.Peek(at)
	return kept == g
}
