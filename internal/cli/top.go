package cli

import (
	"cmp"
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

	"sysreel/internal/engine"
	"sysreel/internal/output/top"
	"sysreel/internal/selection"
)

const (
	shortestInterval = 50 * time.Millisecond
	// interruptGrace is how long a command has to end after Ctrl-C.
	interruptGrace = 5 * time.Second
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
	targets, command, err := f.target.parse(argv)
	if err != nil {
		return err
	}
	s := selection.Selection{Targets: targets}
	for _, list := range f.syscalls {
		s.Events = append(s.Events, selection.EventList{Text: list})
	}
	t, err := engine.NewTop(s, command)
	if err != nil {
		return err
	}
	// The view opens the terminal itself, because stdout is the command's.
	if view.Terminal, err = os.OpenFile("/dev/tty", os.O_RDWR, 0); err != nil || os.Getenv("TERM") == "dumb" {
		return errors.New("top needs a terminal; without one, use: sysreel trace -s --summary-mode=process --timeout 10s")
	}
	defer view.Terminal.Close()
	defer t.Close()
	collect := pauseCollector()
	err = load(t.Load)
	if collect(); err != nil {
		return err
	}
	return showTop(t, view)
}

// showTop runs the view, and the command if there is one. The view takes the keys, so
// a signal here only closes it.
func showTop(t *engine.Top, view top.Options) error {
	signalled, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	defer stop()
	if err := offTerminal(func() error { return t.Start(context.Background()) }); err != nil {
		return err
	}
	err := t.Show(signalled, view)
	interrupted := errors.Is(err, top.ErrInterrupted)
	if closeErr := t.Close(); closeErr != nil {
		return closeErr
	}
	if err != nil && !interrupted && signalled.Err() == nil {
		return err
	}
	if !t.Launches() {
		return nil
	}
	grace := daemonGrace
	select {
	case <-t.CommandDone():
	default:
		// The terminal was raw, so this does what it would have done for Ctrl-C.
		if interrupted {
			grace = interruptGrace
			_ = unix.Kill(0, unix.SIGINT)
		}
	}
	select {
	case <-t.CommandDone():
		status, err := t.CommandStatus()
		return cmp.Or[error](err, exitStatus(status))
	case <-time.After(grace):
		say("detached; the command runs on")
		return nil
	}
}

// offTerminal calls start with /dev/null in place of each standard stream that is a
// terminal. The command would otherwise take the view's keys and write over the view.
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
