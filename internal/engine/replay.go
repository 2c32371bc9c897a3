package engine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/file/perftrace"
	"sysreel/internal/file/reel"
	"sysreel/internal/output"
	"sysreel/internal/selection"
)

// Replay shows a recorded trace: a reel, or the perf.data of perf trace record. It
// joins these stages:
//
//	file -> descendants -> view
type Replay struct {
	view
	file *os.File
	stat fs.FileInfo
	// Either reel or perf is set. info describes both.
	reel *reel.Reader
	perf *perftrace.Trace
	info reel.Info

	from        feed
	descendants *selection.Descendants // or nil
}

// NewReplay reads the start of file, and checks that it holds what c asks for. name
// is the file's path, or "-" for stdin.
func NewReplay(file *os.File, name string, c Config) (_ *Replay, err error) {
	r := &Replay{file: file}
	if r.view, err = newView(&c); err != nil {
		return nil, err
	}
	if r.stat, err = file.Stat(); err != nil {
		return nil, err
	}
	if err := outfile.Spare(c.Output.Path, r.stat, ErrIsRecording); err != nil {
		return nil, &FieldError{Field: "Path", Value: c.Output.Path, Err: err}
	}
	if err := r.open(name); err != nil {
		return nil, err
	}
	fit := r.fitReel
	if r.perf != nil {
		fit = r.fitPerf
	}
	if err = fit(&c); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	} else {
		err = r.compile(&c)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// open tells the kind of the file by its first bytes. A pipe must hold a reel.
func (r *Replay) open(name string) (err error) {
	var head [8]byte
	if _, err := r.file.ReadAt(head[:], 0); err == nil && perfdata.Is(head[:]) {
		if r.perf, err = perftrace.Open(name); err != nil {
			return err
		}
		r.info = reel.Info{Header: r.perf.Header, Syscalls: r.perf.HasSyscalls()}
		r.from = feed{kernelSymbol: r.perf.KernelSymbol}
		return nil
	}
	stream := bufio.NewReader(r.file)
	if head, _ := stream.Peek(len(head)); perfdata.Is(head) {
		return fmt.Errorf("%s: a replay cannot read a perf.data through a pipe: save it, and name the file", name)
	}
	if r.reel, err = reel.Open(stream); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.info = r.reel.Info
	r.from = feed{kernelSymbol: r.reel.KernelSymbol, cgroupPath: r.reel.CgroupPath, tallies: r.reel.Tallies, stop: r.reel.Stop}
	r.from.startsLate = r.reel.StartsLate()
	return nil
}

func (r *Replay) needsCgroups(c *Config) bool {
	return len(c.Selection.Cgroups) > 0 || r.summary != nil && r.summary.Grouping == event.ByCgroup
}

// fitReel makes the view decode as the reel was captured, and refuses to show what the
// reel lacks.
func (r *Replay) fitReel(c *Config) (err error) {
	lacks := func(what, field string) error { return &selection.NotRecordedError{What: what, Field: field} }
	switch has := &r.info; {
	case c.StringLimit != nil && *c.StringLimit > has.StringLimit:
		return lacks(fmt.Sprintf("more than %d bytes of a buffer", has.StringLimit), "StringLimit")
	case r.decode.Env && !has.Environment:
		return lacks("environments", "Env")
	case c.Why && !has.Why:
		return lacks("reasons", "Why")
	case c.Stacks.wanted() && !has.Stacks:
		return lacks("stacks", "Stacks")
	case c.Stacks.View != event.LanguageFrames:
		return invalid("View", nil, "a reel has only the frames that were recorded")
	case r.summary != nil && r.summary.Runtimes && !has.Runtimes:
		return lacks("CPU times", "Runtimes")
	case r.summary != nil && r.summary.Runtimes && r.interval != 0:
		return invalid("Runtimes", nil, "a recording has CPU times only for the whole trace, and none for a period")
	case r.needsSpans() && !has.Header.Spans:
		return ErrNoSpans
	case r.needsCgroups(c) && !has.Cgroups:
		return ErrNoCgroups
	}
	if c.StringLimit == nil && r.info.StringLimit != DefaultStringLimit {
		r.decode.StringLimit = min(max(r.info.StringLimit, 0), plan.MaxCopy)
	}
	if c.Env == nil {
		r.decode.Env = r.info.Environment
	}
	if r.decode.Types, err = decode.ImportTypes(r.info.Types); err != nil {
		return fmt.Errorf("read the kernel's types: %w", err)
	}
	return nil
}

// These errors say that a file lacks what is asked for.
var (
	ErrNoCgroups    = errors.New("the recording has no cgroups")
	ErrNoPerfStacks = errors.New("the recording has no stacks")
	ErrNoPerfClock  = errors.New("perf.data lacks the time of day")
)

// fitPerf does the same for perf.data, which has only the registers of a call.
func (r *Replay) fitPerf(c *Config) error {
	lacks := func(field string) error {
		return invalid(field, nil, "perf.data lacks what that needs; sysreel trace record keeps it")
	}
	switch clock := r.output.Clock; {
	case len(r.filters.Paths) > 0:
		return lacks("Paths")
	case c.Why:
		return lacks("Why")
	case r.requests:
		return lacks("Requests")
	case r.digests.Kinds != 0 || r.states:
		return lacks("Digests")
	case r.format.digests:
		return lacks("Format")
	case r.decode.Env:
		return lacks("Env")
	case r.summary != nil && r.summary.Runtimes:
		return lacks("Runtimes")
	case r.needsCgroups(c):
		return errors.New("perf.data lacks the cgroups of calls; sysreel trace record keeps them")
	case c.Stacks.wanted() && !r.perf.HasStacks():
		return ErrNoPerfStacks
	case !r.perf.WallClock && (clock == output.Wall || clock == output.Unix):
		return &FieldError{Field: "Clock", Err: ErrNoPerfClock}
	}
	r.decode.NoMemory = true
	r.perf.SetView(c.Stacks.View)
	return nil
}

// compile turns the selection into predicates for this file.
func (r *Replay) compile(c *Config) error {
	r.decode.Kernel = &r.info.Header.ABI
	r.from.decoder = decode.New(r.decode)
	if s := &c.Selection; s.Named() && !s.NoInherit && !r.info.OneThread {
		r.findDescendants(&s.Targets)
	}
	recording := selection.Recording{Sources: r.info.Header.Sources, CgroupPath: r.from.cgroupPath, Decoder: r.from.decoder, Descendants: r.descendants}
	recording.Workloads = r.info.Workloads
	recording.Requests = r.info.Header.Requests
	r.keepSyscalls(&c.Selection)
	if r.info.Syscalls {
		recording.HasSyscall = r.info.HasSyscall
	}
	selected, err := c.Selection.Recorded(recording)
	if err != nil {
		return err
	}
	// The filters on results apply to the requests of a recording, whether or not those were asked for.
	shown := c.Selection
	shown.Requests = recording.Requests
	r.choose(&shown, selected.Choice, selected.AnySyscalls)
	r.choice.Stop, r.choice.MaxFrames, r.choice.NoStacks = r.from.stop, c.Stacks.Frames, c.Stacks.Hide
	r.choice.NoNotices = r.showsLines() && !selected.Notices
	r.from.noSyscalls = !selected.AnySyscalls
	r.oneThread = r.info.OneThread || c.Selection.OneThread()
	r.digests.Filtered = r.digests.Filtered || r.info.Filtered
	return r.filters.Check(selected.Syscalls, r.info.Header.Sources)
}

// findDescendants reads the forks of the whole file ahead, unless it is a pipe.
func (r *Replay) findDescendants(targets *selection.Targets) {
	var forks selection.Forks
	if r.reel != nil && r.stat.Mode().IsRegular() {
		// The replay itself reports whatever is wrong with the file.
		if ahead, err := reel.Open(bufio.NewReader(io.NewSectionReader(r.file, 0, math.MaxInt64))); err == nil {
			_, _ = ahead.Play(&forks)
		}
	}
	r.descendants = selection.NewDescendants(targets, &forks, r.info.Parents)
	r.descendants.Partial = r.perf != nil || r.info.Filtered || !r.info.Syscalls
}

// Run shows the trace to its end, or until ctx ends.
func (r *Replay) Run(ctx context.Context) (totals event.Totals, err error) {
	if err := r.openOutput(); err != nil {
		return totals, err
	}
	sink := r.sink(&r.from)
	if r.descendants != nil {
		r.descendants.Sink, sink = sink, r.descendants
	}
	play, offset := r.perf.Play, (func() int64)(nil)
	if r.reel != nil {
		play, offset = r.reel.Play, r.reel.Offset
	}
	totals, err = play(r.attend(ctx, sink, offset, r.stat.Size()))
	if err = cmp.Or(err, r.to.Close()); err != nil {
		return totals, err
	}
	// On stderr these are seen as part of the trace.
	if r.to != outfile.Stderr {
		for _, flaw := range r.flaws() {
			r.reporter.Warn(flaw)
		}
	}
	return totals, nil
}

// flaws returns, after the play, the ways in which the file falls short.
func (r *Replay) flaws() []string {
	flaws := r.descendants.Caveats()
	if r.reel != nil {
		flaws = append(flaws, r.reel.Flaws...)
	}
	return flaws
}

// attend makes a replay end with ctx, and show its progress. offset may be nil.
func (v *view) attend(ctx context.Context, sink event.Sink, offset func() int64, size int64) event.Sink {
	if ctx.Done() != nil {
		sink = cancellable{sink, ctx}
	}
	// Lines on a terminal, or in a pager, show the progress themselves.
	if v.output.Progress != nil && (!v.showsLines() || !v.to.IsTerminal() && !v.to.IsPipe()) {
		sink = newProgress(sink, v.output.Progress, offset, size)
	}
	return sink
}

// Close leaves the file that NewReplay was given open.
func (r *Replay) Close() {
	if r.perf != nil {
		r.perf.Close()
	}
}

// cancellable is a sink that fails once its context has ended.
type cancellable struct {
	event.Sink
	ctx context.Context
}

func (c cancellable) Advance(now uint64) error { return cmp.Or(c.Sink.Advance(now), c.ctx.Err()) }
