package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"sysreel/internal/abi"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

const maxErrno = 4095

// filterFlags say which of the selected events to show, and for how long.
type filterFlags struct {
	failure, success bool
	errnos, paths    []string
	duration, delay  span
	timeout          span
	noIdle           bool
	sieve            selection.Options
}

func (f *filterFlags) register(fs *pflag.FlagSet) {
	f.duration.bare, f.delay.bare = time.Millisecond, time.Millisecond
	fs.BoolVarP(&f.failure, "failure", "Z", false, "show only calls that fail")
	fs.BoolVarP(&f.success, "success", "z", false, "show only calls that succeed")
	fs.StringArrayVar(&f.errnos, "errno", nil, "show only calls that fail with one of a `LIST` such as ENOENT,EACCES")
	fs.Var(&f.duration, "duration", "show only calls that take at least `MS` milliseconds")
	fs.BoolVar(&f.noIdle, "no-idle", false, "hide waits such as futex and epoll_wait")
	fs.StringArrayVar(&f.paths, "path", nil, "show only calls with a path or descriptor that matches `GLOB`")
	fs.StringVar(&f.sieve.SwitchOn, "switch-on", "", "show nothing until `EVENT`")
	fs.StringVar(&f.sieve.SwitchOff, "switch-off", "", "show nothing after `EVENT`")
	fs.BoolVar(&f.sieve.ShowSwitches, "show-on-off-events", false, "show those two events too")
	fs.VarP(&f.delay, "delay", "D", "start tracing after `MS` milliseconds")
	fs.Var(&f.timeout, "timeout", "stop tracing after a `TIME` such as 10s")
	fs.Uint64Var(&f.sieve.MaxEvents, "max-events", 0, "stop tracing after `N` lines")
}

// kernelFilter returns the part that the kernel applies.
func (f *filterFlags) kernelFilter() (capture.Filter, error) {
	k := capture.Filter{Failure: f.failure, Success: f.success, MinDuration: f.duration.Duration}
	for _, name := range splitLists(f.errnos) {
		errno, err := parseErrno(name)
		if err != nil {
			return k, fmt.Errorf("--errno: %w", err)
		}
		k.Errnos = append(k.Errnos, errno)
	}
	if k.Success && (k.Failure || len(k.Errnos) > 0) {
		return k, errors.New("no call can pass both --success and --failure or --errno")
	}
	return k, nil
}

func parseErrno(text string) (int, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if alias, ok := map[string]string{"EWOULDBLOCK": "EAGAIN", "ENOTSUP": "EOPNOTSUPP", "EDEADLOCK": "EDEADLK"}[name]; ok {
		name = alias
	}
	for errno := 1; errno <= maxErrno && name != ""; errno++ {
		if known, _ := abi.Errno(errno); name == known || name == strconv.Itoa(errno) {
			return errno, nil
		}
	}
	return 0, fmt.Errorf("%q is not an error such as ENOENT or 2", text)
}

// sieveOptions returns the rest.
func (f *filterFlags) sieveOptions() (o selection.Options, err error) {
	o = f.sieve
	o.Paths, err = selection.ParseGlobs(f.paths)
	return o, err
}
