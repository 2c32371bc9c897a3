package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/live"
	"sysreel/internal/output/top"
	"sysreel/internal/source/capture"
)

const (
	shortestInterval = 50 * time.Millisecond
	// interruptGrace is how long a command has to end after Ctrl-C.
	interruptGrace = 5 * time.Second
	// topRingBytes is small, since hardly a call is sent.
	topRingBytes = 8 << 20
)

// topFlags is the command line of top, as typed.
type topFlags struct {
	target   targetFlags
	syscalls []string
	interval span
	sort, by string
	totals   bool
}

func topCommand() *cobra.Command {
	f := topFlags{interval: span{Duration: time.Second, bare: time.Second}}
	cmd := &cobra.Command{
		Use:   "top [flags] [--] [command [argument...]]",
		Short: "Watch calls a second, errors and latency by process and syscall",
		Example: `  sudo sysreel top
  sudo sysreel top -p 1234 --sort errors
  sudo sysreel top --unit nginx -e %network --by syscall
  sudo sysreel top --totals -- make -j8`,
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, argv []string) error { return f.run(argv) },
	}
	fs := cmd.Flags()
	fs.SetInterspersed(false)
	fs.SortFlags = false
	f.target.register(fs)
	fs.StringArrayVarP(&f.syscalls, "event", "e", nil, "count only a `LIST` of syscalls, globs and groups such as %file; a leading ! negates it")
	fs.VarP(&f.interval, "interval", "d", "refresh this often, in seconds or such as 500ms (default 1s)")
	fs.StringVar(&f.sort, "sort", "calls", "sort by a `COLUMN`: "+strings.Join(top.OrderNames, ", "))
	fs.StringVar(&f.by, "by", "both", "`WHAT` a row is about: process, syscall or both")
	fs.BoolVar(&f.totals, "totals", false, "show totals since the start in place of rates")
	return cmd
}

func (f *topFlags) view() (o top.Options, err error) {
	order, grouping := slices.Index(top.OrderNames, f.sort), slices.Index(top.GroupingNames, f.by)
	switch {
	case order < 0:
		return o, fmt.Errorf("--sort %q: want one of %s", f.sort, strings.Join(top.OrderNames, ", "))
	case grouping < 0:
		return o, fmt.Errorf("--by %q: want process, syscall or both", f.by)
	case f.interval.Duration < shortestInterval:
		return o, fmt.Errorf("--interval %v: want at least %v", f.interval.Duration, shortestInterval)
	}
	o.Interval, o.Order, o.Grouping, o.Totals = f.interval.Duration, top.Order(order), top.Grouping(grouping), f.totals
	return o, nil
}

func (f *topFlags) run(argv []string) error {
	view, err := f.view()
	if err != nil {
		return err
	}
	f.target.all = f.target.all || len(argv) == 0 && !f.target.any()
	targets, err := f.target.targets(argv)
	if err != nil {
		return err
	}
	selection, err := decode.Select(f.syscalls)
	if err != nil {
		return fmt.Errorf("-e: %w", err)
	}
	command, err := f.target.command(argv)
	if err != nil {
		return err
	}
	// Not stdout, which is the command's.
	if view.Terminal, err = os.OpenFile("/dev/tty", os.O_RDWR, 0); err != nil || os.Getenv("TERM") == "dumb" {
		return errors.New("top needs a terminal; without one, use: sysreel trace -s --summary-mode=process --timeout 10s")
	}
	defer view.Terminal.Close()

	s, err := live.Open(capture.Options{
		Targets: targets, RingBytes: topRingBytes,
		Summary: &capture.Summary{By: event.ByProcess, Calls: true, Errnos: true, Buckets: true},
	}, selection, decode.Options{})
	if err != nil {
		return err
	}
	meter := top.NewMeter(top.Kernel{Read: s.Capture.Watch().Read, Exists: processExists}, s.Decoder, time.Now())
	if err := startLive(s, meter); err != nil {
		return err
	}
	view.Ended, view.Follow = s.Done(), follower(targets.Scope, selection)
	return watchTop(s, meter, view, command, targets.Attaches())
}

// watchTop runs the command, if there is one, and the view. attaches says that
// there are other targets than the command.
func watchTop(s *live.Session, meter *top.Meter, view top.Options, command *target.Command, attaches bool) error {
	signalled, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	defer stop()
	view.Quit = signalled.Done()

	exited := make(chan error, 1)
	if command != nil {
		if err := s.Capture.Launch(func() error { return offTerminal(command.Start) }); err != nil {
			_ = s.Close()
			return err
		}
		go func() {
			status, err := command.Wait()
			if err == nil {
				err = exitStatus(status)
			}
			if exited <- err; attaches {
				s.Capture.Stop() // as in trace, the command says for how long
			}
		}()
	}

	err := top.Run(meter, view)
	interrupted := errors.Is(err, top.ErrInterrupted)
	if closeErr := s.Close(); closeErr != nil {
		return closeErr
	}
	if err != nil && !interrupted && signalled.Err() == nil {
		return err
	}
	if command == nil {
		return nil
	}
	// The terminal was raw, so this does what it would have done for Ctrl-C.
	grace := daemonGrace
	if interrupted && len(exited) == 0 {
		grace = interruptGrace
		_ = unix.Kill(0, unix.SIGINT)
	}
	select {
	case err := <-exited:
		return err
	case <-time.After(grace):
		say("detached; the command runs on")
		return nil
	}
}

func processExists(pid uint32) bool {
	_, err := unix.Getpgid(int(pid))
	return !errors.Is(err, unix.ESRCH)
}

// offTerminal has start's child inherit /dev/null for each standard stream that
// is a terminal, where it would take the view's keys and write over it.
func offTerminal(start func() error) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	for fd := range 3 {
		if !term.IsTerminal(fd) {
			continue
		}
		saved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return fmt.Errorf("set the terminal aside: %w", err)
		}
		defer func() {
			_ = unix.Dup3(saved, fd, 0)
			_ = unix.Close(saved)
		}()
		if err := unix.Dup3(int(null.Fd()), fd, 0); err != nil {
			return fmt.Errorf("set the terminal aside: %w", err)
		}
	}
	return start()
}
