package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/analysis/requests"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/source/backlog"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/source/timeline"
	"sysreel/internal/symbol"
	"sysreel/internal/symbol/hotspot"
	"sysreel/internal/symbol/python"
)

// pathMax is the longest buffer that an ordinary record has room for.
const pathMax = 4096

// Trace is one live trace. Its user calls Load, Start and Close, in that order. It
// joins these stages:
//
//	capture, perf events -> backlog -> timeline -> view
type Trace struct {
	run
	view
	selected  *selection.Live
	capture   capture.Options
	sources   *eventSources
	maxFrames int
	frameView event.FrameView
	timeout   time.Duration
	backlog   int64
	host      string
	flight    *flightRecorder // or nil
	workloads *workloads      // or nil
	// parents has, for a reel, the parent of each target that ran before the trace.
	parents map[uint32]uint32
	// tracking is for the stage that finds requests, if those are selected.
	tracking requests.Options
	tls      bool
	// snapshots says that no hook is attached, and that stacks are left for the sink to unwind.
	snapshots bool

	session *capture.Session
	decoder *decode.Decoder
	files   *symbol.Files
	relays  []target.Relay
	cancel  context.CancelFunc
	closing sync.Once
	totals  event.Totals
}

// NewTrace checks c, and looks up its targets, events and probes. It needs no
// privilege but that of reading those.
func NewTrace(c Config) (t *Trace, err error) {
	t = &Trace{timeout: c.Selection.Timeout, backlog: c.Backlog, host: c.Host}
	if t.view, err = newView(&c); err != nil {
		return nil, err
	}
	if err := checkRings(c.RingBytes); err != nil {
		return nil, err
	}
	timing := t.chooseTiming(&c)
	if t.format.stacks && !c.Stacks.wanted() && !c.Stacks.Hide {
		c.Stacks.Unwinding = perfevent.DWARF
	}
	stacks, probes := c.Stacks.ofSamples(defaultStackBytes), len(c.Probes.Requests) > 0 || c.Requests.TLS
	t.narrowToDigests(&c.Selection)
	t.keepSyscalls(&c.Selection)
	if t.selected, err = c.Selection.Live(selection.Setting{Command: len(c.Command.Argv) > 0, Probes: probes, Stacks: stacks, Spans: timing}); err != nil {
		return nil, err
	}
	t.sources, t.maxFrames = &eventSources{events: t.selected.Events, syscalls: t.selected.AnySyscalls}, stacks.Frames
	t.sources.runtimeFrames, t.frameView = c.Stacks.runtimeFrames(), c.Stacks.View
	t.choose(&c.Selection, t.selected.Choice, t.selected.AnySyscalls)

	t.capture = capture.Options{
		Targets: t.selected.Targets, Filter: t.selected.Result, RingBytes: c.RingBytes,
		Hooks: c.Hooks, CopyBytes: t.decode.StringLimit,
		Announce:     len(t.selected.Events) > 0,
		LargeRecords: t.decode.Env || t.decode.StringLimit > pathMax,
		Notices:      t.showsLines() && t.selected.Notices || t.format.digests || t.digests.Kinds&(digest.Exec|digest.Descriptors) != 0,
	}
	if t.selected.AnySyscalls || probes || t.requests {
		t.capture.Stacks = c.Stacks.ofCalls()
	}
	if s := t.summary; s != nil {
		t.capture.Summary = &capture.Summary{
			By: s.Grouping, Calls: t.countsOnly(), Errnos: s.Errnos, Buckets: s.Histograms, Runtime: s.Runtimes,
			Interval: t.interval,
		}
	}
	if c.Why && (t.showsLines() || t.format.digests) && t.selected.AnySyscalls {
		t.capture.Evidence, t.decode.WorkingDirectory = true, true
	}
	if t.workloads, err = newWorkloads(&t.selected.LiveTargets); err != nil {
		return nil, err
	}
	t.capture.WithCgroup = t.workloads != nil
	if s := t.capture.Summary; s != nil && s.By == event.InTotal && t.selected.Provisional {
		s.By = event.ByCgroup // The counts of containers that turn out not to be selected must stay apart.
	}
	t.oneThread = c.Selection.OneThread()
	if c.Reel != nil {
		if err := t.record(c.Reel, len(c.Command.Argv) > 0); err != nil {
			return nil, err
		}
	}
	t.captureRequests(c.Requests)
	if timing {
		t.captureSpans(&c)
	}
	if t.command, err = c.Command.find(); err != nil {
		return nil, err
	}
	if err := spareInputs(c.Output.Path, t.command, c.Command.Argv, c.Selection.Processes, c.Probes.Requests); err != nil {
		return nil, err
	}
	if err := t.resolveProbes(&c.Probes); err != nil {
		return nil, err
	}
	return t, nil
}

