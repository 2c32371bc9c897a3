package selection

import (
	"math"
	"time"

	"sysreel/internal/event"
)

// Choice picks from a recorded trace what the kernel picks for a live one. A live
// trace uses it for what the kernel cannot pick. A nil function takes all.
type Choice struct {
	// Thread is asked of every event. cgroup is 0 for a signal or an exit.
	Thread func(t *event.Task, cpu uint16, cgroup uint64) bool
	// Call is asked at a call's entry. Result is asked at its end, until which
	// the call is held back.
	Call, Result func(*event.Call) bool
	Sample       func(*event.Sample) bool
	Signal       func(*event.Signal) bool
	Exit         func(*event.Exit) bool
	// NoNotices hides signals and exits.
	NoNotices bool
	// Spans says that the next stages read those. A span comes after its end, which can be
	// long after the timeout, so Stop is then not called.
	Spans bool

	// Delay hides the start of the trace, from its first event on. Timeout, unless
	// it is 0, hides all after so much more time, and has Stop called.
	Delay, Timeout time.Duration
	Stop           func()

	// MaxFrames, unless it is 0, cuts stacks. NoStacks drops them.
	MaxFrames int
	NoStacks  bool
}

// Active reports whether the choice can change anything.
func (c *Choice) Active() bool {
	return c.Thread != nil || c.Call != nil || c.Result != nil || c.Sample != nil || c.Signal != nil || c.Exit != nil || c.NoNotices ||
		c.Delay > 0 || c.Timeout > 0 || c.MaxFrames > 0 || c.NoStacks
}

// Choose returns a sink in front of next, or next itself if c is not Active. Its
// End changes the totals as that of New does.
func Choose(next event.Sink, c Choice) event.Sink {
	if !c.Active() {
		return next
	}
	return &chooser{Sink: next, choice: c, pending: map[*event.Call]bool{}}
}

type chooser struct {
	event.Sink
	choice Choice
	// pending has the chosen calls, and whether each has been passed on.
	pending map[*event.Call]bool
	events  uint64

	first, now    uint64
	started, over bool
}

// timely moves the clock on, and reports whether it is within the chosen time.
func (s *chooser) timely(at uint64) bool {
	if !s.started {
		s.first, s.started = at, true
	}
	s.now = max(s.now, at)
	passed := time.Duration(s.now - s.first)
	if c := &s.choice; c.Timeout > 0 && passed-c.Delay >= c.Timeout && !s.over {
		if s.over = true; c.Stop != nil && !c.Spans {
			c.Stop()
		}
	}
	return passed >= s.choice.Delay && !s.over
}

func (s *chooser) takes(t *event.Task, cpu uint16, cgroup uint64) bool {
	return s.choice.Thread == nil || s.choice.Thread(t, cpu, cgroup)
}

func (s *chooser) cut(stack *event.Stack) {
	if most := s.choice.MaxFrames; s.choice.NoStacks {
		stack.Frames, stack.Cut = stack.Frames[:0], false
	} else if most > 0 && len(stack.Frames) > most {
		stack.Frames, stack.Cut = stack.Frames[:most], true
	}
}

func (s *chooser) Enter(c *event.Call) {
	timely := s.timely(c.Entry)
	if s.over || !s.takes(&c.Task, c.CPU, c.Cgroup) || s.choice.Call != nil && !s.choice.Call(c) {
		return
	}
	s.cut(&c.Stack)
	now := timely && s.choice.Result == nil
	if s.pending[c] = now; now {
		s.Sink.Enter(c)
	}
}

func (s *chooser) Blocked(c *event.Call) {
	if s.pending[c] {
		s.Sink.Blocked(c)
	}
}

func (s *chooser) Finish(c *event.Call) {
	timely := s.timely(c.Exit)
	passed, chosen := s.pending[c]
	if !chosen {
		return
	}
	delete(s.pending, c)
	if s.over {
		c.Outcome, c.Ret, c.Out = event.Detached, 0, event.Snapshot{}
		c.Exit, timely = max(c.Entry, s.first+uint64(s.choice.Delay+s.choice.Timeout)), true
	}
	if !passed {
		// A live trace learns of a call that began during its delay only when that returns.
		if delay := uint64(s.choice.Delay); delay > 0 && c.Entry < s.first+delay {
			c.Origin, c.Entry = event.Before, c.Exit
			timely = timely && c.Outcome == event.Returned
		}
		if !timely || s.choice.Result != nil && !s.choice.Result(c) {
			return
		}
		s.Sink.Enter(c)
	}
	s.events++
	s.Sink.Finish(c)
}

func (s *chooser) Discard(c *event.Call) {
	if s.pending[c] {
		s.Sink.Discard(c)
	}
	delete(s.pending, c)
}

func (s *chooser) Sample(e *event.Sample) {
	if s.timely(e.Time) && s.takes(&e.Task, e.CPU, e.Cgroup) && (s.choice.Sample == nil || s.choice.Sample(e)) {
		s.cut(&e.Stack)
		s.events++
		s.Sink.Sample(e)
	}
}

func (s *chooser) Span(e *event.Span) {
	if !s.choice.Spans {
		return
	}
	if !s.started {
		s.timely(e.Start)
	}
	from, to := uint64(0), uint64(math.MaxUint64)
	if s.choice.Delay > 0 {
		from = s.first + uint64(s.choice.Delay)
	}
	if s.choice.Timeout > 0 {
		to = s.first + uint64(s.choice.Delay+s.choice.Timeout)
	}
	if s.takes(&e.Task, e.CPU, e.Cgroup) && e.Clip(from, to) {
		s.cut(&e.Stack)
		s.cut(&e.Sampled)
		s.Sink.Span(e)
	}
}

func (s *chooser) Signal(e *event.Signal) {
	if s.timely(e.Time) && !s.choice.NoNotices && s.takes(&e.Task, e.CPU, 0) && (s.choice.Signal == nil || s.choice.Signal(e)) {
		s.Sink.Signal(e)
	}
}

func (s *chooser) Exit(e *event.Exit) {
	if s.timely(e.Time) && !s.choice.NoNotices && s.takes(&e.Task, e.CPU, 0) && (s.choice.Exit == nil || s.choice.Exit(e)) {
		s.Sink.Exit(e)
	}
}

// End keeps every loss: nobody knows whether what was lost would have been chosen.
func (s *chooser) End(t *event.Totals) error {
	t.Events = s.events
	return s.Sink.End(t)
}
