package cli

import (
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/target"
)

// recordEnding decides when a recording ends: with its command, or at a signal.
// While the command runs, signals are the command's, but for a second Ctrl-C.
type recordEnding struct {
	command *target.Command // or nil
	signals chan os.Signal
	// deaf says that the command starts with SIGINT ignored, as a script's
	// background job does.
	deaf bool

	stopped atomic.Bool
	wake    int // becomes readable when stopped is set
	// done is closed once status and err are set.
	done   chan struct{}
	status int
	err    error
}

// newRecordEnding catches signals, so it comes before the command starts.
func newRecordEnding(command *target.Command) (*recordEnding, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make eventfd: %w", err)
	}
	e := &recordEnding{command: command, deaf: signal.Ignored(unix.SIGINT), wake: wake, done: make(chan struct{})}
	if e.signals = catchSignals(); command == nil {
		signal.Notify(e.signals, unix.SIGINT)
	}
	return e, nil
}

// watch is called once the command runs.
func (e *recordEnding) watch() {
	signal.Notify(e.signals, unix.SIGINT)
	if e.command != nil {
		e.status, e.err = e.awaitCommand()
	} else {
		for sig := range e.signals {
			if sig != unix.SIGUSR1 && sig != unix.SIGUSR2 {
				break
			}
		}
	}
	close(e.done)
	e.stopped.Store(true)
	_, _ = unix.Write(e.wake, []byte{1, 7: 0}) // without it the end comes a moment later
}

func (e *recordEnding) awaitCommand() (int, error) {
	var status int
	exited := make(chan error, 1)
	go func() {
		var err error
		status, err = e.command.Wait()
		exited <- err
	}()
	var interrupted time.Time
	for {
		select {
		case err := <-exited:
			return status, err
		case sig := <-e.signals:
			if sig == unix.SIGINT {
				// One sender may reach us twice: alone, and with our group.
				if e.deaf || !interrupted.IsZero() && time.Since(interrupted) > passOnDelay {
					go say("detached; the command runs on")
					return 128 + int(unix.SIGINT), nil
				}
				interrupted = time.Now()
			}
			// A terminal sends these to the command as well.
			if sig != unix.SIGINT && sig != unix.SIGQUIT || !inForeground() {
				e.command.Signal(sig)
			}
		}
	}
}

// inForeground reports whether a terminal's keys signal our process group.
func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// wait returns the command's exit status, or 0 if there is none.
func (e *recordEnding) wait(tell func(string)) (int, error) {
	if e.command == nil {
		return 0, nil
	}
	select {
	case <-e.done:
	case <-time.After(daemonGrace):
		tell("the recording has ended; waiting for the command")
		<-e.done
	}
	return e.status, e.err
}