// narrowToDigests captures only the calls that the digests read, if nothing else
// reads any.
func (t *Trace) narrowToDigests(s *selection.Selection) {
	if t.digests.Kinds&^digest.Requests == 0 || t.summary != nil || t.digests.Filtered || s.Syscalls != nil {
		return
	}
	s.Events = []selection.EventList{{Text: t.digests.Kinds.Syscalls()}}
	t.decode.StringLimit = 0
}

// Load loads the kernel's side, which has no target yet. If the output is a FIFO,
// Load waits for its reader.
func (t *Trace) Load() (err error) {
	if t.format.name != "" && outfile.IsStream(t.output.Path) {
		if err := t.openOutput(); err != nil {
			return err
		}
		if t.capture.Attaches() && t.showsLines() {
			t.relays, t.capture.Pipes = target.Relays(t.to.FD)
			for _, r := range t.relays {
				t.capture.Excluded = append(t.capture.Excluded, r.PID)
			}
		}
	}
	t.capture.Plans = func(types func() *btf.Spec) (*plan.Set, error) {
		if t.capture.Timing != nil {
			t.capture.Timing.Waits = decode.Waits(abi.Native)
		}
		return decode.PlansAwaiting(abi.Native, t.selected.Syscalls, t.decode, types)
	}
	open := capture.Open
	if t.snapshots {
		open = capture.OpenForSnapshots
	}
	if t.session, err = open(t.capture); err != nil {
		return err
	}
	// The decoder must be given the same types as the plans.
	t.decode.Types = capture.KernelTypes()
	if h := &t.session.Hooks; h.Unavailable != nil {
		t.Tell(fmt.Sprintf("events may go missing: %s, and the safe hooks need tracefs (%v); "+
			"run as root, or mount tracefs so that this user can read it", h.Risk.Why, h.Unavailable))
	}
	if t.session.Header.Host = t.host; t.host == "" {
		t.session.Header.Host, _ = os.Hostname()
	}
	if err := t.workloads.watch(t.session, t.Tell); err != nil {
		return err
	}
	for _, text := range t.sources.notes {
		t.Tell(text)
	}
	t.files, t.decoder = symbol.NewFiles(), decode.New(t.decode)
	if err := t.sources.open(t.session, &t.capture.Targets, t.decoder, perfevent.Options{
		Mappings:  t.capture.Stacks != capture.Stacks{} && !t.snapshots,
		OnMapping: t.files.Pin,
		Note:      t.Tell,
		Cgroups:   t.byCgroup(),
		RingBytes: t.capture.RingBytes,
	}); err != nil {
		return err
	}
	return t.filters.Check(t.selected.Syscalls, t.session.Header.Sources)
}

// Start attaches to the running targets, starts the command, and returns. The trace
// ends when its last target does, when its selection has nothing more to show, or
// when ctx does. All that was captured until then is written.
func (t *Trace) Start(ctx context.Context) error {
	queue, streamed := backlog.New(t.backlog), make(chan error, 1)
	gone := t.session.Stop
	if t.snapshots {
		gone = func() {}
	}
	go func() {
		streamed <- t.session.Stream(queue, gone)
		queue.CloseWrite()
	}()
	if err := t.attachAndLaunch(); err != nil {
		t.session.Stop()
		queue.CloseRead()
		return cmp.Or(err, <-streamed)
	}

	var limit time.Duration
	if t.timeout > 0 {
		limit = t.capture.Delay + t.timeout
	}
	ctx, t.cancel = context.WithCancel(ctx)
	// Beside running targets, the command says for how long to trace, as in perf.
	t.begin(ctx, limit, t.capture.Attaches(), func(ctx context.Context) error {
		var stopper sync.WaitGroup
		defer stopper.Wait()
		defer t.cancel()
		stopper.Go(func() { t.stopWith(ctx) })
		return t.write(queue, streamed)
	})
	return nil
}

func (t *Trace) stopWith(ctx context.Context) {
	select {
	case <-t.exited:
		t.session.Poll() // the command may have been the last target
		<-ctx.Done()
	case <-ctx.Done():
	}
	t.session.Stop()
}

// attachAndLaunch opens an output file as late as it can, so that a run that fails
// leaves an older trace where it is.
func (t *Trace) attachAndLaunch() error {
	if t.snapshots {
		return nil
	}
	threads, err := t.session.Attach()
	if err != nil {
		return explainNotFound(err)
	}
	if t.format.name == "reel" && t.capture.Attaches() {
		t.noteParents()
	}
	if err := t.sources.follow(&t.selected.LiveTargets); err != nil {
		return err
	}
	if !outfile.IsStream(t.output.Path) {
		if err := t.openOutput(); err != nil {
			return err
		}
	}
	if t.capture.Attaches() {
		t.reporter.Attached(t.attachment(threads))
	}
	if t.command == nil {
		return nil
	}
	return t.session.Launch(t.sources.launch(t.command.Start))
}

