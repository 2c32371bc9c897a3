package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/file/outfile"
	"sysreel/internal/host/priority"
)

const (
	// daemonGrace is how long the command's children may outlive it without a remark,
	// and how long the command may outlive the run.
	daemonGrace = 200 * time.Millisecond
	// passOnDelay is how long a signal's sender has to reach the command too,
	// as timeout and systemd do with a second kill.
	passOnDelay = 30 * time.Millisecond
	// giveUpAfter keeps a hasty second Ctrl-C from cutting the output short.
	giveUpAfter = time.Second
	// manyTracepoints take the kernel seconds to release.
	manyTracepoints = 50
)

// liveRun is an engine.Trace or an engine.Sampler.
type liveRun interface {
	Load() error
	Start(context.Context) error
	Done() <-chan struct{}
	Close() error
	Tracepoints() int

	Launches() bool
	CommandDone() <-chan struct{}
	CommandExiting() bool
	CommandStatus() (int, error)
	CommandIgnores(syscall.Signal) bool
	Signal(os.Signal)
}

// supervisor takes a run from its start to an exit status, and decides what signals
// mean meanwhile. While the command runs, signals are passed to it, except for a
// second Ctrl-C, which detaches. Without a command, they end the run.
type supervisor struct {
	run liveRun
	// tell says something to the user while the run lasts.
	tell func(text string)
	// reached reports whether a signal that we got was sent to the command as well.
	reached func(syscall.Signal) bool
	// finish is called as soon as the output is complete, because the command may run
	// on for hours. It reports whether the run has failed.
	finish func() (failure bool)
	// The rest are optional. dump is called for SIGUSR1. outlivesRun is said if the
	// command goes on after the run. outlivedCommand is called in the opposite case.
	dump            func()
	outlivesRun     string
	outlivedCommand func()
	// trigger is called for SIGUSR2, which the command then does not get.
	trigger func()

	signals chan os.Signal
	stop    context.CancelFunc
	// deaf says that the command starts with SIGINT ignored, as a script's background job does.
	deaf bool
	// exited is the command's channel while that is waited for, and else nil.
	exited      <-chan struct{}
	status      int
	signalled   bool
	interrupted time.Time // the first Ctrl-C
	ending      time.Time // the signal that ended the run
	// passing holds the signals that go to the command when passOn fires.
	passing map[syscall.Signal]bool
	passOn  <-chan time.Time
}

// supervise returns an exitStatus, or the error that kept the run from starting.
func (s *supervisor) supervise() error {
	defer s.close()
	s.deaf, s.passing = signal.Ignored(unix.SIGINT), map[syscall.Signal]bool{}
	collect := pauseCollector()
	defer collect()
	if err := s.load(); err != nil {
		return err
	}
	if !s.run.Launches() {
		s.catchIgnored()
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	defer s.stop()
	if err := s.run.Start(ctx); err != nil {
		return err
	}
	collect()
	s.catchIgnored()
	return s.watch()
}

// load loads the run, and catches signals from then on. Until then a signal must end us
// at once, because loading may wait for the reader of a FIFO.
func (s *supervisor) load() error {
	if s.run.Tracepoints() <= manyTracepoints {
		defer func() { s.signals = catchSignals() }()
		return load(s.run.Load)
	}
	s.signals = catchSignals()
	loaded := make(chan error, 1)
	go func() { loaded <- load(s.run.Load) }()
	for {
		select {
		case err := <-loaded:
			return err
		case sig := <-s.signals:
			if sig != unix.SIGUSR1 && sig != unix.SIGUSR2 {
				s.explainSlowExit()
				os.Exit(128 + int(sig.(syscall.Signal)))
			}
		}
	}
}

// load loads a run and then raises our priority, so that the targets cannot starve their reader.
func load(load func() error) error {
	defer priority.Raise()
	return load()
}

// pauseCollector turns the garbage collector off while a run loads and starts. Nearly all that
// this allocates is in use until it ends, so collecting would only take a CPU from it.
func pauseCollector() (resume func()) {
	percent := debug.SetGCPercent(-1)
	return sync.OnceFunc(func() {
		// Half of that is garbage now, and tracing allocates too little to have it
		// collected. A brief command need not wait for the collection.
		time.AfterFunc(10*time.Millisecond, func() {
			debug.FreeOSMemory()
			debug.SetGCPercent(percent)
		})
	})
}

// catchSignals catches the signals that would end us. One that is ignored stays so,
// for the command to inherit.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	// Otherwise Go dies when one of our messages meets a closed stderr.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return signals
}

