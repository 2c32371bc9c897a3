package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// daemonGrace is how long the command's children may outlive it unremarked,
	// or the command the trace.
	daemonGrace = 200 * time.Millisecond
	// passOnDelay is how long a signal's sender has to reach the command too,
	// as timeout and systemd do with a second kill.
	passOnDelay = 30 * time.Millisecond
	// giveUpAfter keeps a hasty second Ctrl-C from cutting the trace.
	giveUpAfter = time.Second
)

// supervisor decides when a trace ends, and what signals mean.
type supervisor struct {
	*tracer
	signals chan os.Signal

	running     bool // the command is, and is waited for
	status      int
	interrupted bool      // by one Ctrl-C
	endingSince time.Time // the signal that ended the trace
	// passing holds the signals that go to the command when passOn fires.
	passing map[syscall.Signal]bool
	passOn  <-chan time.Time
}

// newSupervisor catches signals, so it comes before the command starts.
func newSupervisor(t *tracer) *supervisor {
	s := &supervisor{tracer: t, signals: catchSignals(), passing: map[syscall.Signal]bool{}}
	if t.command == nil {
		s.catchInterrupt()
	}
	return s
}

// catchSignals catches those that would end us. Any that is ignored is left so,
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

// catchInterrupt is for a script's background job, which starts with SIGINT
// ignored, and which the script still means to end with it. A flight
// recorder needs SIGUSR1 likewise.
func (s *supervisor) catchInterrupt() {
	signal.Notify(s.signals, unix.SIGINT)
	if s.flight != nil {
		signal.Notify(s.signals, unix.SIGUSR1)
	}
}

// watch returns when the trace is written and the command has ended or been let go.
func (s *supervisor) watch(gone <-chan struct{}, finished <-chan outcome) (status int, result outcome) {
	s.catchInterrupt()
	exited := make(chan error, 1)
	var commandStatus int
	if s.running = s.command != nil; s.running {
		go func() {
			var err error
			commandStatus, err = s.command.Wait()
			exited <- err
		}()
	}

	var timeout, daemons, outlived <-chan time.Time
	if s.timeout > 0 {
		timeout = time.After(s.capture.Delay + s.timeout)
	}
	var waitErr error
	for finished != nil || s.running {
		select {
		case <-gone:
			gone = nil
			s.session.Stop()
		case result = <-finished:
			finished, daemons = nil, nil
			// Nothing follows the last line of a trace that programs read.
			if result.err == nil && (!s.to.isStderr() || s.to.isTerminal()) {
				outlived = time.After(daemonGrace)
			}
		case <-outlived:
			go say("the trace has ended; waiting for the command")
		case <-timeout:
			s.session.Stop()
		case waitErr = <-exited:
			s.running, s.status = false, commandStatus
			s.session.Poll()
			if s.capture.Attaches() {
				s.session.Stop() // as in perf, the command says for how long to trace
			} else if finished != nil {
				daemons = time.After(daemonGrace)
			}
		case <-daemons:
			s.tellOfDaemons()
		case <-s.passOn:
			s.passSignalsOn()
		case sig := <-s.signals:
			if number, ok := sig.(syscall.Signal); ok && s.handle(number) {
				giveUp(128 + int(number))
			}
		}
	}
	if waitErr != nil {
		say(waitErr.Error())
		result.err = waitErr
	}
	return s.status, result
}

// giveUp exits even if stderr is what has stalled.
func giveUp(status int) {
	time.AfterFunc(100*time.Millisecond, func() { os.Exit(status) })
	say("interrupted again: the rest of the trace is not written")
	os.Exit(status)
}

// handle acts on a signal and reports whether to give up on the output, which
// only a further Ctrl-C can ask for: the reader may never take it.
func (s *supervisor) handle(sig syscall.Signal) bool {
	switch {
	case sig == unix.SIGUSR1 && s.flight != nil:
		s.flight.ask()
		return false
	case s.running && (sig != unix.SIGINT || !s.interrupted || s.passing[sig]):
		s.interrupted = s.interrupted || sig == unix.SIGINT
		if !s.session.ReachedCommand(sig) {
			s.passing[sig] = true
			if s.passOn == nil {
				s.passOn = time.After(passOnDelay)
			}
		}
		return false
	case sig == unix.SIGUSR1 || sig == unix.SIGUSR2:
		return false
	case !s.endingSince.IsZero():
		return sig == unix.SIGINT && time.Since(s.endingSince) > giveUpAfter
	}
	if s.running {
		s.running, s.status = false, 128+int(sig)
		s.tell("detached; the command runs on")
	}
	s.endingSince = time.Now()
	s.session.Stop()
	return false
}

func (s *supervisor) passSignalsOn() {
	for sig := range s.passing {
		if !s.session.ReachedCommand(sig) {
			s.command.Signal(sig)
		}
	}
	clear(s.passing)
	s.passOn = nil
}