// attachment names the relays only if leaving them out makes a difference.
func (t *Trace) attachment(threads int) Attachment {
	a := Attachment{Threads: threads, Wide: t.capture.Wide, LaterReaders: len(t.capture.Pipes) > 0}
	if len(t.relays) > 0 && (a.Wide || slices.ContainsFunc(t.session.Processes(), func(pid int) bool {
		return slices.ContainsFunc(t.relays, func(r target.Relay) bool { return r.PID == pid })
	})) {
		a.Relays = t.relays
	}
	return a
}

// NotAProcessError says that the id of a thread was given for a process.
type NotAProcessError struct{ Thread, Process int }

func (e *NotAProcessError) Error() string {
	return fmt.Sprintf("%d is a thread of process %d", e.Thread, e.Process)
}

func explainNotFound(err error) error {
	if missing, ok := errors.AsType[*capture.NotFoundError](err); ok && !missing.Thread {
		if pid := target.ProcessOf(missing.ID); pid != 0 && pid != missing.ID {
			return &NotAProcessError{missing.ID, pid}
		}
	}
	return err
}

// write returns at the end of the trace.
func (t *Trace) write(queue *backlog.Queue, streamed <-chan error) (err error) {
	resolver := symbol.NewLive(t.files)
	resolver.View = t.frameView
	resolver.AddRuntime(python.New(t.Tell))
	resolver.AddRuntime(hotspot.New(resolver.Exports, t.Tell))
	from := &feed{
		decoder: t.decoder, kernelSymbol: resolver.KernelSymbol,
		tallies: func(add func(*event.Tally)) error { return t.session.Tallies(t.workloads.tallies(add)) },
		stop:    t.session.Stop, noSyscalls: !t.selected.AnySyscalls,
	}
	if s := t.capture.Summary; s != nil && (s.Calls || s.Runtime) {
		from.talliesBefore = func(n uint64, add func(*event.Tally)) error {
			return t.session.TakeTallies(n, t.workloads.tallies(add))
		}
	}
	from.explains = t.capture.Evidence
	if t.byCgroup() {
		from.cgroupPath = target.CgroupNamer()
	}
	o := timeline.Options{MaxFrames: t.maxFrames, Idle: t.capture.Wide && !t.capture.Selective(), Workload: t.workloads.namer()}
	if !t.snapshots {
		o.Resolver = resolver
	}
	if t.maxFrames > 0 {
		o.OnTime = resolver.Advance
	}
	o.OnBegin = func(tell func(string)) {
		if t.output.Path != "" {
			tell = t.reporter.Warn
		}
		resolver.Note = tell
		resolver.UseDebuginfod(debuginfod.FromEnvironment(tell))
	}
	t.totals, err = timeline.Run(queue, &t.session.Header, t.workloads.filter(t.track(t.sources.limit(t.sink(from)))), o)
	queue.CloseRead()
	err = cmp.Or(err, <-streamed, t.to.Close())
	if spillErr := queue.Close(); spillErr != nil && t.totals.Lost > 0 {
		t.reporter.Warn(fmt.Sprintf("the backlog could not use its file: %v; set TMPDIR to a place with room", spillErr))
	}
	return err
}

// byCgroup reports whether events carry their cgroups.
func (t *Trace) byCgroup() bool {
	return t.capture.Summary != nil && t.capture.Summary.By == event.ByCgroup
}

// Tell passes a remark to the Reporter. If the trace goes to stderr, the remark
// becomes part of the trace instead, so that its lines stay whole and in its format.
func (t *Trace) Tell(text string) {
	if t.output.Path == "" {
		t.session.Note(text)
	} else {
		t.reporter.Warn(text)
	}
}

// Totals returns the counts of the trace, once Done is closed.
func (t *Trace) Totals() event.Totals { return t.totals }

// Processes returns the ids of the processes that are being traced.
func (t *Trace) Processes() []int { return t.session.Processes() }

// ReachedCommand reports whether the signal that this process last got was sent to
// the command as well, as by a terminal or a service manager.
func (t *Trace) ReachedCommand(sig syscall.Signal) bool { return t.session.ReachedCommand(sig) }

// Tracepoints returns how many tracepoints the trace holds. In Close, the kernel waits
// out a grace period for one after the other.
func (t *Trace) Tracepoints() (n int) {
	for _, e := range t.selected.Events {
		if e.Tracepoint() {
			n++
		}
	}
	return n
}

// Close ends the trace, waits until it is written, and frees everything. It leaves the
// command running. It may be called at any stage, and more than once.
func (t *Trace) Close() error {
	t.closing.Do(func() {
		if t.done != nil {
			t.cancel()
			<-t.done
		}
		if t.workloads.close(); t.session == nil {
			return
		}
		// Each of these waits for the kernel.
		var closers sync.WaitGroup
		closers.Go(t.sources.close)
		closers.Go(func() { _ = t.files.Close() })
		t.session.Close()
		closers.Wait()
	})
	return t.err
}