// catchIgnored catches the signals that we need even if they were ignored. A script's
// background job starts with SIGINT ignored, and the script still means to end it so.
func (s *supervisor) catchIgnored() {
	signal.Notify(s.signals, unix.SIGINT)
	if s.dump != nil {
		signal.Notify(s.signals, unix.SIGUSR1)
	}
	if s.trigger != nil {
		signal.Notify(s.signals, unix.SIGUSR2)
	}
}

// watch returns when the output is written and the command has ended or been let go.
func (s *supervisor) watch() error {
	var outlivesRun, outlivedCommand <-chan time.Time
	done, failure := s.run.Done(), false
	for s.exited = s.run.CommandDone(); done != nil || s.exited != nil; {
		select {
		case <-done:
			done, outlivedCommand = nil, nil
			if failure = s.finish() || failure; !failure && s.outlivesRun != "" {
				outlivesRun = time.After(daemonGrace)
			}
		case <-outlivesRun:
			if !s.run.CommandExiting() {
				go say(s.outlivesRun)
			}
		case <-s.exited:
			var err error
			if s.status, err = s.run.CommandStatus(); err != nil {
				sayError(err)
				failure = true
			}
			if s.exited = nil; done != nil && s.outlivedCommand != nil {
				outlivedCommand = time.After(daemonGrace)
			}
		case <-outlivedCommand:
			s.outlivedCommand()
		case <-s.passOn:
			s.passSignalsOn()
		case sig := <-s.signals:
			s.signalled = true
			s.handle(sig.(syscall.Signal))
		}
	}
	if failure {
		return exitStatus(failed)
	}
	return exitStatus(s.status)
}

func (s *supervisor) handle(sig syscall.Signal) {
	switch {
	case sig == unix.SIGUSR1 && s.dump != nil:
		s.dump()
	case sig == unix.SIGUSR2 && s.trigger != nil:
		s.trigger()
	case s.exited != nil && (sig != unix.SIGINT || !s.interruptDetaches()):
		if !s.reached(sig) {
			s.passing[sig] = true
			if s.passOn == nil {
				s.passOn = time.After(passOnDelay)
			}
		}
	case sig == unix.SIGUSR1 || sig == unix.SIGUSR2:
	case s.ending.IsZero():
		if s.exited != nil {
			s.exited, s.status = nil, 128+int(sig)
			s.tell("detached; the command runs on")
		}
		s.ending = time.Now()
		s.stop()
	case sig == unix.SIGINT && time.Since(s.ending) > giveUpAfter:
		// The reader may never take the output, and stderr may be what has stalled.
		time.AfterFunc(100*time.Millisecond, func() { os.Exit(128 + int(sig)) })
		say("interrupted again: the rest of the trace is not written")
		os.Exit(128 + int(sig))
	}
}

// interruptDetaches reports whether a SIGINT lets the command go, and is not passed to it.
func (s *supervisor) interruptDetaches() bool {
	if s.interrupted.IsZero() {
		s.interrupted = time.Now()
		return s.deaf && s.run.CommandIgnores(unix.SIGINT)
	}
	// One sender may reach us twice: alone, and with our process group.
	return time.Since(s.interrupted) > passOnDelay
}

func (s *supervisor) passSignalsOn() {
	for sig := range s.passing {
		if !s.reached(sig) {
			s.run.Signal(sig)
		}
	}
	clear(s.passing)
	s.passOn = nil
}

// close says why it is slow, if it is and somebody is waiting for it.
func (s *supervisor) close() {
	if s.run.Tracepoints() <= manyTracepoints {
		_ = s.run.Close() // finish has seen the error
		return
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = s.run.Close()
	}()
	if !outfile.Stderr.IsTerminal() && !s.signalled {
		select {
		case <-closed:
			return
		case <-s.signals:
		}
	}
	s.explainSlowExit()
	<-closed
}

func (s *supervisor) explainSlowExit() {
	say(fmt.Sprintf("done; the kernel takes a while to let go of %d events, and no signal can shorten that", s.run.Tracepoints()))
}

// sentByTerminal reports whether a signal may come from a terminal's keys, which
// signal the command along with us.
func sentByTerminal(sig syscall.Signal) bool {
	if sig != unix.SIGINT && sig != unix.SIGQUIT {
		return false
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
