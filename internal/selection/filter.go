package selection

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// filter applies all but MaxEvents.
type filter struct {
	event.Sink
	decoder *decode.Decoder
	options Options
	paths   matcher

	on bool
	// shown has the pending calls that were passed on, as true, and those whose exit
	// may yet show a path that matches.
	shown  map[*event.Call]bool
	events uint64
}

// flip lets an event work the switch, and reports whether it may be shown.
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
	return len(f.options.Paths) == 0 || f.paths.match(f.options.Paths, f.decoder, c)
}

// undecided reports whether a call that waits has a string, perhaps a path that
// matches, which can be read only at its exit. It is passed on, since that may never come.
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

// End keeps every loss: nobody knows whether what was lost would have been shown.
func (f *filter) End(t *event.Totals) error {
	t.Events = f.events
	return f.Sink.End(t)
}
