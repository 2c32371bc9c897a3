package selection

import (
	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// limit passes on a number of lines. A call gets its first at its entry, so that
// the lines are the first of the whole trace, in their order.
type limit struct {
	event.Sink
	decoder *decode.Decoder
	stop    func()

	left uint64
	// pending has the calls that were passed on, and whether each took a line.
	pending map[*event.Call]bool
	// overrun says that something was hidden for want of lines.
	overrun bool
	// dropped says that one of the lines was lost, so that losses matter to the end.
	dropped  bool
	deadline uint64 // for the pending calls to show, once no line is left
	done     bool
	totals   event.Totals
}

func newLimit(next event.Sink, d *decode.Decoder, lines uint64, stop func()) *limit {
	return &limit{Sink: next, decoder: d, stop: stop, left: lines, pending: map[*event.Call]bool{}}
}

func (l *limit) take() bool {
	if l.left == 0 {
		l.overrun = true
		return false
	}
	l.left--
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
	name := l.decoder.Name(c)
	free := l.left > 0 && (name == "exit" || name == "exit_group")
	if free || l.take() {
		l.pending[c] = !free
		l.Sink.Enter(c)
	}
}

func (l *limit) Blocked(c *event.Call) {
	if _, ok := l.pending[c]; ok {
		l.Sink.Blocked(c)
		l.settle()
	}
}

func (l *limit) Finish(c *event.Call) {
	counted, ok := l.pending[c]
	if !ok {
		return
	}
	delete(l.pending, c)
	if counted && c.Mark == event.ShownUnfinished && !l.take() {
		l.Sink.Discard(c)
	} else {
		l.totals.Events++
		l.Sink.Finish(c)
	}
	l.settle()
}

// Discard gives the call's line to the next event, unless that one is gone: to
// show a later one would leave a gap that nothing counts.
func (l *limit) Discard(c *event.Call) {
	counted, ok := l.pending[c]
	if !ok {
		return
	}
	delete(l.pending, c)
	if c.Mark != event.ShownUnfinished {
		l.dropped = true
		if counted && !l.overrun && !l.done {
			l.left, l.deadline = l.left+1, 0
		}
	}
	l.Sink.Discard(c)
	l.settle()
}

func (l *limit) Sample(s *event.Sample) {
	if l.take() {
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

// Loss hides what was lost after the last line, which nobody asked for.
func (l *limit) Loss(loss *event.Loss) {
	if !l.done || l.dropped {
		l.totals.Lost += loss.Events
		l.totals.LostNotices += loss.Notices
		l.totals.MaybeMissed = l.totals.MaybeMissed || loss.MaybeMissed
		l.totals.LostMappings = l.totals.LostMappings || loss.Mappings
		l.Sink.Loss(loss)
	}
}

// Advance does not wait for ever for a call that is never shown as unfinished,
// as under a summary.
func (l *limit) Advance(now uint64) error {
	switch {
	case l.left > 0 || l.done:
	case l.deadline == 0:
		l.deadline = now + 2*event.BlockedAfter
	case now >= l.deadline:
		l.halt()
	}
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
