package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
	"sysreel/internal/selection"
	"sysreel/internal/source/perfevent"
)

// recordFlags is the command line of record, as typed.
type recordFlags struct {
	target           targetFlags
	lists            []selection.EventList
	frequency, count optional
	stacks           bool
	callGraph        optional
	view             frameView
	fields           []bool // for each of sampleFields
	output, synth    string
	rings            size
	delay, timeout   span
	recordDetails

	excludeSelf, noBuildIDs, noNames, quiet, strict bool
}

// sampleFields are the flags that add to each sample.
var sampleFields = [...]struct {
	name, short string
	bits        uint64
	usage       string
}{
	{"data", "d", unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_DATA_SRC, "sample the data address, and where the data came from"},
	{"sample-cpu", "", unix.PERF_SAMPLE_CPU, "sample the CPU"},
	{"all-cgroups", "", unix.PERF_SAMPLE_CGROUP, "sample the cgroup"},
	{"raw-samples", "R", unix.PERF_SAMPLE_RAW | unix.PERF_SAMPLE_CPU, "sample the raw data and the CPU, as of every tracepoint"},
	{"weight", "W", unix.PERF_SAMPLE_WEIGHT, "sample the cost that the hardware gives"},
	{"transaction", "", unix.PERF_SAMPLE_TRANSACTION, "sample the flags of a hardware transaction"},
	{"phys-data", "", unix.PERF_SAMPLE_PHYS_ADDR, "sample the physical data address"},
	{"data-page-size", "", unix.PERF_SAMPLE_DATA_PAGE_SIZE, "sample the size of the data's page"},
	{"code-page-size", "", unix.PERF_SAMPLE_CODE_PAGE_SIZE, "sample the size of the code's page"},
}

func recordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] [--] [command [argument...]]",
		Short: "Sample a command, processes or the system into a perf.data file",
		Example: `  sudo sysreel record -g -- make
  sudo sysreel record -e cpu-clock -a -u www-data -g -- sleep 10
  sudo sysreel record -e page-faults --filter 'addr > 0x7f0000000000, tid != 42' -p 1234
  sudo sysreel record -e sched:sched_switch --call-graph dwarf -p 1234 --timeout 5s`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv) == 0 && !f.target.any() {
				cmd.PrintErrln(cmd.UsageString())
				return errors.New("nothing to record: give a command or -p PID, or -a for the whole system")
			}
			return f.run(argv)
		},
	}
	f.register(cmd.Flags())
	return cmd
}

