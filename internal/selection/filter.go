package selection

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// filter applies all the Options but MaxEvents.
type filter struct {
	event.Sink
	decoder *decode.Decoder
	options Options
	paths   matcher

	on bool
	// warned says that the note about cut paths has been given.
	warned bool
	// shown is true for the pending calls that were passed on, and false for those
	// whose exit may yet reveal a matching path.
	shown  map[*event.Call]bool
	events uint64
}

// flip turns the trace on or off if the event is a switch, and reports whether the
// event may be shown.
func (f *filter) flip(name string) bool {
	if f.on && name == f.options.SwitchOff || !f.on && name == f.options.SwitchOn {
		f.on = !f.on
		return f.options.ShowSwitches
	}
	return f.on
}

func (f *filter) Enter(c *event.Call) {
	if !f.flip(f.decoder.Name(c)) || len(c.Stack.Frames) < f.options.MinStack {
		return
	}
	wanted := f.wanted(c)
	if f.shown[c] = wanted; wanted {
		f.Sink.Enter(c)
	}
}

func (f *filter) wanted(c *event.Call) bool {
	if len(f.options.Paths) == 0 || f.paths.match(f.options.Paths, f.decoder, c) {
		return true
	}
	if f.paths.unsure && !f.warned {
		f.warned = true
		f.Note(&event.Note{Time: max(c.Entry, c.Exit), Text: cutPathNote})
	}
	return f.paths.unsure
}

const cutPathNote = "the start of some paths is not known, so the filter on paths cannot tell whether they match: their calls are kept"

// undecided reports whether a call without a result has a string that could not be
// read yet, and that may be a matching path. Such a call is passed on, since the
// exit at which the string would be read may never come.
func undecided(c *event.Call) bool {
	return c.Outcome != event.Returned &&
		slices.ContainsFunc(c.In.Regions, func(r event.Region) bool { return r.Form == event.String && r.Fault })
}

func (f *filter) Blocked(c *event.Call) {
	if shown, pending := f.shown[c]; !shown {
		if !pending || !undecided(c) {
			return
		}
		f.shown[c] = true
		f.Sink.Enter(c)
	}
	f.Sink.Blocked(c)
}

func (f *filter) Finish(c *event.Call) {
	shown, pending := f.shown[c]
	delete(f.shown, c)
	if !shown {
		if !pending || !f.wanted(c) && !undecided(c) {
			return
		}
		f.Sink.Enter(c)
	}
	f.events++
	f.Sink.Finish(c)
}

func (f *filter) Discard(c *event.Call) {
	if f.shown[c] {
		f.Sink.Discard(c)
	}
	delete(f.shown, c)
}

func (f *filter) Sample(s *event.Sample) {
	if f.flip(s.Source.Name) && (s.Source.MaxFrames == 0 || len(s.Stack.Frames) >= f.options.MinStack) {
		f.events++
		f.Sink.Sample(s)
	}
}

func (f *filter) Signal(s *event.Signal) {
	if f.on {
		f.Sink.Signal(s)
	}
}

func (f *filter) Exit(e *event.Exit) {
	if f.on {
		f.Sink.Exit(e)
	}
}

// End keeps every loss, since the lost events might have been shown.
func (f *filter) End(t *event.Totals) error {
	t.Events = f.events
	return f.Sink.End(t)
}
