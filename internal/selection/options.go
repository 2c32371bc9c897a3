// Package selection decides which events a run has.
//
// One [Selection] is compiled to options for the kernel by [Selection.Live], or to predicates for
// a replay by [Selection.Recorded]. [New] applies to every trace the filters that the kernel cannot:
// by path, by depth of stack, between two events, and up to a number of events. [Choose] applies
// those that it can to a replay, where there is no kernel to do so.
package selection

import (
	"fmt"
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Options say what gets through. The zero value lets everything through.
type Options struct {
	// Paths, from ParseGlobs, keeps the calls with a path or descriptor that one of
	// them matches (--path). It needs decode.Options.WorkingDirectory. Samples,
	// signals and exits have no paths, and stay.
	Paths []Glob
	// MinStack keeps the calls and samples with at least so many frames
	// (--min-stack). Samples of a source without stacks stay.
	MinStack int

	// SwitchOn and SwitchOff name a source, or a syscall, which switches at its
	// entry. With SwitchOn the trace starts switched off. One switch serves all
	// threads, and a call that began while it was on is shown to its end.
	SwitchOn, SwitchOff string
	// ShowSwitches shows the events that switch (--show-on-off-events).
	ShowSwitches bool

	// MaxEvents ends the trace after so many lines of calls and samples, if it is
	// not 0. As in perf, an unfinished call and its continuation take a line each, and
	// exit and exit_group take none.
	MaxEvents uint64
	// Stop is called once, by the goroutine that feeds the sink, when those lines
	// are out. It must not wait for the trace to end.
	Stop func()
}

// Active reports whether the options can hide anything.
func (o *Options) Active() bool {
	return len(o.Paths) > 0 || o.MinStack > 0 || o.SwitchOn != "" || o.SwitchOff != "" || o.MaxEvents > 0
}

// Check refuses a switch that the trace would never see. syscalls is nil if
// none are traced.
func (o *Options) Check(syscalls *decode.Selection, sources []event.Source) error {
	for _, s := range [...]struct{ flag, name string }{{"--switch-on", o.SwitchOn}, {"--switch-off", o.SwitchOff}} {
		if s.name != "" && (syscalls == nil || !syscalls.Has(s.name)) &&
			!slices.ContainsFunc(sources, func(source event.Source) bool { return source.Name == s.name }) {
			return fmt.Errorf("%s %q is not one of the traced syscalls and events: check its name, or add it to -e", s.flag, s.name)
		}
	}
	return nil
}

// New returns a sink in front of next, or next itself if o is not Active. Its End
// changes the totals, so that they count only what it let through.
func New(next event.Sink, d *decode.Decoder, o Options) event.Sink {
	if o.MaxEvents > 0 {
		next = newLimit(next, d, o.MaxEvents, o.Stop)
		o.MaxEvents = 0
	}
	if !o.Active() {
		return next
	}
	return &filter{Sink: next, decoder: d, options: o, on: o.SwitchOn == "", shown: map[*event.Call]bool{}}
}
