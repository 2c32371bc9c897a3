package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/file/perftrace"
	"sysreel/internal/file/reel"
	"sysreel/internal/selection"
)

// recording is an open file of events, of any kind.
type recording struct {
	reel.Info
	// feed lacks its decoder.
	feed
	play func(event.Sink) (event.Totals, error)
	// offset returns how many bytes have been played, and flaws what was wrong with
	// them. perf.data has neither.
	offset func() int64
	flaws  func() []string
	// perf is nil for a reel.
	perf *perftrace.Trace
}

// openRecording tells the kind of a file by its start. A pipe must hold a reel.
func openRecording(file *os.File, name string) (*recording, error) {
	var head [8]byte
	if _, err := file.ReadAt(head[:], 0); err == nil && perfdata.Is(head[:]) {
		t, err := perftrace.Open(name)
		if err != nil {
			return nil, err
		}
		return &recording{
			Info: reel.Info{Header: t.Header, Syscalls: t.HasSyscalls(), StringLimit: defaultStringLimit}, play: t.Play, perf: t,
			feed: feed{kernelSymbol: t.KernelSymbol, noSyscalls: !t.HasSyscalls()},
		}, nil
	}
	stream := bufio.NewReader(file)
	if head, _ := stream.Peek(len(head)); perfdata.Is(head) {
		return nil, fmt.Errorf("%s: trace -i cannot read a perf.data through a pipe: save it, and name the file", name)
	}
	r, err := reel.Open(stream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &recording{
		Info: r.Info, play: r.Play, offset: r.Offset, flaws: func() []string { return r.Flaws },
		feed: feed{
			kernelSymbol: r.KernelSymbol, cgroupPath: r.CgroupPath, tallies: r.Tallies, stop: r.Stop,
			oneThread: r.OneThread, noSyscalls: !r.Syscalls, filtered: r.Filtered,
		},
	}, nil
}

// liveFlags are those that a file cannot answer.
var liveFlags = []string{"uid", "container", "unit", "no-inherit", "user", "probe", "exec", "probe-scope", "mmap-pages", "backlog"}

// replay is trace -i. It joins the stages:
//
//	file -> choice -> view
func (f *traceFlags) replay(argv []string) error {
	if len(argv) > 0 {
		return fmt.Errorf("-i shows a file, and cannot run %q as well", argv[0])
	}
	for _, name := range liveFlags {
		if f.set.Changed(name) {
			return fmt.Errorf("--%s needs a live trace: give it to sysreel trace record", name)
		}
	}
	config, err := perfconfig.Load(say)
	if err != nil {
		return err
	}
	v, err := f.view(&config)
	if err != nil {
		return err
	}
	file := os.Stdin
	if f.input != "-" {
		if file, err = os.Open(f.input); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	r, err := openRecording(file, f.input)
	if err != nil {
		return err
	}
	fit := f.fit
	if r.perf != nil {
		defer r.perf.Close()
		fit = f.fitPerf
	}
	if err := fit(&v, r); err != nil {
		return fmt.Errorf("%s: %w", f.input, err)
	}
	r.decoder = decode.New(v.decode)
	choice, err := f.choice(&v, r)
	if err != nil {
		return err
	}
	return v.play(file, r, choice)
}

// fit makes a view decode as the recording was captured, and refuses to show what
// that lacks.
func (f *traceFlags) fit(v *view, r *recording) (err error) {
	_, frames, err := f.stack.parse()
	lacks := func(what, flag string) error {
		return fmt.Errorf("the recording has no %s: trace record needs %s for that", what, flag)
	}
	limitGiven := f.set.Changed("string-limit")
	switch {
	case err != nil:
		return err
	case limitGiven && v.decode.StringLimit > r.StringLimit:
		return lacks(fmt.Sprintf("more than %d bytes of a buffer", r.StringLimit), "--string-limit")
	case v.decode.Env && !r.Environment:
		return lacks("environments", "--env")
	case frames > 0 && !r.Stacks:
		return lacks("stacks", "-k or --call-graph")
	case v.summary != nil && v.summary.Runtimes && !r.Runtimes:
		return lacks("CPU times", "--sched")
	case !r.Cgroups && (len(f.target.cgroups) > 0 || v.summary != nil && v.summary.Grouping == event.ByCgroup):
		return errors.New("the recording has no cgroups: only trace record without --sched keeps them")
	}
	if !limitGiven && r.StringLimit != defaultStringLimit {
		v.decode.StringLimit = min(max(r.StringLimit, 0), plan.MaxCopy)
	}
	if !f.set.Changed("env") {
		v.decode.Env = r.Environment
	}
	v.decode.Kernel = &r.Header.ABI
	if v.decode.Types, err = decode.ImportTypes(r.Types); err != nil {
		return fmt.Errorf("read the kernel's types: %w", err)
	}
	return nil
}

// fitPerf is fit for perf.data, which has only the registers of a call.
func (f *traceFlags) fitPerf(v *view, r *recording) error {
	for _, name := range []string{"path", "digest", "env", "sched", "cgroup"} {
		if f.set.Changed(name) {
			return fmt.Errorf("perf.data lacks what --%s needs; sysreel trace record keeps it", name)
		}
	}
	_, frames, err := f.stack.parse()
	switch clock := f.format.clock.text; {
	case err != nil:
		return err
	case frames > 0 && !r.perf.HasStacks():
		return errors.New("the recording has no stacks: perf needs -g for that")
	case v.page:
		return errors.New("perf.data lacks the paths that --format=html needs; sysreel trace record keeps them")
	case v.summary != nil && v.summary.Grouping == event.ByCgroup:
		return errors.New("perf.data lacks the cgroups of calls; sysreel trace record keeps them")
	case !r.perf.WallClock && (clock == "wall" || clock == "unix"):
		return fmt.Errorf("--clock=%s: perf keeps the time of day only under -k CLOCK_MONOTONIC", clock)
	}
	v.decode.Kernel, v.decode.NoMemory = &r.Header.ABI, true
	return nil
}

func (v *view) play(file *os.File, r *recording, choice selection.Choice) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if old, err := os.Stat(v.output); err == nil && isFile(v.output) && os.SameFile(old, info) {
		return fmt.Errorf("-o %s is the file that -i reads", v.output)
	}
	if v.to, err = openDestination(v.output); err != nil {
		return err
	}
	sink := selection.Choose(v.sink(&r.feed), choice)
	// Lines on a terminal, or in a pager, show the progress themselves.
	if standardStreams[""].isTerminal() && (!v.showsLines() || !v.to.isTerminal() && !v.to.isPipe()) {
		sink = newProgress(sink, os.Stderr, r.offset, info.Size())
	}
	totals, err := r.play(sink)
	if err = cmp.Or(err, v.to.Close()); err != nil && !errors.Is(err, unix.EPIPE) {
		say(err.Error())
	}
	if err == nil && !v.to.isStderr() && r.flaws != nil {
		for _, flaw := range r.flaws() {
			say(flaw)
		}
	}
	return v.conclude(0, outcome{totals, err})
}
