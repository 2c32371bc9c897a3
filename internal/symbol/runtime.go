package symbol

import "sysreel/internal/event"

// A Runtime knows the frames of one language. Each is a package below this one, and
// imports nothing of it.
type Runtime interface {
	// Map is told of every change to an address space, in time order.
	Map(m *event.Mapping)
	// Rewrite is given each stack after its native frames are named. It adds the frames
	// of its language, and may remove those that only run them. It leaves the stacks of
	// other processes alone, and sets s.Cut if it cannot read all its frames.
	Rewrite(pid uint32, s *event.Stack)
}

// AddRuntime makes the stacks that are resolved from now on show the frames of a language.
func (r *Resolver) AddRuntime(rt Runtime) { r.runtimes = append(r.runtimes, rt) }

// foldedFrames is how many more native frames are found for a stack with those of a runtime,
// since the runtime may remove most of them.
const foldedFrames = 1024

// rewrite lets the runtimes add their frames, and bounds the result.
func (r *Resolver) rewrite(pid uint32, s *event.Stack) {
	if s.View = r.View; r.View != event.NativeFrames {
		for _, rt := range r.runtimes {
			rt.Rewrite(pid, s)
		}
	}
	if len(s.Frames) > s.MaxFrames {
		s.Frames, s.Cut = s.Frames[:s.MaxFrames], true
	}
}
