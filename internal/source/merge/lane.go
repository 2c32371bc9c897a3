package merge

import (
	"errors"
	"fmt"
	"slices"

	"sysreel/internal/event"
)

// errAbandoned ends the play of an input after another has failed.
var errAbandoned = errors.New("the merge has ended")

// lane is the sink of one input. It waits for the turn of each event, and passes that on with
// the merged trace's time and with its machine.
type lane struct {
	event.Sink
	merger *Merger
	// now is the latest time so far. shift is added to the input's times, modulo 2^64.
	now, shift uint64
	yield      func(struct{}) bool
	resume     func() (struct{}, bool)
	cancel     func()
	// early is a call whose Enter is not due until earlyAt, or nil. The merger passes it on
	// itself, so a call takes one switch of coroutines and not two.
	early   *event.Call
	earlyAt uint64

	// own is the workload of the tasks that have none. last and lastMerged cache workloads.
	own, last, lastMerged *event.Workload
	workloads             map[*event.Workload]*event.Workload
	sources               map[*event.Source]*event.Source

	input  Input
	header *event.Header
	err    error
	// sinkErr is the error that the sink has returned, which is no fault of the input.
	sinkErr error

	recorded *event.Sample
	sample   event.Sample
	request  event.Request
}

func newLane(m *Merger, input Input, machine uint32) *lane {
	own := event.NewWorkload(event.Workload{Host: input.Host, Machine: machine})
	return &lane{
		merger: m, input: input, own: own, lastMerged: own,
		workloads: map[*event.Workload]*event.Workload{nil: own}, sources: map[*event.Source]*event.Source{},
	}
}

func (l *lane) run(yield func(struct{}) bool) {
	l.yield = yield
	_, l.err = l.input.Play(l)
}

// step passes on the lane's events up to the limit. It returns the time of the next, if there is one.
func (l *lane) step() (next uint64, more bool) {
	if c := l.early; c != nil {
		l.early = nil
		l.Sink.Enter(c)
		return l.now, true
	}
	if _, more = l.resume(); l.early != nil {
		return l.earlyAt, more
	}
	return l.now, more
}

// failure returns the error with which the input has ended, or else otherwise.
func (l *lane) failure(otherwise error) error {
	switch {
	case l.sinkErr != nil:
		return l.sinkErr
	case l.err != nil:
		return fmt.Errorf("%s: %w", l.input.Host, l.err)
	}
	return otherwise
}

// await returns a time as the merged trace has it, once no other input has anything older.
func (l *lane) await(time uint64) uint64 {
	time += l.shift
	if l.now = max(l.now, time); l.now > l.merger.limit {
		l.pause()
	}
	return time
}

func (l *lane) pause() {
	if l.yield != nil && !l.yield(struct{}{}) {
		l.yield, l.Sink, l.sinkErr = nil, event.Ignore{}, errAbandoned
	}
}

func (l *lane) adopt(t *event.Task) {
	if t.Workload != l.last {
		merged := l.workloads[t.Workload]
		if merged == nil {
			w := *t.Workload
			w.Host, w.Machine = l.own.Host, l.own.Machine
			merged = event.NewWorkload(w)
			l.workloads[t.Workload] = merged
		}
		l.last, l.lastMerged = t.Workload, merged
	}
	t.Workload = l.lastMerged
	t.ShiftBirths(l.shift)
}

func (l *lane) Begin(h *event.Header) {
	l.header = h
	l.pause()
}

func (l *lane) Enter(c *event.Call) {
	l.catchUp()
	l.adopt(&c.Task)
	c.Entry += l.shift
	if l.now = max(l.now, c.Entry); l.now > l.merger.limit {
		l.early, l.earlyAt = c, l.now
	} else {
		l.Sink.Enter(c)
	}
}

// catchUp waits until any early call has been passed on. So does await, since now is past the limit then.
func (l *lane) catchUp() {
	if l.early != nil {
		l.pause()
	}
}

func (l *lane) Blocked(c *event.Call) {
	l.catchUp()
	l.Sink.Blocked(c)
}

func (l *lane) Discard(c *event.Call) {
	l.catchUp()
	l.Sink.Discard(c)
}

func (l *lane) Finish(c *event.Call) {
	c.Exit = l.await(c.Exit)
	l.Sink.Finish(c)
}

func (l *lane) Sample(s *event.Sample) {
	l.recorded, l.sample = s, *s
	l.sample.Time, l.sample.Source = l.await(s.Time), l.sourceOf(s.Source)
	if s.Request != nil {
		l.request, l.sample.Request = *s.Request, &l.request
		l.request.Start += l.shift
		l.request.End += l.shift
	}
	l.adopt(&l.sample.Task)
	l.Sink.Sample(&l.sample)
}

// sourceOf returns the one source that stands for the equal ones of all inputs.
func (l *lane) sourceOf(s *event.Source) *event.Source {
	merged := l.sources[s]
	if merged == nil {
		all := l.merger.header.Sources
		if merged = s; slices.Contains(all, *s) {
			merged = &all[slices.Index(all, *s)]
		}
		l.sources[s] = merged
	}
	return merged
}

func (l *lane) Span(s *event.Span) {
	own, woken := *s, event.Task{ThreadBirth: s.Wakes.Birth}
	own.Start = l.await(s.End()) - s.Length()
	l.adopt(&own.Task)
	own.Wait.Waker.ShiftBirths(l.shift)
	woken.ShiftBirths(l.shift)
	own.Wakes.Birth = woken.ThreadBirth
	l.Sink.Span(&own)
}

func (l *lane) Signal(s *event.Signal) {
	own := *s
	own.Time = l.await(s.Time)
	l.adopt(&own.Task)
	l.Sink.Signal(&own)
}

func (l *lane) Exit(e *event.Exit) {
	own := *e
	own.Time = l.await(e.Time)
	l.adopt(&own.Task)
	l.Sink.Exit(&own)
}

func (l *lane) Loss(loss *event.Loss) {
	own := *loss
	own.Time, own.Host = l.await(loss.Time), l.input.Host
	l.Sink.Loss(&own)
}

func (l *lane) Note(n *event.Note) {
	time := l.await(n.Time)
	l.Sink.Note(&event.Note{Time: time, Text: l.input.Host + ": " + n.Text})
}

// Advance holds for the merged trace too, since every other input has got at least as far.
func (l *lane) Advance(now uint64) error {
	now = l.await(now)
	if l.sinkErr == nil {
		l.sinkErr = l.Sink.Advance(now)
	}
	return l.sinkErr
}

func (l *lane) End(t *event.Totals) error {
	if l.input.Ended != nil {
		for _, text := range l.input.Ended() {
			l.Note(&event.Note{Time: l.now - l.shift, Text: text})
		}
	}
	l.merger.count(t)
	return nil
}
