package cli

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/live"
	"sysreel/internal/source/backlog"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/source/timeline"
	"sysreel/internal/symbol"
)

// tracer is one run of trace. It joins the stages:
//
//	session -> backlog -> timeline -> view
type tracer struct {
	view
	capture   capture.Options
	sources   *eventSources
	cgroupDir string          // of the scope, if it has exactly one
	command   *target.Command // or nil
	maxFrames int
	timeout   time.Duration
	backlog   int64
	flight    *flightRecorder // or nil

	session *capture.Session
	decoder *decode.Decoder
	files   *symbol.Files
	relays  []target.Relay
}

func (t *tracer) run() (err error) {
	// Opening a FIFO waits for its reader, so it comes while signals still end us.
	if !isFile(t.output) {
		if t.to, err = openDestination(t.output); err != nil {
			return err
		}
	}
	if err := t.open(); err != nil {
		return err
	}
	defer t.session.Close()
	t.files = symbol.NewFiles()
	defer func() { _ = t.files.Close() }()
	defer t.sources.close()
	if err := t.openSources(); err != nil {
		return err
	}

	queue := backlog.New(t.backlog)
	gone, streamed := make(chan struct{}), make(chan error, 1)
	go func() {
		streamed <- t.session.Stream(queue, func() { close(gone) })
		queue.CloseWrite()
	}()

	s := newSupervisor(t)
	if err := t.start(); err != nil {
		queue.CloseRead()
		return cmp.Or(err, <-streamed)
	}
	finished := make(chan outcome, 1)
	go func() { finished <- t.print(queue, streamed) }()
	status, result := s.watch(gone, finished)
	return t.conclude(status, result)
}

func (t *tracer) open() (err error) {
	// Nearly all that loading allocates is in use until it ends, so collecting
	// meanwhile would only take a CPU from it.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if t.capture.Attaches() && !isFile(t.output) && t.showsLines() {
		t.relays, t.capture.Pipes = target.Relays(t.to.fd)
		for _, r := range t.relays {
			t.capture.Excluded = append(t.capture.Excluded, r.PID)
		}
	}
	t.capture.Plans = live.Plans(t.sources.selection, &t.decode)
	t.session, err = capture.Open(t.capture)
	// Half of it is garbage then, and tracing allocates too little to have it
	// collected. A brief command need not wait for that.
	time.AfterFunc(100*time.Millisecond, debug.FreeOSMemory)
	return err
}

func (t *tracer) openSources() error {
	for _, text := range t.sources.notes {
		t.tell(text)
	}
	t.decoder = decode.New(t.decode)
	err := t.sources.open(perfevent.Options{
		Mappings:  t.capture.Stacks != capture.Stacks{},
		OnMapping: t.files.Pin,
		Note:      t.tell,
		Cgroups:   t.byCgroup(),
		RingBytes: t.capture.RingBytes,
	}, &t.capture.Targets, t.decoder.Tracepoints(decode.TracepointOptions{}))
	if err == nil {
		err = t.sources.join(t.session)
	}
	if err != nil {
		return err
	}
	return t.sieve.Check(t.sources.selection, t.session.Header.Sources)
}

// start gives the session its targets. A file is opened as late as
// can be, so that a run that fails leaves an older trace where it is.
func (t *tracer) start() error {
	threads, err := attach(t.session)
	if err != nil {
		return err
	}
	if err := t.sources.follow(t.cgroupDir); err != nil {
		return err
	}
	if isFile(t.output) {
		if t.to, err = openDestination(t.output); err != nil {
			return err
		}
	}
	if t.capture.Attaches() {
		t.tellOfAttach(threads)
	}
	if t.command != nil {
		return t.session.Launch(t.sources.launch(t.command.Start))
	}
	return nil
}

// print writes the trace to its end.
func (t *tracer) print(queue *backlog.Queue, streamed <-chan error) outcome {
	resolver, c := symbol.NewResolver(t.files), &t.capture
	totals, err := timeline.Run(queue, &t.session.Header, t.sources.limit(t.sink(t.feed(resolver))), timeline.Options{
		Resolver:  resolver,
		MaxFrames: t.maxFrames,
		Idle:      c.Wide && !c.Selective(),
	})
	queue.CloseRead()
	err = cmp.Or(err, <-streamed, t.to.Close())
	if spillErr := queue.Close(); spillErr != nil && totals.Lost > 0 {
		say(fmt.Sprintf("the backlog could not use its file: %v; set TMPDIR to a place with room", spillErr))
	}
	// At once, since the command may run on for hours.
	if err != nil && !errors.Is(err, unix.EPIPE) {
		say(err.Error())
	}
	return outcome{totals, err}
}

// byCgroup reports whether events carry their cgroups.
func (t *tracer) byCgroup() bool {
	return t.capture.Summary != nil && t.capture.Summary.By == event.ByCgroup
}

func (t *tracer) feed(resolver *symbol.Resolver) *feed {
	c := &t.capture
	from := &feed{
		decoder:      t.decoder,
		kernelSymbol: resolver.KernelSymbol,
		tallies:      t.session.Tallies,
		stop:         t.session.Stop,
		oneThread:    !c.Inherit && len(c.Processes) == 0 && len(c.Threads) == 1,
		noSyscalls:   !t.sources.syscalls,
	}
	if t.byCgroup() {
		from.cgroupPath = target.CgroupNamer()
	}
	return from
}

// tell says something to the user while the trace runs. If that goes to stderr
// too, this is part of it, so that its lines stay whole and in their format.
func (t *tracer) tell(text string) {
	if t.output == "" {
		t.session.Note(text)
	} else {
		say(text)
	}
}

// tellOfAttach says last that tracing has begun: scripts wait for that.
func (t *tracer) tellOfAttach(threads int) {
	var names []string
	var later string
	if len(t.capture.Pipes) > 0 {
		later = ", and any later reader of the pipe"
	}
	for _, r := range t.relays {
		names = append(names, fmt.Sprintf("%q (%d)", r.Name, r.PID))
	}
	if len(names) > 0 && (t.capture.Wide || slices.ContainsFunc(t.session.Processes(), func(pid int) bool {
		return slices.ContainsFunc(t.relays, func(r target.Relay) bool { return r.PID == pid })
	})) {
		t.tell("leaving out what carries this output: " + strings.Join(names, ", ") + later + "; to trace that too, use -o FILE")
	}
	text := fmt.Sprintf("attached to %d threads", threads)
	if threads == 1 {
		text = "attached to 1 thread"
	}
	if t.capture.Wide {
		text += ", and watching for more"
	}
	t.tell(text)
}

// tellOfDaemons is for when the command has ended.
func (t *tracer) tellOfDaemons() {
	const most = 8
	var ids []string
	for i, pid := range t.session.Processes() {
		if i == most {
			ids = append(ids, "...")
			break
		}
		ids = append(ids, strconv.Itoa(pid))
	}
	if len(ids) > 0 {
		t.tell("the command has exited; still following what it left running (pid " + strings.Join(ids, ", ") + "); Ctrl-C detaches")
	}
}

// attach explains the commonest mistake, a thread given as a process.
func attach(session *capture.Session) (threads int, err error) {
	threads, err = session.Attach()
	if missing, ok := errors.AsType[*capture.NotFoundError](err); ok && !missing.Thread {
		if pid := target.ProcessOf(missing.ID); pid != 0 && pid != missing.ID {
			return 0, fmt.Errorf("%d is a thread of process %d: use -t %d or -p %d", missing.ID, pid, missing.ID, pid)
		}
	}
	return threads, err
}
