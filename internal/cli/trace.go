package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

const pathMax = 4096

// traceFlags is the command line of trace, as typed.
type traceFlags struct {
	target  targetFlags
	events  eventFlags
	filter  filterFlags
	summary summaryFlags
	stack   stackFlags
	format  formatFlags
	flight  flightFlags

	input          string
	rings, backlog size
	strict         bool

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
  sudo sysreel trace -a -s --summary-mode=process --timeout 10s
  sudo sysreel trace record -o build.reel -- make
  sysreel trace -i build.reel --failure`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if err := checkHabits(f.set, argv); err != nil {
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
			t, err := f.tracer(argv)
			if err != nil {
				return err
			}
			return t.run()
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

	fs.StringVarP(&f.input, "input", "i", "", "show the trace in `FILE`, or - for stdin, as trace record or perf trace record wrote it")
	f.target.register(fs)
	f.events.register(fs)
	f.filter.register(fs)
	f.summary.register(fs)
	f.stack.register(fs)
	f.format.register(fs)
	f.flight.register(fs)

	f.rings = size{bare: uint64(os.Getpagesize())}
	f.backlog = size{bare: 1, bytes: 1 << 30, text: "1G"}
	fs.VarP(&f.rings, "mmap-pages", "m", "size of all rings together, in pages or with B, K, M or G (default 32M; 64M past 8 CPUs)")
	fs.Var(&f.backlog, "backlog", "how much may wait for a slow reader; 0 for none")
	fs.BoolVar(&f.strict, "strict", false, "exit with 125 if events were lost or may be missing")
	acceptHabits(fs)
}

// tracer checks every value, so that nothing starts if one is bad.
func (f *traceFlags) tracer(argv []string) (*tracer, error) {
	config, err := perfconfig.Load(say)
	if err != nil {
		return nil, err
	}
	if !f.set.Changed("no-inherit") {
		f.target.noInherit = config.NoInherit
	}
	t := &tracer{backlog: int64(f.backlog.bytes), timeout: f.filter.timeout.Duration}
	for _, step := range []func() error{
		func() (err error) { t.capture.Targets, err = f.target.targets(argv); return err },
		func() (err error) { t.capture.Filter, err = f.filter.kernelFilter(); return err },
		func() (err error) { t.capture.Stacks, t.maxFrames, err = f.stack.parse(); return err },
		func() (err error) { t.view, err = f.view(&config); return err },
		func() error { f.narrowToDigests(t); return f.selectEvents(t, &config) },
		func() error { return f.finishCapture(t) },
		func() (err error) { t.command, err = f.target.command(argv); return err },
		func() error { return f.events.hits.resolveProbes(t) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// narrowToDigests captures no more than the digests read, if nothing else wants it.
func (f *traceFlags) narrowToDigests(t *tracer) {
	if t.digests.Kinds == 0 || t.summary != nil || t.digests.Filtered || f.set.Changed("syscalls") {
		return
	}
	f.events.add(t.digests.Kinds.Syscalls())
	t.decode.StringLimit = 0
}

func (f *traceFlags) selectEvents(t *tracer, config *perfconfig.Config) (err error) {
	if config.AddEvents != "" {
		f.events.add(config.AddEvents)
	}
	if f.filter.noIdle {
		f.events.without = selection.NotIdle
	}
	if t.sources, err = f.events.choose(sampleStacks(t.capture.Stacks, t.maxFrames)); err != nil {
		return err
	}
	if t.capture.Announce = t.sources.sampled(); !t.sources.syscalls && len(f.events.hits.requests) == 0 {
		t.capture.Stacks = capture.Stacks{}
	}
	return nil
}

// finishCapture settles what depends on flags of several kinds.
func (f *traceFlags) finishCapture(t *tracer) error {
	c := &t.capture
	if c.RingBytes = f.rings.bytes; f.set.Changed("mmap-pages") && (c.RingBytes == 0 || c.RingBytes > capture.MaxRingBytes) {
		return fmt.Errorf("-m %s: the rings take from one page to 2G", f.rings.text)
	}
	c.Delay = f.filter.delay.Duration
	c.LargeRecords = t.decode.Env || t.decode.StringLimit > pathMax
	if len(f.target.cgroupDirs) == 1 {
		t.cgroupDir = f.target.cgroupDirs[0]
	}

	// Who asks for failures or a path does not ask for every signal and exit.
	c.Notices = t.showsLines() && t.sources.syscalls && !c.Filter.Active() && len(t.sieve.Paths) == 0 && t.sieve.MinStack == 0
	c.Notices = c.Notices || t.page || t.digests.Kinds&digest.Exec != 0
	if s := t.summary; s != nil {
		c.Summary = &capture.Summary{
			By:    s.Grouping,
			Calls: t.countsOnly(), Errnos: s.Errnos, Buckets: s.Histograms,
			Runtime: s.Runtimes,
		}
	}
	return nil
}
