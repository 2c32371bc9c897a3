package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"sysreel/internal/selection"
)

// filterFlags say which of the selected events to show, and for how long.
type filterFlags struct {
	failure, success bool
	errnos, paths    []string
	duration, delay  span
	timeout          span
	noIdle           bool
	statuses         *selection.Statuses
	signals          *selection.Signals
	options          selection.Options
}

func (f *filterFlags) register(fs *pflag.FlagSet) {
	f.duration.bare, f.delay.bare = time.Millisecond, time.Millisecond
	fs.BoolVarP(&f.failure, "failure", "Z", false, "show only calls that fail")
	fs.BoolVarP(&f.success, "success", "z", false, "show only calls that succeed")
	fs.StringArrayVar(&f.errnos, "errno", nil, "show only calls that fail with one of a `LIST` such as ENOENT,EACCES")
	fs.Var(setFlag(&f.statuses, selection.ParseStatuses), "status", "show only calls that end in one of a `LIST`: successful, failed, unfinished or detached")
	fs.Var(setFlag(&f.signals, selection.ParseSignals), "signal", "show only the signals of a `LIST` such as INT,TERM or !CHLD")
	fs.Var(&f.duration, "duration", "show only calls that take at least `MS` milliseconds, and at the end those pending for so long")
	fs.BoolVar(&f.noIdle, "no-idle", false, "hide waits such as futex and epoll_wait")
	fs.StringArrayVar(&f.paths, "path", nil, "show only calls with a path or descriptor that matches `GLOB`")
	fs.StringVar(&f.options.SwitchOn, "switch-on", "", "show nothing until `EVENT`")
	fs.StringVar(&f.options.SwitchOff, "switch-off", "", "show nothing after `EVENT`")
	fs.BoolVar(&f.options.ShowSwitches, "show-on-off-events", false, "show those two events too")
	fs.VarP(&f.delay, "delay", "D", "start tracing after `MS` milliseconds")
	fs.Var(&f.timeout, "timeout", "stop tracing after a `TIME` such as 10s")
	fs.Uint64Var(&f.options.MaxEvents, "max-events", 0, "stop tracing after `N` lines")
	once(fs, "switch-on", "switch-off")
}

// setFlag is a flag for a set that is nil until the flag is given. Its values add up.
func setFlag[S selection.Statuses | selection.Signals](set **S, parse func(string) (S, error)) action {
	return func(text string) error {
		more, err := parse(text)
		if *set != nil {
			more |= **set
		}
		*set = &more
		return err
	}
}

func (f *filterFlags) apply(s *selection.Selection) (err error) {
	s.NoIdle, s.Delay, s.Timeout, s.Options = f.noIdle, f.delay.Duration, f.timeout.Duration, f.options
	s.Statuses, s.Signals = f.statuses, f.signals
	r := &s.Result
	r.Failure, r.Success, r.MinDuration = f.failure, f.success, f.duration.Duration
	for _, name := range splitLists(f.errnos) {
		errno, err := selection.ParseErrno(name)
		if err != nil {
			return fmt.Errorf("--errno: %w", err)
		}
		r.Errnos = append(r.Errnos, errno)
	}
	if r.Success && (r.Failure || len(r.Errnos) > 0) {
		return errors.New("no call can pass both --success and --failure or --errno")
	}
	s.Paths, err = selection.ParseGlobs(f.paths)
	return err
}
