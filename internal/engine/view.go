package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/analysis/why"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/selection"
)

// DefaultStringLimit is how many bytes of a buffer most formats show.
const DefaultStringLimit = 128

// minInterval keeps the reading of the kernel's counts, once in each period, cheap.
const minInterval = 10 * time.Millisecond

// ErrNoTables is the error of an Interval without a summary or a digest.
var ErrNoTables = errors.New("only a summary or a digest has periods")

// view is the part of a run that is the same for a live trace and a replay. It joins
// these stages:
//
//	choice -> filters -> summary -> digests -> format -> output
type view struct {
	decode   decode.Options
	choice   selection.Choice
	filters  selection.Options
	summary  *digest.Options // or nil
	digests  digest.Request
	interval time.Duration
	format   format
	output   Output
	// oneThread says that no second thread can appear.
	oneThread bool
	// requests says that those are selected.
	requests bool
	// states says that the format itself shows the spans, in place of the digest of time.
	states   bool
	reporter Reporter
	remarks  []string

	to outfile.File
}

// feed is what a view needs of the source of its events.
type feed struct {
	decoder *decode.Decoder
	// kernelSymbol names an address of the traced kernel.
	kernelSymbol func(addr uint64) (name string, offset uint64, ok bool)
	// cgroupPath names a cgroup of the traced machine, or returns "".
	cgroupPath func(id uint64) string
	// mergedCgroupPath takes its place where there are several machines.
	mergedCgroupPath func(machine uint32, id uint64) string
	// tallies passes on what was counted without becoming an event. It may be nil.
	tallies func(add func(*event.Tally)) error
	// talliesBefore does that for the periods before the nth, while the trace runs.
	talliesBefore func(n uint64, add func(*event.Tally)) error
	// explains says that calls come with evidence, from which to draw their reasons.
	explains bool
	// startsLate says that the first events have been overwritten.
	startsLate bool
	// stop asks for the end of the trace, and does not wait for it.
	stop func()
	// noSyscalls says that no call can appear.
	noSyscalls bool
}

// newView checks the part of c that says how a trace is shown.
func newView(c *Config) (v view, err error) {
	v = view{filters: c.Selection.Options, digests: c.Digests, interval: c.Interval, output: c.Output, reporter: c.orSilent(), remarks: c.Remarks}
	if c.Summary != nil {
		v.summary = new(*c.Summary)
		v.summary.CallSites = c.Stacks.wanted()
	}
	switch {
	case v.interval == 0:
	case v.interval < minInterval:
		return v, invalid("Interval", v.interval, "want at least %v", minInterval)
	case v.summary == nil && v.digests.Kinds == 0:
		return v, &FieldError{Field: "Interval", Err: ErrNoTables}
	}
	v.chooseStates()
	if v.format, err = chooseFormat(&c.Output, v.summary != nil || v.digests.Kinds != 0); c.Output.OTLP != nil {
		v.format, err = chooseExport(c)
	}
	if err != nil {
		return v, err
	}
	v.digests.Filtered = c.Selection.Filtered()
	v.selectRequests(c)
	v.decode = decode.Options{
		StringLimit:      *cmp.Or(c.StringLimit, new(cmp.Or(v.format.stringLimit, DefaultStringLimit))),
		Env:              c.Env != nil && *c.Env,
		Strace:           v.format.name == "strace",
		WorkingDirectory: len(v.filters.Paths) > 0 || v.folds(),
	}
	if limit := v.decode.StringLimit; limit < 0 || limit > plan.MaxCopy {
		return v, invalid("StringLimit", limit, "want 0 to %d", plan.MaxCopy)
	}
	return v, c.Stacks.check(v.filters.MinStack)
}

// folds reports whether the view makes digests, which need each call and exit.
func (v *view) folds() bool { return v.digests.Kinds != 0 || v.format.digests }

// showsLines reports whether single events reach the output.
func (v *view) showsLines() bool { return !v.folds() && (v.summary == nil || v.summary.Lines) }

// countsOnly reports whether counts of the calls are all that the view needs.
func (v *view) countsOnly() bool {
	return !v.showsLines() && !v.folds() && !v.requests && !v.filters.Active() && !v.choice.Active() && !v.summary.CallSites
}

// choose takes the compiled selection. Only lines lose signals and exits, because a
// summary learns the last names of threads from their exits.
func (v *view) choose(s *selection.Selection, choice selection.Choice, syscalls bool) {
	if !syscalls && s.FiltersOnlySyscalls() {
		v.remarks = append(slices.Clip(v.remarks), "no syscalls are selected, so the filters on results, paths and idle calls have no effect")
	}
	if v.choice = choice; v.showsLines() {
		s.HideNotices(&v.choice)
	}
}

func (v *view) openOutput() (err error) {
	open := outfile.Open
	if v.output.Append {
		open = outfile.Append
	}
	v.to, err = open(v.output.Path)
	return err
}

// sink returns the first stage. The output must be open.
func (v *view) sink(from *feed) event.Sink {
	v.digests.Filtered = v.digests.Filtered || from.noSyscalls && v.missesSyscalls()
	if v.summary != nil {
		v.summary.Kernel, v.summary.KernelBefore, v.summary.CgroupPath = from.tallies, from.talliesBefore, from.mergedCgroupPath
		if from.cgroupPath != nil {
			v.summary.CgroupPath = func(_ uint32, id uint64) string { return from.cgroupPath(id) }
		}
	}
	sink := digest.Fold(v.format.sink(v, from), from.decoder, digest.Tables{
		Summary: v.summary, Digests: v.digests, Interval: v.interval, StartsLate: from.startsLate,
	})
	if from.explains {
		sink = why.Explain(sink, from.decoder)
	}
	v.filters.Stop, v.choice.Spans = from.stop, v.readsSpans()
	sink = selection.Choose(selection.New(sink, from.decoder, v.filters), v.choice)
	if len(v.remarks) > 0 {
		sink = remarking{sink, v}
	}
	return sink
}

// remarking is a sink that begins a trace with the view's remarks.
type remarking struct {
	event.Sink
	view *view
}

func (r remarking) Begin(h *event.Header) {
	r.Sink.Begin(h)
	for _, text := range r.view.remarks {
		if r.view.output.Path == "" {
			r.Note(&event.Note{Time: h.Start, Text: text})
		} else {
			r.view.reporter.Warn(text)
		}
	}
}
