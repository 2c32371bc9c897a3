package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/engine"
)

const defaultReel = "trace.reel"

func traceRecordCommand() *cobra.Command {
	f := traceFlags{recording: true}
	cmd := &cobra.Command{
		Use:   "record [flags] [--] [command [argument...]]",
		Short: "Write a trace to a file, for trace -i to show later or elsewhere",
		Example: `  sudo sysreel trace record -o build.reel -- make
  sudo sysreel trace record -o web.reel -k -e %network --name nginx --timeout 1m
  sudo sysreel trace record -o incident.reel --keep 64M --trigger EIO,fsync:500ms,fatal -p 1234
  sysreel trace -i incident.reel`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if err := f.checkRecording(argv); err != nil {
				return err
			}
			c, err := f.config(argv)
			if err != nil {
				return err
			}
			c.Reel = &engine.Reel{Runtimes: f.summary.options.Runtimes, Triggers: splitLists(f.flight.triggers)}
			if f.flight.keep.text != "" {
				c.Reel.Keep = new(int64(f.flight.keep.bytes))
			}
			return runTrace(c, f.strict)
		},
	}
	fs := cmd.Flags()
	f.register(fs)
	fs.BoolFuncP("frame-pointers", "g", "the same as --call-graph=fp", func(string) error { return fs.Set("call-graph", "fp") })
	for _, name := range append(showingFlags(), "output-append-mode") {
		fs.Lookup(name).Hidden = true
	}
	for name, usage := range map[string]string{
		"output":       "write to `FILE`, or - for stdout (default " + defaultReel + ")",
		"string-limit": "keep `N` bytes of each buffer, up to 65536",
		"env":          "keep the environment that execve is given",
		"sched":        "keep the CPU time of each thread in place of cgroups, and what --digest=time needs even under a filter",
		"keep":         "hold only the newest `SIZE` of events, in memory, and write them on SIGUSR1 or at the end",
		"trigger":      "with --keep, end at the first of a `LIST` such as EIO,openat:ENOENT,fsync:500ms,SIGSEGV,fatal",
	} {
		fs.Lookup(name).Usage, fs.Lookup(name).Hidden = usage, false
	}
	return cmd
}

// showingFlags returns the flags that say how a trace is shown, which trace record refuses.
func showingFlags() []string {
	var f traceFlags
	var fs pflag.FlagSet
	f.summary.register(&fs)
	f.format.register(&fs)
	names := []string{"input", "signal"}
	fs.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"output", "string-limit", "env", "sched", "output-append-mode"}, flag.Name) {
			names = append(names, flag.Name)
		}
	})
	return names
}

func (f *traceFlags) checkRecording(argv []string) error {
	if !f.set.Changed("output") {
		f.format.output = defaultReel
	}
	for _, name := range showingFlags() {
		if f.set.Changed(name) {
			return fmt.Errorf("--%s is for showing a trace: give it to sysreel trace -i %s", name, f.format.output)
		}
	}
	if len(argv) == 0 && !f.target.any() {
		return errors.New("nothing to record: give a command or -p PID, or -a for the whole system")
	}
	return nil
}

// flightFlags ask trace record for a flight recorder.
type flightFlags struct {
	keep     size
	triggers []string
}

// register leaves the flags hidden; trace record describes them.
func (f *flightFlags) register(fs *pflag.FlagSet) {
	f.keep.bare = 1
	fs.Var(&f.keep, "keep", "")
	fs.StringArrayVar(&f.triggers, "trigger", nil, "")
	fs.Lookup("keep").Hidden, fs.Lookup("trigger").Hidden = true, true
}

func (f *flightFlags) any() bool { return f.keep.text != "" || len(f.triggers) > 0 }