func (f *recordFlags) register(fs *pflag.FlagSet) {
	fs.SetInterspersed(false)
	fs.SortFlags = false

	f.target.register(fs)
	fs.VisitAll(func(flag *pflag.Flag) {
		if rest, ok := strings.CutPrefix(flag.Usage, "trace "); ok {
			flag.Usage = "sample " + rest
		}
	})
	fs.Lookup("name").Hidden = true
	fs.BoolVar(&f.excludeSelf, "exclude-perf", false, "leave out the samples of sysreel itself")
	fs.BoolVar(&f.details.PerThread, "per-thread", false, "sample only the threads that are there at the start")
	topic(fs, "What to sample")

	fs.VarP(action(f.addEvents), "event", "e", "sample a `LIST` of counters, tracepoints, probes and pmu/terms/ (default cycles, or else cpu-clock)")
	fs.Var(action(f.addFilter), "filter", "keep those samples of the -e before it for which `EXPR` holds")
	fs.VarP(&f.frequency, "freq", "F", "take `N` samples a second, or max (default 4000 for clocks and hardware)")
	fs.VarP(&f.count, "count", "c", "take a sample every `N` events (default 1 for all others)")
	fs.BoolVarP(&f.stacks, "stacks", "g", false, "the same as --call-graph=fp")
	fs.Var(&f.callGraph, "call-graph", "sample stacks by `METHOD`: fp[,FRAMES] for frame pointers, dwarf[,BYTES] for any binary, or lbr")
	f.view.register(fs)
	topic(fs, "Events and stacks")

	f.fields = make([]bool, len(sampleFields))
	for i, field := range sampleFields {
		fs.BoolVarP(&f.fields[i], field.name, field.short, false, field.usage)
	}
	fs.BoolP("timestamp", "T", false, "sample the time, as is always done")
	f.registerSamples(fs)
	topic(fs, "What samples hold")

	f.rings, f.delay = size{bare: uint64(os.Getpagesize())}, span{bare: time.Millisecond}
	fs.VarP(&f.delay, "delay", "D", "start after this time, in milliseconds or with a unit")
	fs.Var(&f.timeout, "timeout", "stop after this time, such as 10s")
	fs.VarP(ringSizes{&f.rings, &f.details.AUX.Bytes}, "mmap-pages", "m",
		"size of all rings together, in pages or with B, K, M or G (default 16M; 64M for dwarf); after a comma, of each AUX area (default 4M)")
	fs.BoolVarP(&f.quiet, "quiet", "q", false, "say nothing unless samples are missing")
	fs.BoolVar(&f.strict, "strict", false, "exit with 125 if samples were lost or may be missing")
	fs.BoolVar(&f.dryRun, "dry-run", false, "check the command line, and record nothing")
	topic(fs, "Start, end and loss")

	fs.StringVarP(&f.output, "output", "o", "perf.data", "write to `FILE`, or - for a pipe; an old one becomes FILE.old")
	fs.StringVar(&f.synth, "synth", "all", "what to describe of all that is there already, a `LIST` of task, mmap and cgroup, or all or no")
	fs.BoolVarP(&f.noBuildIDs, "no-buildid", "B", false, "write no build ids and no names")
	fs.BoolVarP(&f.noNames, "no-buildid-cache", "N", false, "keep no names in the file, so that reading it takes the programs")
	f.registerFiles(fs)
	topic(fs, "The file")

	fs.BoolVarP(&f.target.noInherit, "i", "i", false, "")
	fs.Lookup("i").Hidden = true
	fs.Bool("sample-identifier", false, "")
	fs.Lookup("sample-identifier").Hidden = true
}

func (f *recordFlags) addEvents(list string) error {
	switch {
	case list == "":
		return errors.New("it has an empty name")
	case len(f.lists) == 1 && f.lists[0].Text == "":
		return fmt.Errorf("--filter %q belongs after the -e of its events", f.lists[0].Filters[0])
	}
	f.lists = append(f.lists, selection.EventList{Text: list})
	return nil
}

// addFilter applies a filter that follows no -e to the default event.
func (f *recordFlags) addFilter(text string) error {
	if len(f.lists) == 0 {
		f.lists = []selection.EventList{{}}
	}
	last := &f.lists[len(f.lists)-1]
	last.Filters = append(last.Filters, text)
	return nil
}

