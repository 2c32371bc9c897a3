package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/backlog"
	"sysreel/internal/capture"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/plan"
	"sysreel/internal/target"
	"sysreel/internal/timeline"
)

// tracer is one run of trace. It joins the stages:
//
//	session -> backlog -> timeline -> sink -> destination
type tracer struct {
	capture   capture.Options
	decode    decode.Options
	selection *decode.Selection
	command   *target.Command // or nil
	newSink   sinkMaker
	output    string
	backlog   int64
	strict    bool

	session *capture.Session
	to      destination
}

// outcome is how the stages ended.
type outcome struct {
	totals event.Totals
	err    error
}

func (t *tracer) run() error {
	if err := t.open(); err != nil {
		return err
	}
	defer t.session.Close()

	queue := backlog.New(t.backlog)
	gone, streamed := make(chan struct{}), make(chan error, 1)
	go func() {
		streamed <- t.session.Stream(queue, func() { close(gone) })
		queue.CloseWrite()
	}()

	s := newSupervisor(t)
	if err := t.start(); err != nil {
		queue.CloseRead()
		<-streamed
		return err
	}
	finished := make(chan outcome, 1)
	go func() { finished <- t.print(queue, streamed) }()
	status, result := s.watch(gone, finished)
	return t.conclude(status, result)
}

func (t *tracer) open() (err error) {
	t.capture.Launches = t.command != nil
	t.capture.Plans = func(types *btf.Spec) (*plan.Set, error) {
		t.decode.Types = types
		return decode.Plans(abi.Native, t.selection, t.decode)
	}
	t.session, err = capture.Open(t.capture)
	return err
}

// start gives the session its targets. The destination is opened as late as
// can be, so that a run that fails leaves an older trace where it is.
func (t *tracer) start() error {
	threads, err := t.session.Attach()
	if missing, ok := errors.AsType[*capture.NotFoundError](err); ok && !missing.Thread {
		if pid := target.ProcessOf(missing.ID); pid != 0 && pid != missing.ID {
			return fmt.Errorf("%d is a thread of process %d: use -t %d or -p %d", missing.ID, pid, missing.ID, pid)
		}
	}
	if err != nil {
		return err
	}
	if t.to, err = openDestination(t.output); err != nil {
		return err
	}
	if threads == 1 {
		t.tell("attached to 1 thread")
	} else if threads > 1 {
		t.tell(fmt.Sprintf("attached to %d threads", threads))
	}
	if t.command != nil {
		return t.session.Launch(t.command.Start)
	}
	return nil
}

// print writes the trace to its end.
func (t *tracer) print(queue *backlog.Queue, streamed <-chan error) outcome {
	totals, err := timeline.Run(queue, &t.session.Header, t.newSink(t.to, decode.New(t.decode)), timeline.Options{})
	queue.CloseRead()
	err = cmp.Or(err, <-streamed, t.to.Close())
	if spillErr := queue.Close(); spillErr != nil && totals.Lost > 0 {
		say(fmt.Sprintf("the backlog could not use its file: %v; set TMPDIR to a place with room", spillErr))
	}
	return outcome{totals, err}
}

// tell says something to the user while the trace runs. If that goes to stderr
// too, this is part of it, so that its lines stay whole and in their format.
func (t *tracer) tell(text string) {
	if t.to.isStderr() {
		t.session.Note(text)
	} else {
		say(text)
	}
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

// conclude turns the end of a run into its exit status.
func (t *tracer) conclude(status int, result outcome) error {
	// A reader that has seen enough, such as head, is no error.
	if errors.Is(result.err, unix.EPIPE) {
		return exitStatus(status)
	}
	if result.err != nil {
		return result.err
	}
	if summary := output.LossSummary(&result.totals); summary != "" {
		if !t.to.isStderr() {
			say(summary)
		}
		if t.strict {
			return exitStatus(failed)
		}
	}
	return exitStatus(status)
}
