package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/file/reel"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/selection"
)

// These errors are for a flight recorder that lacks something.
var (
	ErrNoKeep     = errors.New("there is no flight recorder")
	ErrNoSyscalls = errors.New("no syscalls are traced")
	ErrNotTraced  = errors.New("is not traced")
)

// newFlightRecorder returns nil if none is asked for.
func (t *Trace) newFlightRecorder(c *Reel) (*flightRecorder, error) {
	switch {
	case c.Keep == nil && len(c.Triggers) > 0:
		return nil, ErrNoKeep
	case c.Keep == nil:
		return nil, nil
	case *c.Keep < reel.MinKeep:
		return nil, invalid("Keep", *c.Keep, "want at least 4K")
	case outfile.IsStream(t.output.Path):
		return nil, invalid("Keep", nil, "a flight recorder may write several files, and %s is a stream", t.output.Path)
	case c.Runtimes:
		return nil, invalid("Runtimes", nil, "CPU time is counted over a whole trace, of which a flight recorder holds only the end")
	}
	r := &flightRecorder{keep: *c.Keep, path: t.output.Path, reporter: t.reporter}
	for _, text := range c.Triggers {
		trigger, err := r.parseTrigger(strings.TrimSpace(text), t.selected)
		if err != nil {
			return nil, &FieldError{Field: "Triggers", Value: fmt.Sprintf("%q", text), Err: err}
		}
		r.Triggers = append(r.Triggers, trigger)
	}
	return r, nil
}

// Dump has a flight recorder write all that has happened until now, and go on. It does
// not wait for that. Any goroutine may call it.
func (t *Trace) Dump() {
	if t.flight != nil {
		t.flight.asked.Store(monotonic.Now())
	}
}

func (r *flightRecorder) parseTrigger(text string, traced *selection.Live) (t reel.Trigger, err error) {
	calls, condition, narrowed := strings.Cut(text, ":")
	if !narrowed {
		condition = text
	}
	const signals = 64
	for n := int32(1); n <= signals; n++ {
		if strings.EqualFold(condition, abi.SignalName(n)) {
			t.Signal = n
		}
	}
	if t.Fatal = t.Signal != 0 || condition == "fatal"; t.Fatal {
		if narrowed {
			err = errors.New("a signal kills a process, not a call: leave out what is before the colon")
		}
		return t, err
	}
	if t.Duration, err = time.ParseDuration(condition); err != nil || t.Duration <= 0 {
		// A bare number could be an error or a time, so it is neither.
		if t.Errno, err = selection.ParseErrno(condition); err != nil || strings.Trim(condition, "0123456789") == "" {
			return t, errors.New("want an error such as EIO, a time such as 500ms, a signal such as SIGSEGV, or fatal for any signal that kills")
		}
	}
	if !traced.AnySyscalls {
		return t, ErrNoSyscalls
	}
	if !narrowed {
		return t, nil
	}
	named, err := decode.Select([]string{calls})
	if err != nil {
		return t, err
	}
	if named.Has(calls) && !traced.Syscalls.Has(calls) {
		return t, fmt.Errorf("%s %w", calls, ErrNotTraced)
	}
	t.Calls = func(c *event.Call) bool { return r.decoder.Selects(named, c) }
	return t, nil
}

// flightRecorder is a sink that decides when the held events are written, and
// where: to the output FILE the first time, and then to FILE.1, FILE.2 and so on.
type flightRecorder struct {
	reel.Watch
	keep     int64
	path     string
	decoder  *decode.Decoder
	first    outfile.File
	reporter Reporter

	// asked is the time of a Dump that has yet to be served, or 0.
	asked atomic.Uint64
	dumps int
	fired bool
	err   error
}

func (r *flightRecorder) watchesDeaths() bool {
	return slices.ContainsFunc(r.Triggers, func(t reel.Trigger) bool { return t.Fatal })
}

func (r *flightRecorder) sink(info reel.Info, machine reel.Machine, to outfile.File, from *feed) event.Sink {
	r.Flight, r.first, r.decoder, r.Name = reel.NewFlight(r.keep, info, machine), to, from.decoder, from.decoder.Name
	// The dump comes at once, so that the events still on their way do not overwrite the incident.
	r.Fire = func(reason string) {
		from.stop()
		r.reporter.Warn(reason)
		r.fired, r.err = true, r.dump()
	}
	return r
}

func (r *flightRecorder) Advance(now uint64) error {
	err := r.Watch.Advance(now)
	if asked := r.asked.Load(); asked != 0 && asked <= now && r.asked.CompareAndSwap(asked, 0) && !r.fired {
		// The events are still held, and the next dump may find room.
		if err := r.dump(); err != nil {
			r.reporter.Warn(err.Error())
		}
	}
	return cmp.Or(err, r.err)
}

func (r *flightRecorder) End(t *event.Totals) error {
	if r.fired {
		return r.err
	}
	if err := r.Flight.End(t); err != nil {
		return err
	}
	return r.dump()
}

func (r *flightRecorder) dump() (err error) {
	to, later := r.first, r.dumps > 0
	if later {
		if to, err = outfile.Open(fmt.Sprintf("%s.%d", r.path, r.dumps)); err != nil {
			return err
		}
	}
	r.dumps++
	events, err := r.Dump(to)
	if later {
		err = cmp.Or(err, to.Close())
	}
	if err == nil {
		r.reporter.wrote(events, to)
	}
	return err
}
