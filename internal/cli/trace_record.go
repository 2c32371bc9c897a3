package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/reel"
	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
)

const defaultReel = "trace.reel"

func traceRecordCommand() *cobra.Command {
	var f traceFlags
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
			t, err := f.tracer(argv)
			if err != nil {
				return err
			}
			if err := f.record(t); err != nil {
				return err
			}
			return t.run()
		},
	}
	fs := cmd.Flags()
	f.register(fs)
	fs.BoolFuncP("frame-pointers", "g", "the same as --call-graph=fp", func(string) error { return fs.Set("call-graph", "fp") })
	for _, name := range showingFlags() {
		fs.Lookup(name).Hidden = true
	}
	for name, usage := range map[string]string{
		"output":       "write to `FILE`, or - for stdout (default " + defaultReel + ")",
		"string-limit": "keep `N` bytes of each buffer, up to 65536",
		"env":          "keep the environment that execve is given",
		"sched":        "keep the CPU time of each thread, in place of cgroups",
		"keep":         "hold only the newest `SIZE` of events, in memory, and write them on SIGUSR1 or at the end",
		"trigger":      "with --keep, end at the first of a `LIST` such as EIO,openat:ENOENT,fsync:500ms,SIGSEGV,fatal",
	} {
		fs.Lookup(name).Usage, fs.Lookup(name).Hidden = usage, false
	}
	return cmd
}

// showingFlags returns those that say how a trace is shown, not what it holds.
func showingFlags() []string {
	var f traceFlags
	var fs pflag.FlagSet
	f.summary.register(&fs)
	f.format.register(&fs)
	names := []string{"input"}
	fs.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"output", "string-limit", "env", "sched"}, flag.Name) {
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
	to, standard := standardStreams[f.format.output]
	switch {
	case len(argv) == 0 && !f.target.any():
		return errors.New("nothing to record: give a command or -p PID, or -a for the whole system")
	case standard && to.isStderr() || leadsToTerminal(f.format.output):
		return errors.New("a recording is not text: give -o FILE, or redirect stdout")
	case standard && len(argv) > 0:
		return errors.New("-o -: the command's own output would be mixed into the recording; give -o FILE")
	}
	return nil
}

// record makes a reel take the place of t's format.
func (f *traceFlags) record(t *tracer) (err error) {
	if t.flight, err = f.flight.recorder(t); err != nil {
		return err
	}
	runtimes := f.set.Changed("sched") && f.summary.options.Runtimes
	if runtimes && t.flight != nil {
		return errors.New("--sched counts over a whole trace, of which --keep holds only the end")
	}
	// A replay may ask for any path, and for a summary by cgroup.
	t.decode.WorkingDirectory = true
	t.capture.Summary = &capture.Summary{By: event.ByCgroup}
	if runtimes {
		t.capture.Summary = &capture.Summary{By: event.ByThread, Runtime: true}
	}
	t.capture.Notices = t.capture.Notices || t.flight != nil && t.flight.watchesDeaths()

	t.newSink = func(to destination, from *feed, digests digest.Request) event.Sink {
		info := t.describe(from)
		info.Filtered = digests.Filtered
		machine := reel.Machine{Symbols: from.decoder.SymbolFinder(from.kernelSymbol), CgroupPath: freshCgroupNamer(from.cgroupPath)}
		if info.Runtimes, info.Cgroups = runtimes, !runtimes; runtimes {
			machine.Tallies = from.tallies
		}
		if t.flight != nil {
			return t.flight.sink(info, machine, to, from)
		}
		return &announcedWriter{reel.NewWriter(to, info, machine), to}
	}
	return nil
}

func (t *tracer) describe(from *feed) reel.Info {
	info := reel.Info{
		StringLimit: t.decode.StringLimit, Environment: t.decode.Env,
		Syscalls: !from.noSyscalls, OneThread: from.oneThread, Stacks: t.maxFrames > 0,
	}
	if names, allBut := t.sources.selection.Listed(); allBut {
		info.Except = names
	} else {
		info.Only = names
	}
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		info.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	var err error
	if info.Types, err = decode.ExportTypes(t.decode.Types, t.session.Header.Sources); err != nil {
		say(fmt.Sprintf("a replay will show some structs and constants by number: keep the kernel's types: %v", err))
	}
	return info
}

// freshCgroupNamer looks again for each cgroup that name does not know, as a
// recording must name it while it is there.
func freshCgroupNamer(name func(uint64) string) func(uint64) string {
	if name == nil {
		return nil
	}
	paths := map[uint64]string{}
	return func(id uint64) string {
		path, known := paths[id]
		if !known {
			if path = name(id); path == "" {
				name = target.CgroupNamer()
				path = name(id)
			}
			paths[id] = path
		}
		return path
	}
}

// announcedWriter says at the end what it has written.
type announcedWriter struct {
	*reel.Writer
	to destination
}

func (w *announcedWriter) End(t *event.Totals) error {
	err := w.Writer.End(t)
	if err == nil {
		announce(t.Events, w.to)
	}
	return err
}

func announce(events uint64, to destination) {
	noun := "events"
	if events == 1 {
		noun = "event"
	}
	say(fmt.Sprintf("wrote %d %s to %s", events, noun, to.name))
}
