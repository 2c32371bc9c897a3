package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
)

// This file serves kubectl-sysreel, which runs sysreel on other machines and shows what comes back.

// tetherCommand is the first argument with which sysreel runs in a pod.
const tetherCommand = "tether"

// tether runs a command line until stdin has a byte or ends, so that a trace never outlives the
// connection that reads it. Without a command line it only waits for a signal, which keeps a pod alive.
func tether(args []string) int {
	if len(args) == 0 {
		ended := make(chan os.Signal, 1)
		signal.Notify(ended, unix.SIGTERM, unix.SIGINT)
		<-ended
		return 0
	}
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		_ = unix.Kill(os.Getpid(), unix.SIGTERM) // A process may always signal itself.
	}()
	return Main(args)
}

// Remote collects the flags of a command that is to run on other machines.
type Remote struct {
	// command is "trace", "trace record" or "stuck".
	command []string
	given   []givenFlag
	// replay and strict say how trace shows what comes back.
	replay engine.Config
	strict bool
}

type givenFlag struct{ name, value string }

var (
	// localFlags name things of one machine, or targets that the caller chooses.
	localFlags = []string{
		"input", "pid", "tid", "all-cpus", "uid", "cgroup", "unit", "pod", "namespace", "container", "filter-pids", "no-inherit",
		"user", "setenv", "keep", "trigger",
	}
	// mergeFlags are taken by trace record too, but are meant for the merged trace.
	mergeFlags = []string{"output", "output-append-mode", "strict"}
)

// NewRemote adds to fs the flags of one of sysreel's commands that make sense from afar. It leaves
// out the names and letters that fs has already.
func NewRemote(fs *pflag.FlagSet, command ...string) *Remote {
	r := &Remote{command: command}
	own, _, _ := Root().Find(command) // The callers name commands that exist.
	own.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || slices.Contains(localFlags, f.Name) || fs.Lookup(f.Name) != nil {
			return
		}
		proxy := &pflag.Flag{Name: f.Name, Usage: f.Usage, NoOptDefVal: f.NoOptDefVal, Value: proxyValue{r, f}}
		if f.Shorthand != "" && fs.ShorthandLookup(f.Shorthand) == nil {
			proxy.Shorthand = f.Shorthand
		}
		fs.AddFlag(proxy)
	})
	return r
}

// proxyValue lets sysreel's flag check a value, and notes that value.
type proxyValue struct {
	remote *Remote
	flag   *pflag.Flag
}

func (p proxyValue) Type() string { return p.flag.Value.Type() }
func (proxyValue) String() string { return "" }

func (p proxyValue) Set(value string) error {
	p.remote.given = append(p.remote.given, givenFlag{p.flag.Name, value})
	return p.flag.Value.Set(value)
}

// shows reports whether the command shows here what the machines record.
func (r *Remote) shows() bool { return slices.Equal(r.command, []string{"trace"}) }

// Args checks the flags as far as it can here, and returns the command line for each machine, to
// which the caller adds the targets. A recording goes to stdout.
func (r *Remote) Args() ([]string, error) {
	args := []string{tetherCommand, "trace", "record", "--output=-"}
	if r.command[0] != "trace" {
		args = append(args[:1], r.command...)
	}
	here := slices.Concat(showingFlags(), mergeFlags)
	for _, g := range r.given {
		if !r.shows() || !slices.Contains(here, g.name) {
			args = append(args, fmt.Sprintf("--%s=%s", g.name, g.value))
		}
	}
	if !r.shows() {
		return args, nil
	}
	var f traceFlags
	f.register(pflag.NewFlagSet("trace", pflag.ContinueOnError))
	for _, g := range r.given {
		if err := f.set.Set(g.name, g.value); err != nil {
			return nil, err
		}
	}
	c, err := f.config(nil)
	if err != nil {
		return nil, err
	}
	var needs engine.Needs
	needs, r.replay, err = engine.Divide(c)
	// Under a filter, only --sched keeps the events of the scheduler.
	if digests := splitLists(f.summary.digest); slices.Contains(digests, "time") || slices.Contains(digests, "all") {
		args = append(args, "--sched")
	}
	r.strict = f.strict
	return append(args, needFlags(needs)...), err
}

// needFlags returns the flags with which trace record keeps what a replay needs.
func needFlags(n engine.Needs) (flags []string) {
	for _, need := range []struct {
		needed bool
		flag   string
	}{
		{n.Stacks, "--call-graph=dwarf"},
		{n.NoBuffers, "--string-limit=0"},
		{n.Requests, "--requests"},
		{n.Syscalls, "--syscalls"},
	} {
		if need.needed {
			flags = append(flags, need.flag)
		}
	}
	return flags
}

// Show shows the recordings that Args has asked for as one trace, and returns the exit status.
func (r *Remote) Show(recordings []engine.Recording) int {
	return Status(runMerge(recordings, r.replay, r.strict))
}

// Value returns the last value that a flag was given, or "".
func (r *Remote) Value(name string) (value string) {
	for _, g := range r.given {
		if g.name == name {
			value = g.value
		}
	}
	return value
}
