package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/engine"
	"sysreel/internal/selection"
)

// traceFlags is the command line of trace, as typed.
type traceFlags struct {
	target   targetFlags
	events   eventFlags
	requests requestFlags
	filter   filterFlags
	summary  summaryFlags
	stack    stackFlags
	format   formatFlags
	flight   flightFlags
	habits   habitFlags

	inputs         []string
	rings, backlog size
	hooks          hooksFlag
	strict, why    bool
	quiet          int
	// recording says that the command is trace record.
	recording bool

	set *pflag.FlagSet
}

func traceCommand() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace [flags] [--] [command [argument...]]",
		Short: "Show the syscalls and kernel events of a command, of processes or of the system",
		Example: `  sudo sysreel trace -- ls /
  sudo sysreel trace -p 1234 -e '*sleep'
  sudo sysreel trace -e openat,read --format=json -o out.jsonl -- make
  sudo sysreel trace --name 'nginx*' --errno ENOENT,EACCES
  sudo sysreel trace --digest=files,exec,net -- make
  sudo sysreel trace --requests --tls -p 1234
  sudo sysreel trace -a -s --summary-mode=process --timeout 10s
  sudo sysreel trace record -o build.reel -- make
  sysreel trace -i build.reel --failure`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if err := f.habits.check(f.set, argv); err != nil {
				return err
			}
			if f.flight.any() {
				return errors.New("--keep and --trigger belong to sysreel trace record")
			}
			if f.set.Changed("input") {
				return f.replay(argv)
			}
			if len(argv) == 0 && !f.target.any() {
				cmd.PrintErrf("Examples:\n%s\n\nUsage:\n  %s\n\nSee sysreel trace --help for the flags.\n", cmd.Example, Synopsis(cmd))
				return errors.New("nothing to trace: give a command or -p PID, or -a for the whole system")
			}
			c, err := f.config(argv)
			if err != nil {
				return err
			}
			return runTrace(c, f.strict)
		},
	}
	f.register(cmd.Flags())
	cmd.AddCommand(traceRecordCommand())
	return cmd
}

func (f *traceFlags) register(fs *pflag.FlagSet) {
	f.set = fs
	fs.SetInterspersed(false)
	fs.SortFlags = false

	fs.StringArrayVarP(&f.inputs, "input", "i", nil, "show the trace in `FILE`, or - for stdin, as trace record or perf trace record wrote it; merge several, or a directory's")
	f.target.register(fs)
	topic(fs, "What to trace")
	f.events.register(fs)
	f.requests.register(fs)
	topic(fs, "Which events")
	f.filter.register(fs)
	topic(fs, "Filters, start and end")
	f.summary.register(fs)
	topic(fs, "Summaries and digests")
	f.stack.register(fs)
	topic(fs, "Stacks")
	f.format.register(fs)
	fs.BoolVar(&f.why, "why", false, "give the reason for each failure, where there is evidence of one")
	topic(fs, "Output")
	f.flight.register(fs)
	topic(fs, "The flight recorder")

	f.rings = size{bare: uint64(os.Getpagesize())}
	f.backlog = size{bare: 1, bytes: 1 << 30, text: "1G"}
	fs.VarP(&f.rings, "mmap-pages", "m", "size of all rings together, in pages or with B, K, M or G (default 16M and 2M a CPU; more for stacks and long buffers)")
	fs.Var(&f.backlog, "backlog", "how much may wait for a slow reader; 0 for none")
	f.hooks.register(fs)
	fs.BoolVar(&f.strict, "strict", false, "exit with 125 if events were lost or may be missing")
	fs.CountVarP(&f.quiet, "quiet", "q", "do not say when tracing attaches and detaches; -qq also hides exits")
	f.habits.register(fs)
	topic(fs, "Capture and loss")
}

// config turns the flags into the engine's terms.
func (f *traceFlags) config(argv []string) (c engine.Config, err error) {
	defaults, err := perfconfig.Load(say)
	if err != nil {
		return c, err
	}
	c = engine.Config{Backlog: int64(f.backlog.bytes), Reporter: engine.Reporter{Warn: say}, Host: os.Getenv("SYSREEL_HOST")}
	if f.quiet == 0 {
		c.Note = say
	}
	c.Why = f.why
	s := &c.Selection
	s.NoExits = f.quiet > 1
	for _, step := range []func() error{
		func() (err error) { s.Targets, c.Command, err = f.target.parse(argv); return err },
		func() error { return f.events.apply(&c) },
		func() error { return f.filter.apply(s) },
		func() (err error) { c.Stacks, err = f.stack.parse(); s.MinStack = f.stack.minStack; return err },
		func() error { return f.summary.apply(&c) },
		func() error { return f.requests.apply(&c) },
		func() error { return f.format.apply(&c, &defaults) },
		func() (err error) { c.RingBytes, err = ringBytes(&f.rings); return err },
		func() (err error) { c.Hooks, err = f.hooks.parse(); return err },
	} {
		if err := step(); err != nil {
			return c, err
		}
	}
	c.Remarks = append(f.remarks(&c), f.habits.remarks...)
	// perf's configuration says what to capture, which a file has settled already.
	if !f.set.Changed("input") {
		if !f.set.Changed("no-inherit") {
			s.NoInherit = defaults.NoInherit
		}
		if defaults.AddEvents != "" && c.Digests.Kinds == 0 {
			s.Events = append(s.Events, selection.EventList{Text: defaults.AddEvents})
		}
	}
	return c, nil
}

// ringBytes refuses an -m of 0, which to the engine is the default.
func ringBytes(m *size) (uint64, error) {
	if m.text != "" && m.bytes == 0 {
		return 0, fmt.Errorf("-m %s: %w", m.text, engine.ErrRingSize)
	}
	return m.bytes, nil
}

// liveFlags are the flags that a replay refuses.
var liveFlags = []string{"uid", "unit", "user", "setenv", "probe", "exec", "probe-scope", "tls", "request-details", "mmap-pages", "backlog", "hooks"}

// replay runs trace -i.
func (f *traceFlags) replay(argv []string) error {
	if len(argv) > 0 {
		return fmt.Errorf("-i shows a file, and cannot run %q as well", argv[0])
	}
	for _, name := range liveFlags {
		if f.set.Changed(name) {
			return fmt.Errorf("--%s %w", name, selection.ErrLiveOnly)
		}
	}
	c, err := f.config(nil)
	if err != nil {
		return err
	}
	return runReplay(f.inputs, c, f.strict)
}
