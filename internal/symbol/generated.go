package symbol

import (
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

// A Walker is a Runtime that can unwind the code that it generates.
type Walker interface {
	// Walk is called when the last frame of s is in code that has no unwind tables. state is in
	// that frame, and exact says that its address is no return address. If the code is the
	// runtime's, Walk replaces that frame with those of its language. It returns true if it has
	// moved state on to native code further up the stack.
	Walk(pid uint32, s *event.Stack, state *unwind.State, exact bool) (resumed bool)
}

// enter adds the frame that the state is in. If that is in generated code, it goes on to the
// next native frame, as far as a runtime can. trusted says that the address is no guess.
func (w *walk) enter(trusted bool) bool {
	for {
		exact := w.role != object.Return
		if !w.addUnwound() {
			return false
		}
		if w.site != unknownSite || !trusted || w.View == event.NativeFrames || !w.passGenerated(exact) {
			return true
		}
	}
}

func (w *walk) passGenerated(exact bool) bool {
	for _, rt := range w.runtimes {
		if walker, ok := rt.(Walker); ok && walker.Walk(w.pid, w.stack, &w.state, exact) {
			return true
		}
	}
	return false
}

// Exports returns the addresses in a process of the symbols with a prefix that a file exports.
// code is an address in the file's code.
func (r *Resolver) Exports(pid uint32, code uint64, prefix string) (found map[string]uint64) {
	if g := r.space(pid).find(code); g != nil && g.module != nil {
		r.modules.consult(g, code-g.base, func(o *object.Object, addr uint64) {
			found = o.Exports(prefix)
			for name := range found {
				found[name] += code - addr
			}
		})
	}
	return found
}
