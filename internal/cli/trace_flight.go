package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/reel"
	"sysreel/internal/host/monotonic"
)

// flightFlags ask trace record for a flight recorder.
type flightFlags struct {
	keep     size
	triggers []string
}

// register leaves the flags hidden; trace record describes them.
func (f *flightFlags) register(fs *pflag.FlagSet) {
	f.keep.bare = 1
	fs.Var(&f.keep, "keep", "")
	fs.StringArrayVar(&f.triggers, "trigger", nil, "")
	fs.Lookup("keep").Hidden, fs.Lookup("trigger").Hidden = true, true
}

func (f *flightFlags) any() bool { return f.keep.text != "" || len(f.triggers) > 0 }

// recorder returns nil if none is asked for.
func (f *flightFlags) recorder(t *tracer) (*flightRecorder, error) {
	switch {
	case !f.any():
		return nil, nil
	case f.keep.text == "":
		return nil, errors.New("--trigger needs --keep, such as --keep 64M, to say how much of the past to hold")
	case f.keep.bytes < reel.MinKeep:
		return nil, fmt.Errorf("--keep %s: want at least 4K", f.keep.text)
	case !isFile(t.output):
		return nil, fmt.Errorf("--keep may write several files, and -o %s is a stream", t.output)
	}
	r := &flightRecorder{keep: int64(f.keep.bytes), path: t.output}
	for _, text := range splitLists(f.triggers) {
		trigger, err := r.parseTrigger(strings.TrimSpace(text), t.sources)
		if err != nil {
			return nil, fmt.Errorf("--trigger %q: %w", text, err)
		}
		r.Triggers = append(r.Triggers, trigger)
	}
	return r, nil
}

func (r *flightRecorder) parseTrigger(text string, traced *eventSources) (t reel.Trigger, err error) {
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
		// A bare number could be either.
		if t.Errno, err = parseErrno(condition); err != nil || strings.Trim(condition, "0123456789") == "" {
			return t, errors.New("want an error such as EIO, a time such as 500ms, a signal such as SIGSEGV, or fatal for any signal that kills")
		}
	}
	if !traced.syscalls {
		return t, errors.New("no syscalls are traced: add them to -e")
	}
	if !narrowed {
		return t, nil
	}
	selection, err := decode.Select([]string{calls})
	if err != nil {
		return t, err
	}
	if selection.Has(calls) && !traced.selection.Has(calls) {
		return t, fmt.Errorf("%s is not traced: add it to -e", calls)
	}
	t.Calls = func(c *event.Call) bool { return r.decoder.Selects(selection, c) }
	return t, nil
}

// flightRecorder is a sink that decides when the held events are written, and
// where: to the file of -o the first time, and then to FILE.1, FILE.2 and so on.
type flightRecorder struct {
	reel.Watch
	keep    int64
	path    string
	decoder *decode.Decoder
	first   destination

	// asked is the time of a SIGUSR1 that has yet to be served, or 0.
	asked atomic.Uint64
	dumps int
	fired bool
	err   error
}

func (r *flightRecorder) watchesDeaths() bool {
	return slices.ContainsFunc(r.Triggers, func(t reel.Trigger) bool { return t.Fatal })
}

func (r *flightRecorder) sink(info reel.Info, machine reel.Machine, to destination, from *feed) event.Sink {
	r.Flight, r.first, r.decoder, r.Name = reel.NewFlight(r.keep, info, machine), to, from.decoder, from.decoder.Name
	// The dump comes at once: what is still on its way must not overwrite the incident.
	r.Fire = func(reason string) {
		from.stop()
		say(reason)
		r.fired, r.err = true, r.dump()
	}
	return r
}

// ask has all that has happened until now written. Any goroutine may call it.
func (r *flightRecorder) ask() { r.asked.Store(monotonic.Now()) }

func (r *flightRecorder) Advance(now uint64) error {
	err := r.Watch.Advance(now)
	if asked := r.asked.Load(); asked != 0 && asked <= now && r.asked.CompareAndSwap(asked, 0) && !r.fired {
		// The events are still held, and the next dump may find room.
		if err := r.dump(); err != nil {
			say(err.Error())
		}
	}
	return cmp.Or(err, r.err)
}

func (r *flightRecorder) End(*event.Totals) error {
	if r.fired {
		return r.err
	}
	return r.dump()
}

func (r *flightRecorder) dump() (err error) {
	to, later := r.first, r.dumps > 0
	if later {
		if to, err = openDestination(fmt.Sprintf("%s.%d", r.path, r.dumps)); err != nil {
			return err
		}
	}
	r.dumps++
	events, err := r.Dump(to)
	if later {
		err = cmp.Or(err, to.Close())
	}
	if err == nil {
		announce(events, to)
	}
	return err
}
