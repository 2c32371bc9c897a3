package engine

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
	"sysreel/internal/output/text"
	"sysreel/internal/output/top"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

// topRingBytes is small, because the kernel counts nearly every call and sends few.
const topRingBytes = 8 << 20

// Top is a trace whose calls the kernel counts, for a live view. Its user calls Load,
// Start, Show and Close, in that order.
type Top struct {
	*Trace
	selection selection.Selection
	meter     *top.Meter
}

// NewTop checks the selection, which may only have targets and syscalls.
func NewTop(s selection.Selection, command Command) (*Top, error) {
	trace, err := NewTrace(Config{Selection: s, Command: command, StringLimit: new(0), RingBytes: topRingBytes})
	if err != nil {
		return nil, err
	}
	if events := trace.selected.Events; len(events) > 0 {
		return nil, invalid("Events", nil, "top counts only syscalls, and %s is an event", events[0].Event)
	}
	t := &Top{Trace: trace, selection: s}
	t.capture.Notices = false
	t.capture.Summary = &capture.Summary{By: event.ByProcess, Calls: true, Errnos: true, Buckets: true}
	t.format = format{sink: func(*view, *feed) event.Sink { return t.meter }}
	return t, nil
}

// Start begins to count.
func (t *Top) Start(ctx context.Context) error {
	watch := t.session.Watch()
	read := func(add func(*event.Tally), ended map[event.Identity]bool) error {
		return watch.Read(t.workloads.tallies(add), ended)
	}
	t.meter = top.NewMeter(top.Source{Read: read, Exists: processExists}, t.decoder, time.Now())
	return t.Trace.Start(ctx)
}

// Show runs the view until the user leaves it or ctx ends.
func (t *Top) Show(ctx context.Context, o top.Options) error {
	o.Ended, o.Quit, o.Follow = t.Done(), ctx.Done(), t.follow
	return top.Run(t.meter, o)
}

// processExists reports whether the process that had a pid at some time still has it.
func processExists(pid uint32, at uint64) bool {
	_, err := unix.Getpgid(int(pid))
	return !errors.Is(err, unix.ESRCH) && !procfs.StartedAfter(int(pid), at)
}

// follow writes the calls of one process to w, within the selection of the view.
func (t *Top) follow(pid int, w io.Writer) (top.Trace, error) {
	only := selection.Targets{Processes: []int{pid}, NoInherit: true}
	trace, err := NewTrace(Config{Selection: selection.Selection{Targets: only, Events: t.selection.Events}, StringLimit: new(straceStringLimit)})
	if err != nil {
		return nil, err
	}
	trace.capture.CPUs, trace.capture.Excluded = t.capture.CPUs, t.capture.Excluded
	losses := &lossCounter{}
	trace.format = format{sink: func(_ *view, from *feed) event.Sink {
		// Results follow the arguments at once, because a column for them would be off the screen.
		losses.Sink = text.New(w, from.decoder, text.Options{HideComm: true, Alignment: 1})
		return losses
	}}
	return followedTrace{trace, losses}, trace.loadAndStart(context.Background())
}

// loadAndStart closes the trace if it fails.
func (t *Trace) loadAndStart(ctx context.Context) error {
	err := t.Load()
	if err == nil {
		err = t.Start(ctx)
	}
	if err != nil {
		_ = t.Close()
	}
	return err
}

type followedTrace struct {
	*Trace
	losses *lossCounter
}

func (t followedTrace) Loss() event.Totals {
	t.losses.mu.Lock()
	defer t.losses.mu.Unlock()
	return t.losses.loss
}

// lossCounter is a sink that lets another goroutine ask what has been lost.
type lossCounter struct {
	event.Sink
	mu   sync.Mutex
	loss event.Totals
}

func (c *lossCounter) Loss(l *event.Loss) {
	c.mu.Lock()
	c.loss.Lost += l.Events
	c.loss.MaybeMissed = c.loss.MaybeMissed || l.MaybeMissed
	c.mu.Unlock()
	c.Sink.Loss(l)
}
