package reel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// Trigger is one sign of an incident. It has an Errno, a Duration, or is Fatal.
type Trigger struct {
	// Errno is met by a call that fails with it, and Duration by one that takes that
	// long, whether or not it ever returns.
	Errno    int
	Duration time.Duration
	// Calls, unless it is nil, says which calls can meet those two.
	Calls func(*event.Call) bool

	// Fatal is met when Signal, or any if that is 0, kills a process.
	Fatal  bool
	Signal int32
}

func (t *Trigger) concerns(c *event.Call) bool { return t.Calls == nil || t.Calls(c) }

// Watch is a Flight that looks out for triggers. It fires once, just after it has
// recorded the event.
type Watch struct {
	*Flight
	Triggers []Trigger
	// Name names a call, for the reason that Fire is given.
	Name func(*event.Call) string
	Fire func(reason string)

	fired    bool
	lastLoss uint64
}

func (w *Watch) fire(time uint64, task *event.Task, format string, args ...any) {
	w.fired = true
	reason := fmt.Sprintf("trigger: %s in %q (%d)", fmt.Sprintf(format, args...), task.Name(), task.TID)
	w.Note(&event.Note{Time: time, Text: reason})
	w.Fire(reason)
}

func (w *Watch) Finish(c *event.Call) {
	w.Flight.Finish(c)
	errno := c.Errno()
	ns, _ := c.Duration()
	for i := range w.Triggers {
		switch t := &w.Triggers[i]; {
		case w.fired:
		case errno != 0 && errno == t.Errno && t.concerns(c):
			name, _ := abi.Errno(errno)
			w.fire(c.Exit, &c.Task, "%s failed with %s", w.Name(c), cmp.Or(name, fmt.Sprint("error ", errno)))
		case t.Duration > 0 && ns >= uint64(t.Duration) && t.concerns(c):
			w.fire(c.Exit, &c.Task, "%s took %v", w.Name(c), time.Duration(ns))
		}
	}
}

func (w *Watch) Exit(e *event.Exit) {
	w.Flight.Exit(e)
	signal := int32(e.Status & 0x7f)
	if !w.fired && e.Process && signal != 0 &&
		slices.ContainsFunc(w.Triggers, func(t Trigger) bool { return t.Fatal && (t.Signal == 0 || t.Signal == signal) }) {
		w.fire(e.Time, &e.Task, "death by %s", abi.SignalName(signal))
	}
}

// Advance finds the calls that hang. After a loss, a call may only seem to: its
// exit may be what was dropped.
func (w *Watch) Advance(now uint64) error {
	w.advance(now)
	for i := range w.Triggers {
		t := &w.Triggers[i]
		for j := 0; t.Duration > 0 && j < len(w.slots) && !w.fired; j++ {
			if c := w.slots[j].call; c != nil && !c.Silent() && c.Entry > w.lastLoss &&
				c.Entry+uint64(t.Duration) <= now && t.concerns(c) {
				w.fire(now, &c.Task, "%s has not returned after %v", w.Name(c), t.Duration)
			}
		}
	}
	return nil
}

func (w *Watch) Loss(l *event.Loss) {
	w.Flight.Loss(l)
	w.lastLoss = max(w.lastLoss, l.Time)
}
