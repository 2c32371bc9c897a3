package cli

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/selection"
)

// view is how a trace is shown, be it live or from a file. It joins the stages:
//
//	sieve -> summary -> digests -> format -> destination
type view struct {
	decode  decode.Options
	sieve   selection.Options
	summary *digest.Options // or nil
	digests digest.Request
	// page says that the format makes all digests itself.
	page    bool
	newSink sinkMaker
	output  string
	strict  bool

	to destination
}

// feed is what a view needs of the place that its events come from.
type feed struct {
	decoder *decode.Decoder
	// kernelSymbol names an address of the traced kernel.
	kernelSymbol func(addr uint64) (name string, offset uint64, ok bool)
	// cgroupPath names a cgroup of the traced machine, or returns "".
	cgroupPath func(id uint64) string
	// tallies passes on what was counted without becoming an event. It may be nil.
	tallies func(add func(*event.Tally)) error
	// stop asks for the end of the trace, and does not wait for it.
	stop func()
	// oneThread says that no other thread can appear; noSyscalls, that no call can.
	oneThread, noSyscalls bool
	// filtered says that the source itself left calls out, as a filtered recording does.
	filtered bool
}

// view checks the flags that say how a trace is shown.
func (f *traceFlags) view(config *perfconfig.Config) (v view, err error) {
	f.format.verbose = f.set.Changed("verbose")
	v = view{output: f.format.output, strict: f.strict}
	if v.sieve, err = f.filter.sieveOptions(); err != nil {
		return v, err
	}
	if v.summary, err = f.summary.summary(); err != nil {
		return v, err
	}
	if v.decode, err = f.format.decodeOptions(); err != nil {
		return v, err
	}
	if v.digests, err = f.summary.digests(); err != nil {
		return v, err
	}
	v.page = f.format.format == "html"
	v.sieve.MinStack = f.stack.minStack
	v.decode.WorkingDirectory = len(v.sieve.Paths) > 0 || v.folds()
	v.digests.Filtered = v.sieve.Active() || slices.ContainsFunc(callFilters, f.set.Changed)
	v.newSink, err = f.format.sinkMaker(config, v.summary != nil || v.digests.Kinds != 0)
	return v, err
}

// callFilters are the flags besides the sieve's that can keep calls from a digest.
var callFilters = []string{"event", "expr", "failure", "success", "errno", "duration", "no-idle", "cpu"}

// folds reports whether the view makes digests, which need each call and exit.
func (v *view) folds() bool { return v.digests.Kinds != 0 || v.page }

// showsLines reports whether single events reach the destination.
func (v *view) showsLines() bool { return !v.folds() && (v.summary == nil || v.summary.Lines) }

// countsOnly reports whether counts of the calls are all that the view needs.
func (v *view) countsOnly() bool { return !v.showsLines() && !v.folds() && !v.sieve.Active() }

// sink returns the first stage. The destination must be open.
func (v *view) sink(from *feed) event.Sink {
	v.digests.Filtered = v.digests.Filtered || from.filtered || from.noSyscalls
	sink := v.newSink(v.to, from, v.digests)
	if format, ok := sink.(event.DigestSink); ok && v.digests.Kinds != 0 {
		sink = digest.New(format, from.decoder, v.digests)
	}
	if v.summary != nil {
		v.summary.Lines = v.summary.Lines || v.folds()
		v.summary.Kernel, v.summary.CgroupPath = from.tallies, from.cgroupPath
		sink = digest.NewSummary(sink, from.decoder, *v.summary)
	}
	v.sieve.Stop = from.stop
	return selection.New(sink, from.decoder, v.sieve)
}

// outcome is how the stages ended.
type outcome struct {
	totals event.Totals
	err    error
}

// conclude turns the end of a run into its exit status.
func (v *view) conclude(status int, result outcome) error {
	// A reader that has seen enough, such as head, is no error.
	if errors.Is(result.err, unix.EPIPE) {
		return exitStatus(status)
	}
	if result.err != nil {
		return exitStatus(failed)
	}
	if summary := output.LossSummary(&result.totals); summary != "" {
		if !v.to.isStderr() {
			say(summary)
		}
		if v.strict {
			return exitStatus(failed)
		}
	}
	return exitStatus(status)
}