// config turns the flags into the engine's terms.
func (f *recordFlags) config(argv []string) (c engine.SamplerConfig, err error) {
	c = engine.SamplerConfig{
		Events: f.lists, ExcludeSelf: f.excludeSelf, Delay: f.delay.Duration, Timeout: f.timeout.Duration,
		Path: f.output, BuildIDs: !f.noBuildIDs, Names: !f.noNames, CommandLine: os.Args,
	}
	for i, field := range sampleFields {
		if f.fields[i] {
			c.Fields |= field.bits
		}
	}
	stacks := stackFlags{callGraph: f.callGraph, view: f.view}
	lbr := f.callGraph.text == "lbr"
	if f.stacks && !f.callGraph.set || lbr {
		stacks.callGraph = optional{"fp", true}
	}
	for _, step := range []func() error{
		func() (err error) { c.Targets, c.Command, err = f.target.parse(argv); return err },
		func() (err error) { c.Stacks, err = stacks.parse(); return err },
		func() (err error) { c.Synthesis, err = parseSynthesis(f.synth); return err },
		func() (err error) { c.RingBytes, err = ringBytes(&f.rings); return err },
		func() error { return f.parseRate(&c) },
		func() error { return f.apply(&c, lbr) },
	} {
		if err := step(); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (f *recordFlags) run(argv []string) error {
	c, err := f.config(argv)
	if err != nil {
		return err
	}
	s := supervisor{tell: func(text string) { go say(text) }, reached: sentByTerminal}
	if c.Warn = say; !f.quiet {
		c.Note, s.outlivesRun = say, "the recording has ended; waiting for the command"
	}
	if !f.quiet && len(argv) == 0 {
		c.Attached = func(a engine.Attachment) {
			whom := countOf(uint64(a.Threads), "thread")
			if a.Wide {
				whom = "the system"
			}
			say(fmt.Sprintf("attached to %s; Ctrl-C ends the recording", whom))
		}
	}
	if !f.quiet {
		c.Files.Switched = saySwitched
	}
	if c.Path == "-" || c.Path == "/dev/stdout" {
		if c.Files.Stdout, err = takeStdout(); err != nil {
			return err
		}
		c.Path = "-"
	}
	sampler, err := engine.NewSampler(c)
	if err != nil || f.dryRun {
		return err
	}
	if c.Files.OnTrigger || c.Details.AUX.Snapshots {
		s.trigger = sampler.Trigger
	}
	s.run, s.finish = sampler, func() bool { return f.conclude(sampler.Result(), sampler.Err()) }
	return s.supervise()
}

// conclude says what the file holds, and reports whether the recording has failed.
func (f *recordFlags) conclude(r engine.Sampled, err error) (failure bool) {
	text := fmt.Sprintf("%s kept, %d filtered, %d lost; wrote %.3f MB to %s", countOf(r.Kept, "sample"), r.Filtered, r.Lost, float64(r.Bytes)/1e6, r.Path)
	details, traceLost := f.describeDetails(r)
	if text += details; r.Lost > 0 && err == nil && r.Crowded {
		text += "; the rings were full: give a greater -m or sample less often"
	}
	if r.Gaps {
		text += "; more samples may be missing"
	}
	if r.LostMappings {
		text += "; changes to threads and memory mappings were lost, so some samples have no names"
	}
	incomplete := r.Lost > 0 || r.Gaps || r.LostMappings || traceLost
	if r.Path != "" && (incomplete || !f.quiet) {
		say(text)
	}
	if err != nil {
		sayError(err)
	}
	return err != nil || f.strict && incomplete
}

func parseSynthesis(list string) (s perfevent.Synthesis, err error) {
	for item := range strings.SplitSeq(list, ",") {
		switch item {
		case "no":
		case "task":
			s.Tasks = true
		case "mmap":
			s.Tasks, s.Mappings = true, true
		case "cgroup":
			s.Cgroups = true
		case "all":
			s = perfevent.Synthesis{Tasks: true, Mappings: true, Cgroups: true}
		default:
			return s, fmt.Errorf("--synth %q: want no, all, task, mmap or cgroup", item)
		}
	}
	return s, nil
}

func (f *recordFlags) parseRate(c *engine.SamplerConfig) (err error) {
	switch most := perfevent.MaxFrequency(); {
	case f.frequency.set && f.count.set:
		return errors.New("-F and -c both say how often to sample: give one")
	case f.frequency.text == "max":
		c.Frequency = most
	case f.frequency.set:
		if c.Frequency, err = strconv.ParseUint(f.frequency.text, 10, 64); err != nil || c.Frequency == 0 || c.Frequency > most {
			return fmt.Errorf("-F %q: want max, or 1 to %d, which is kernel.perf_event_max_sample_rate", f.frequency.text, most)
		}
	case f.count.set:
		if c.Period, err = strconv.ParseUint(f.count.text, 10, 63); err != nil || c.Period == 0 {
			return fmt.Errorf("-c %q: want a positive number", f.count.text)
		}
	}
	return nil
}
