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

	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// recordFlags is the command line of record, as typed.
type recordFlags struct {
	target           targetFlags
	lists            []eventList
	frequency, count optional
	stacks           bool
	callGraph        optional
	fields           []bool // for each of sampleFields
	output, synth    string
	rings            size
	delay, timeout   span

	excludeSelf, noBuildIDs, quiet, strict bool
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
			r, err := f.sampler(argv)
			if err != nil {
				return err
			}
			return r.run()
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

	fs.VarP(action(f.addEvents), "event", "e", "sample a `LIST` of counters, tracepoints, probes and pmu/terms/ (default cycles, or else cpu-clock)")
	fs.Var(action(f.addFilter), "filter", "keep those samples of the -e before it for which `EXPR` holds")
	fs.VarP(&f.frequency, "freq", "F", "take `N` samples a second, or max (default 4000 for clocks and hardware)")
	fs.VarP(&f.count, "count", "c", "take a sample every `N` events (default 1 for all others)")
	fs.BoolVarP(&f.stacks, "stacks", "g", false, "the same as --call-graph=fp")
	fs.Var(&f.callGraph, "call-graph", "sample stacks by `METHOD`: fp[,FRAMES] for frame pointers, or dwarf[,BYTES] for any binary")
	f.fields = make([]bool, len(sampleFields))
	for i, field := range sampleFields {
		fs.BoolVarP(&f.fields[i], field.name, field.short, false, field.usage)
	}

	f.rings, f.delay = size{bare: uint64(os.Getpagesize())}, span{bare: time.Millisecond}
	fs.VarP(&f.delay, "delay", "D", "start after this time, in milliseconds or with a unit")
	fs.Var(&f.timeout, "timeout", "stop after this time, such as 10s")
	fs.StringVarP(&f.output, "output", "o", "perf.data", "write to `FILE`; an old one becomes FILE.old")
	fs.VarP(&f.rings, "mmap-pages", "m", "size of all rings together, in pages or with B, K, M or G (default 16M; 64M for dwarf)")
	fs.StringVar(&f.synth, "synth", "all", "what to describe of all that is there already, a `LIST` of task, mmap and cgroup, or all or no")
	fs.BoolVarP(&f.noBuildIDs, "no-buildid", "B", false, "write no build ids")
	fs.BoolVarP(&f.quiet, "quiet", "q", false, "say nothing unless samples are missing")
	fs.BoolVar(&f.strict, "strict", false, "exit with 125 if samples were lost or may be missing")

	fs.BoolP("timestamp", "T", false, "sample the time, as is always done")
	fs.BoolP("no-buildid-cache", "N", false, "copy no files to ~/.debug, as is never done")
	fs.Bool("sample-identifier", false, "")
	fs.Lookup("sample-identifier").Hidden = true
}

func (f *recordFlags) addEvents(list string) error {
	f.lists = append(f.lists, eventList{text: list})
	return nil
}

func (f *recordFlags) addFilter(text string) error {
	if len(f.lists) == 0 {
		f.lists = []eventList{{text: defaultEvent}}
	}
	last := &f.lists[len(f.lists)-1]
	last.filters = append(last.filters, text)
	return nil
}

// sampler checks every value, so that nothing starts if one is bad.
func (f *recordFlags) sampler(argv []string) (*sampler, error) {
	r := &sampler{output: f.output, delay: f.delay.Duration, timeout: f.timeout.Duration, quiet: f.quiet, strict: f.strict}
	r.about.Command, r.about.BuildIDs = os.Args, !f.noBuildIDs
	var stacks perfevent.Stacks
	for _, step := range []func() error{
		func() error { return f.chooseTargets(r, argv) },
		func() (err error) { stacks, err = f.parseStacks(); return err },
		func() (err error) { r.synthesis, err = parseSynthesis(f.synth); return err },
		func() error { return f.setOptions(r) },
		func() error { return f.chooseEvents(r, stacks) },
		func() (err error) { r.command, err = f.target.command(argv); return err },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (f *recordFlags) chooseTargets(r *sampler, argv []string) (err error) {
	if len(f.target.names) > 0 {
		return errors.New(`--name is for trace; here use -p "$(pgrep -d, NAME)"`)
	}
	if r.targets, err = f.target.targets(argv); err != nil {
		return err
	}
	t := &r.targets
	if r.cgroups = f.target.cgroupDirs; t.Named() && len(r.cgroups) > 0 {
		return errors.New("a perf event watches either a task or a cgroup: with -p or -t, use --filter 'cgroup == PATH'")
	}
	for i, id := range t.Processes {
		if t.Processes[i] = target.ProcessOf(id); t.Processes[i] == 0 {
			return fmt.Errorf("-p: no process %d", id)
		}
	}
	for _, id := range t.Threads {
		if target.ProcessOf(id) == 0 {
			return fmt.Errorf("-t: no thread %d", id)
		}
	}
	if f.excludeSelf {
		t.Excluded = append(t.Excluded, os.Getpid())
	}
	return nil
}

func (f *recordFlags) parseStacks() (perfevent.Stacks, error) {
	method := f.callGraph
	if f.stacks && !method.set {
		method = optional{"fp", true}
	}
	// A file holds each copy whole, so the default is smaller than for a trace.
	if method.text == "dwarf" {
		method.text += ",8192"
	}
	s, frames, err := (&stackFlags{callGraph: method}).parse()
	return sampleStacks(s, frames), err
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

func (f *recordFlags) setOptions(r *sampler) (err error) {
	o := &r.options
	o.CPUs, o.Inherit, o.Held = r.targets.CPUs, r.targets.Inherit, r.delay > 0
	if o.RingBytes = f.rings.bytes; f.rings.text != "" && (o.RingBytes == 0 || o.RingBytes > capture.MaxRingBytes) {
		return fmt.Errorf("-m %s: the rings take from one page to 2G", f.rings.text)
	}
	if !isFile(f.output) && f.output != os.DevNull {
		return fmt.Errorf("-o %q: perf.data needs a regular file; its variant for pipes is not written", f.output)
	}
	for i, field := range sampleFields {
		if f.fields[i] {
			o.Fields |= field.bits
		}
	}
	if r.targets.Wide || len(o.CPUs) > 0 {
		o.Fields |= unix.PERF_SAMPLE_CPU
	}

	switch most := perfevent.MaxFrequency(); {
	case f.frequency.set && f.count.set:
		return errors.New("-F and -c both say how often to sample: give one")
	case f.frequency.text == "max":
		o.Frequency = most
	case f.frequency.set:
		if o.Frequency, err = strconv.ParseUint(f.frequency.text, 10, 64); err != nil || o.Frequency == 0 || o.Frequency > most {
			return fmt.Errorf("-F %q: want max, or 1 to %d, which is kernel.perf_event_max_sample_rate", f.frequency.text, most)
		}
	case f.count.set:
		if o.Period, err = strconv.ParseUint(f.count.text, 10, 63); err != nil || o.Period == 0 {
			return fmt.Errorf("-c %q: want a positive number", f.count.text)
		}
	}
	return nil
}
