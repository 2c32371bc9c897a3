package timeline

import (
	"math"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// sleeper is what the kernel has last said of a thread's waits. It says so only when that
// changes, and the timeline adds it to each span.
type sleeper struct {
	wait, ready event.Wait
	stack       event.Stack
	fds         [2]event.FD
}

func (t *timeline) span(r wire.Record) error {
	s := &t.lastSpan
	*s = event.Span{}
	from, onReady := r.Span(s)
	s.Task = t.task(r, s.Cgroup)

	b := &t.orphan.Builder
	b.Reset()
	b.Call.Stack = event.Stack{Kernel: b.Call.Stack.Kernel[:0], User: b.Call.Stack.User[:0], Frames: b.Call.Stack.Frames[:0]}
	if err := b.Add(r.SpanItems(), false, t.paths(r)); err != nil {
		return err
	}
	stack, in := &b.Call.Stack, &b.Call.In
	if stack.PC != 0 && t.resolver != nil {
		stack.MaxFrames, stack.Time = t.opts.MaxFrames, r.Time()
		t.resolver.Resolve(s.PID, stack)
	}
	if r.Has(wire.SpanSampled) {
		s.Sampled = event.Stack{Frames: stack.Frames, Cut: stack.Cut}
	} else if r.Has(wire.SpanExeced) && len(in.Regions) > 0 {
		s.Command = in.Regions[0].Data
	}

	z := t.sleepers[s.TID]
	if z == nil {
		z = &sleeper{}
		t.sleepers[s.TID] = z
	}
	z.explain(s, onReady)
	if (s.Length() > 0 || s.Last || s.Wakes.ID != 0 || s.Command != nil) && s.Clip(from, math.MaxUint64) {
		t.sink.Span(s)
	}

	switch {
	case s.Last || r.Has(wire.SpanLast):
		delete(t.sleepers, s.TID)
	case r.Has(wire.SpanDescribes):
		path := z.wait.Path[:0]
		z.wait = r.NextWait()
		if z.wait.FD = keepFD(&z.fds[0], in); len(in.Regions) > 0 {
			z.wait.Path = append(path, in.Regions[0].Data...)
		}
		z.stack.Frames, z.stack.Cut = append(z.stack.Frames[:0], stack.Frames...), stack.Cut
	case r.Has(wire.SpanNamesReady):
		z.ready.FD, z.ready.Accepted = keepFD(&z.fds[1], in), r.NextWait().Accepted
	}
	return nil
}

// explain gives a span the cause and the stack of its time off the CPU.
func (z *sleeper) explain(s *event.Span, onReady bool) {
	if s.Blocked+s.Throttled+s.Runnable > 0 {
		s.Stack = z.stack
	}
	if s.Waits == 0 {
		return
	}
	w := z.wait
	if onReady {
		w.FD, w.Accepted = z.ready.FD, z.ready.Accepted
	}
	w.Ending, w.Waker, w.Before = s.Wait.Ending, s.Wait.Waker, s.Wait.Before
	s.Wait = w
}

// keepFD copies the descriptor of a snapshot to room and returns that, or nil if there is none.
func keepFD(room *event.FD, in *event.Snapshot) *event.FD {
	if len(in.FDs) == 0 {
		return nil
	}
	name := append(room.Name[:0], in.FDs[0].Name...)
	*room = in.FDs[0]
	room.Name = name
	return room
}
