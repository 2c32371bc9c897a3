package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/output/report"
)

type scriptFlags struct {
	recordingFlags
	options    report.ScriptOptions
	fields     []string
	hideStacks bool
}

// shownRecords are the flags that add records other than samples.
var shownRecords = [...]struct {
	flag, what string
	kinds      []uint32
}{
	{"show-task-events", "forks, new names and exits", []uint32{unix.PERF_RECORD_COMM, unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT}},
	{"show-mmap-events", "memory mappings", []uint32{unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2}},
	{"show-switch-events", "context switches", []uint32{unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE}},
	{"show-namespace-events", "namespaces", []uint32{unix.PERF_RECORD_NAMESPACES}},
	{"show-cgroup-events", "cgroups", []uint32{unix.PERF_RECORD_CGROUP}},
	{"show-lost-events", "losses", []uint32{unix.PERF_RECORD_LOST}},
	{"show-round-events", "the ends of passes over the rings", []uint32{perfdata.RecordFinishedRound}},
}

func scriptCommand() *cobra.Command {
	var f scriptFlags
	c := &cobra.Command{
		Use:   "script [flags]",
		Short: "List the samples of a perf.data, one by one",
		Example: `  sysreel script
  sysreel script -i old.data -e sched:sched_switch --comms nginx
  sysreel script -F +pid,+srcline --time 10%/1
  sysreel script -G --ns | less`,
		Args: func(c *cobra.Command, args []string) error { return noOperands(c.Name(), args) },
		RunE: func(c *cobra.Command, _ []string) error { return f.run(c.Flags()) },
	}
	set := c.Flags()
	f.define(set)
	set.StringArrayVarP(&f.fields, "fields", "F", nil, "show these `FIELDS`, or change the default with + and -: "+report.FieldNames)
	set.BoolVarP(&f.hideStacks, "hide-call-graph", "G", false, "leave out stacks")
	set.BoolVar(&f.options.Nanoseconds, "ns", false, "show times to the nanosecond")
	set.BoolVar(&f.options.SinceFirst, "reltime", false, "show the time since the first sample")
	set.BoolVar(&f.options.SincePrevious, "deltatime", false, "show the time since the sample before")
	for _, r := range shownRecords {
		set.Bool(r.flag, false, "show the records of "+r.what+" too")
	}
	// In perf script, -d is something else.
	set.StringSliceVar(&f.selection.Objects, "dsos", nil, dsosUsage)
	return c
}

func (f *scriptFlags) run(set *pflag.FlagSet) error {
	o := &f.options
	for _, list := range f.fields {
		err := o.Fields.Set(list)
		if name, ok := errors.AsType[report.UnknownFieldError](err); ok && insteadOf(perfScriptFields, string(name)) != "" {
			return lacks(string(name), "a field", "script", insteadOf(perfScriptFields, string(name)))
		} else if err != nil {
			return err
		}
	}
	if o.SinceFirst && o.SincePrevious {
		return errors.New("--reltime and --deltatime exclude one another")
	}
	for _, r := range shownRecords {
		if on, _ := set.GetBool(r.flag); on { // The flag exists.
			o.Records = append(o.Records, r.kinds...)
		}
	}
	if err := f.spareInputs(""); err != nil {
		return err
	}
	f.sources.Lines = o.Fields.NeedLines()
	f.sources.NoInlines = f.sources.NoInlines || f.hideStacks && !f.sources.Lines
	return f.read(func(file *samples.File) error {
		if o.Selection, o.MaxFrames, o.FullPaths = f.selection, f.maxStack, f.fullPaths; f.hideStacks {
			o.MaxFrames = 0
		}
		return f.write("", file, func(w io.Writer) error { return report.WriteScript(w, file, *o) })
	})
}
