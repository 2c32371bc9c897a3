package selection

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// grace is how long, in nanoseconds, the last lines wait for the results of their calls.
const grace = 2e9

// limit passes on a number of lines. A call takes a line at its entry, so that the
// lines are the first of the whole trace, in their order. A call that is shown as
// unfinished needs a second line for its result.
type limit struct {
	event.Sink
	decoder *decode.Decoder
	stop    func()

	left uint64
	// pending has the calls that were passed on, and whether each took a line.
	pending map[*event.Call]bool
	// blocked has the calls that blocked when no line was left for their results.
	// The format is not told of that until the deadline.
	blocked []*event.Call
	// overrun says that something was hidden because no line was left.
	overrun bool
	// dropped says that one of the lines was lost, so that losses matter to the end.
	dropped bool
	// deadline is when the trace ends at the latest. It is 0 while lines are left.
	now, deadline uint64
	done          bool
	totals        event.Totals
}

func newLimit(next event.Sink, d *decode.Decoder, lines uint64, stop func()) *limit {
	return &limit{Sink: next, decoder: d, stop: stop, left: lines, pending: map[*event.Call]bool{}}
}

// reach moves the clock on, and stops the trace at the deadline.
func (l *limit) reach(now uint64) {
	if l.now = max(l.now, now); l.deadline != 0 && l.now >= l.deadline && !l.done {
		l.showBlocked()
		l.halt()
	}
}

func (l *limit) showBlocked() {
	for _, c := range l.blocked {
		l.Sink.Blocked(c)
	}
	l.blocked = nil
}

// forget removes a call that has ended, and reports whether it was passed on and took a line.
func (l *limit) forget(c *event.Call) (counted, passed bool) {
	if counted, passed = l.pending[c]; passed {
		delete(l.pending, c)
		l.blocked = slices.DeleteFunc(l.blocked, func(other *event.Call) bool { return other == c })
	}
	return counted, passed
}

func (l *limit) take() bool {
	if l.left == 0 {
		l.overrun = true
		return false
	}
	if l.left--; l.left == 0 {
		l.deadline = l.now + grace
	}
	return true
}

// settle stops the trace if the last line has been written.
func (l *limit) settle() {
	if l.left > 0 || l.done {
		return
	}
	for c := range l.pending {
		if c.Mark != event.ShownUnfinished {
			return
		}
	}
	l.halt()
}

func (l *limit) halt() {
	l.done = true
	if l.stop != nil {
		l.stop()
	}
}

func (l *limit) Enter(c *event.Call) {
	l.reach(c.Entry)
	name := l.decoder.Name(c)
	free := l.left > 0 && (name == "exit" || name == "exit_group")
	if free || l.take() {
		l.pending[c], c.Mark = !free, event.KeepWhole
		l.Sink.Enter(c)
	}
}

func (l *limit) Blocked(c *event.Call) {
	switch _, passed := l.pending[c]; {
	case !passed:
	case l.left == 0 && !l.done:
		l.blocked = append(l.blocked, c)
	default:
		l.Sink.Blocked(c)
	}
}

func (l *limit) Finish(c *event.Call) {
	if l.reach(c.Exit); c.Outcome == event.Detached {
		l.showBlocked()
	}
	counted, passed := l.forget(c)
	if !passed {
		return
	}
	if counted && c.Mark == event.ShownUnfinished && !l.take() {
		l.Sink.Discard(c)
	} else {
		l.totals.Events++
		l.Sink.Finish(c)
	}
	l.settle()
}

// Discard gives the call's line to the next event. If that event has already been
// hidden, the line stays unused, since showing a later one would leave a gap.
func (l *limit) Discard(c *event.Call) {
	counted, passed := l.forget(c)
	if !passed {
		return
	}
	if c.Mark != event.ShownUnfinished {
		l.dropped = true
		if counted && !l.overrun && !l.done {
			l.left, l.deadline = l.left+1, 0
			l.showBlocked()
		}
	}
	l.Sink.Discard(c)
	l.settle()
}

func (l *limit) Sample(s *event.Sample) {
	if l.reach(s.Time); l.take() {
		l.totals.Events++
		l.Sink.Sample(s)
		l.settle()
	}
}

func (l *limit) Signal(s *event.Signal) {
	if l.left > 0 {
		l.Sink.Signal(s)
	}
}

func (l *limit) Exit(e *event.Exit) {
	if l.left > 0 {
		l.Sink.Exit(e)
	}
}

// Loss hides the losses after the last line.
func (l *limit) Loss(loss *event.Loss) {
	if !l.done || l.dropped {
		l.totals.Lost += loss.Events
		l.totals.LostNotices += loss.Notices
		l.totals.MaybeMissed = l.totals.MaybeMissed || loss.MaybeMissed
		l.totals.LostMappings = l.totals.LostMappings || loss.Mappings
		l.Sink.Loss(loss)
	}
}

func (l *limit) Advance(now uint64) error {
	l.reach(now)
	return l.Sink.Advance(now)
}

func (l *limit) End(t *event.Totals) error {
	if l.done && !l.dropped {
		t.Lost, t.LostNotices, t.MaybeMissed = l.totals.Lost, l.totals.LostNotices, l.totals.MaybeMissed
		t.LostMappings = l.totals.LostMappings
	}
	t.Events = l.totals.Events
	return l.Sink.End(t)
}
