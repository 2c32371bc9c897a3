// Package timeline turns a stream of records into events: it orders them by
// time, pairs each entry with its exit, and keeps the count of what was shown
// and what was lost. It reads nothing but the stream.
package timeline

import (
	"io"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// Options say how to make events of records.
type Options struct {
	// Resolver names addresses; it may be nil if the stream has none.
	Resolver event.Resolver
	// MaxFrames bounds the stacks of calls.
	MaxFrames int
	// Idle makes a target of the CPUs' idle tasks, which no record announces.
	Idle bool
	// Workload, unless it is nil, gives that of the tasks in a cgroup.
	Workload func(cgroup uint64) *event.Workload
	// OnTime, unless it is nil, is given the time of each record before that is handled.
	OnTime func(time uint64)
	// OnBegin, unless it is nil, is given a function by which the Resolver can show a note at once.
	OnBegin func(tell func(text string))
}

// Run sends the trace in r to sink, until r ends or the sink fails.
func Run(r io.Reader, h *event.Header, sink event.Sink, o Options) (event.Totals, error) {
	t := &timeline{
		sink:       sink,
		samples:    newSamples(h),
		header:     h,
		opts:       o,
		resolver:   o.Resolver,
		tasks:      map[uint32]taskState{},
		threads:    map[uint32]*pending{},
		operations: map[uint64]*pending{},
		sleepers:   map[uint32]*sleeper{},
	}
	if first := slices.IndexFunc(h.Sources, func(s event.Source) bool { return s.Kind.IsProbe() }); first >= 0 {
		t.probes = h.Sources[first:]
	}
	t.orphan = t.newPending()
	m := merger{record: t.record, watermark: t.advance}

	if sink.Begin(h); o.OnBegin != nil {
		o.OnBegin(func(text string) {
			sink.Note(&event.Note{Time: max(t.now, h.Start), Text: text})
			if t.now != 0 {
				_ = sink.Advance(t.now) // The next watermark meets the same error.
			}
		})
	}
	if o.OnTime != nil {
		m.record = func(r wire.Record) error {
			o.OnTime(r.Time())
			return t.record(r)
		}
	}
	if err := m.merge(r); err != nil {
		return t.totals, err
	}
	t.discardAll()
	t.reportLoss()
	err := sink.End(&t.totals) // which a filter changes
	return t.totals, err
}

type timeline struct {
	sink     event.Sink
	header   *event.Header
	opts     Options
	resolver event.Resolver
	totals   event.Totals
	now      uint64 // the last watermark

	threads    map[uint32]*pending
	recent     *pending            // saves a look-up in threads
	operations map[uint64]*pending // of io_uring
	spare      []*pending
	orphan     *pending // takes the items of an exit that has no entry, and the stacks of a hit
	nextSweep  uint64
	due        []*pending

	tasks    map[uint32]taskState
	departed []departure // oldest first

	senders  senders
	sleepers map[uint32]*sleeper
	lastSpan event.Span

	samples *samples
	probes  []event.Source // the last of the header's

	cpus []cpu
	loss event.Loss // not yet reported
	// Before these times, the kernel may have skipped entries and exits.
	entriesMissed, exitsMissed uint64

	signal    event.Signal
	exit      event.Exit
	hitSample event.Sample
}

type cpu struct {
	lost, lostNotices uint64
	paths             [wire.Writers]*wire.Paths
}

func (t *timeline) cpu(r wire.Record) *cpu {
	for int(r.CPU()) >= len(t.cpus) {
		t.cpus = append(t.cpus, cpu{})
	}
	return &t.cpus[r.CPU()]
}

func (t *timeline) paths(r wire.Record) *wire.Paths {
	paths := &t.cpu(r).paths[r.Writer()%wire.Writers]
	if *paths == nil {
		*paths = new(wire.Paths)
	}
	return *paths
}

func (t *timeline) record(r wire.Record) error {
	if r.Type() >= wire.Sample {
		return t.samples.record(t, r)
	}
	switch r.Type() {
	case wire.Lost:
		events, notices := r.Counts()
		t.countLoss(r, events, notices)
		t.totals.Causes |= r.Causes()
		return nil
	case wire.Span:
		return t.span(r)
	case wire.Wake:
		return nil
	case wire.Missed:
		t.missed(r)
		return nil
	case wire.Note:
		t.sink.Note(&event.Note{Time: r.Time(), Text: r.Text()})
		return nil
	}

	// The counter's low half tells of a loss just before this record, sooner
	// than the next Lost record could.
	c := t.cpu(r)
	if rise := int32(r.LostSoFar() - uint32(c.lost)); rise > 0 {
		t.countLoss(r, c.lost+uint64(rise), 0)
	}
	t.reportLoss()

	switch r.Type() {
	case wire.Entry:
		return t.enter(r)
	case wire.Exit:
		return t.leave(r)
	case wire.Submit:
		return t.submit(r)
	case wire.Complete:
		return t.complete(r)
	case wire.Hit:
		return t.hit(r)
	case wire.Task:
		t.noteTask(r)
	case wire.Signal:
		t.signal = event.Signal{Task: t.task(r, r.Cgroup()), Time: r.Time(), CPU: r.CPU(), Number: r.Number(), Info: r.Siginfo()}
		t.senders.delivered(&t.signal)
		t.sink.Signal(&t.signal)
	case wire.Sent:
		t.senders.sent(r.Sending())
	case wire.Gone:
		t.discard(t.threads[r.TID()])
		t.exit = event.Exit{Task: t.task(r, r.Cgroup()), Time: r.Time(), CPU: r.CPU(), Status: uint32(r.Number()), Process: r.Has(wire.Process)}
		t.senders.ended(&t.exit, r.Has(wire.OOMVictim))
		t.sink.Exit(&t.exit)
	}
	return nil
}

func (t *timeline) task(r wire.Record, cgroup uint64) event.Task {
	thread, process := r.Birth()
	task := event.Task{PID: r.PID(), TID: r.TID(), Comm: r.Comm(), ThreadBirth: thread, ProcessBirth: process}
	if t.opts.Workload != nil {
		task.Workload = t.opts.Workload(cgroup)
	}
	return task
}

func (t *timeline) advance(now uint64) error {
	t.now = max(t.now, now)
	t.reportLoss()
	if t.now >= t.nextSweep {
		t.sweep()
		t.nextSweep = t.now + sweepEvery
	}
	return t.sink.Advance(t.now)
}

// countLoss takes a CPU's counts so far. They can come twice, or late.
func (t *timeline) countLoss(r wire.Record, events, notices uint64) {
	c := t.cpu(r)
	if events > c.lost {
		t.loss.Events += events - c.lost
		c.lost = events
	}
	if notices > c.lostNotices {
		t.loss.Notices += notices - c.lostNotices
		c.lostNotices = notices
	}
	t.loss.Time = max(r.Time(), t.now)
}

func (t *timeline) missed(r wire.Record) {
	if r.Has(wire.MissedEntries) {
		t.entriesMissed = r.Until()
	}
	if r.Has(wire.MissedExits) {
		t.exitsMissed = r.Until()
	}
	t.loss.MaybeMissed = true
	t.loss.CallsMissed = t.loss.CallsMissed || r.Has(wire.MissedEntries|wire.MissedExits)
	t.loss.Time = max(r.Time(), t.now)
}

func (t *timeline) reportLoss() {
	if t.loss.Events == 0 && t.loss.Notices == 0 && !t.loss.MaybeMissed {
		return
	}
	t.totals.Lost += t.loss.Events
	t.totals.LostNotices += t.loss.Notices
	t.totals.MaybeMissed = t.totals.MaybeMissed || t.loss.MaybeMissed
	t.sink.Loss(&t.loss)
	t.loss = event.Loss{}
}
