package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/target"
	"sysreel/internal/output"
	"sysreel/internal/output/report"
	"sysreel/internal/symbol"
)

// recordingFlags are those that report and script share.
type recordingFlags struct {
	input     string
	sources   symbol.Sources
	selection samples.Selection
	maxStack  int
	cpus      string

	header, headerOnly, fullPaths, quiet bool
	view                                 frameView
}

const dsosUsage = "only the samples in the programs and libraries with these `NAMES`"

func (f *recordingFlags) define(set *pflag.FlagSet) {
	set.SortFlags = false
	set.StringVarP(&f.input, "input", "i", "", "read this `FILE`, or - for stdin (default perf.data)")
	set.StringSliceVarP(&f.selection.Events, "event", "e", nil, "only the samples of these `EVENTS`")
	set.StringSliceVarP(&f.selection.Comms, "comms", "c", nil, "only the threads with these `NAMES`")
	set.IntSliceVar(&f.selection.PIDs, "pid", nil, "only the processes with these `IDS`")
	set.IntSliceVar(&f.selection.TIDs, "tid", nil, "only the threads with these `IDS`")
	set.StringVarP(&f.cpus, "cpu", "C", "", "only the samples on these `CPUS`, such as 0,2-3")
	set.StringVar(&f.selection.Times, "time", "", "only the samples in a `SPAN`: START,STOP in seconds, or such as 10%/2 or 0%-10%")
	set.StringSliceVarP(&f.selection.Symbols, "symbols", "S", nil, "only the samples in these `FUNCTIONS`")
	set.StringVar(&f.selection.SwitchOn, "switch-on", "", "only the samples after one of this `EVENT`")
	set.StringVar(&f.selection.SwitchOff, "switch-off", "", "no samples after one of this `EVENT`, until the next --switch-on")
	set.BoolVar(&f.selection.ShowSwitches, "show-on-off-events", false, "keep the samples that switch on and off")
	set.BoolVar(&f.header, "header", false, "first describe the machine, the command and the events")
	set.BoolVar(&f.headerOnly, "header-only", false, "describe those, and stop")
	set.BoolVar(&f.fullPaths, "full-source-path", false, "show source files with their directories")
	set.IntVar(&f.maxStack, "max-stack", samples.MaxFrames, "keep the innermost `N` frames of a stack")
	f.view.register(set)
	set.StringVar(&f.sources.Root, "symfs", "", "look for programs and libraries under this `DIRECTORY`")
	set.StringVar(&f.sources.Kallsyms, "kallsyms", "", "name kernel addresses from this `COPY` of /proc/kallsyms")
	set.BoolVar(&f.sources.NoInlines, "no-inline", false, "give inlined functions no frames")
	set.BoolP("force", "f", false, "accepted for perf's sake")
	set.Lookup("force").Hidden = true
	once(set, "input")
}

func (f *recordingFlags) path() string { return cmp.Or(f.input, "perf.data") }

// spareInputs refuses an output that would replace what is read. "" is stdout.
func (f *recordingFlags) spareInputs(output string) error {
	recording := f.path()
	if recording == "-" {
		recording = "/proc/self/fd/0"
	}
	output = cmp.Or(output, "-")
	for input, what := range map[string]string{recording: "the recording itself", f.sources.Kallsyms: "the file of --kallsyms"} {
		if info, err := os.Stat(input); err == nil {
			if err := outfile.Spare(output, info, errors.New(what)); err != nil {
				return fmt.Errorf("-o %s: %w", output, err)
			}
		}
	}
	return nil
}

// read runs use on the recording, and then tells what its reader must know.
func (f *recordingFlags) read(use func(*samples.File) error) error {
	if f.maxStack < 1 {
		return errors.New("--max-stack must be at least 1")
	}
	if f.cpus != "" {
		var err error
		if f.selection.CPUs, err = target.ParseCPUs([]string{f.cpus}); err != nil {
			return fmt.Errorf("-C: %w", err)
		}
	}
	for _, path := range []string{f.sources.Root, f.sources.Kallsyms} {
		if _, err := os.Stat(path); path != "" && err != nil {
			return err
		}
	}
	f.sources.Debuginfod = debuginfod.FromEnvironment(func(text string) { say(output.Names.Escape(text)) })
	file, err := samples.Open(f.path(), f.sources)
	if errors.Is(err, fs.ErrNotExist) && f.input == "" {
		return errors.New("there is no perf.data here: make one with sysreel record, or name a file with -i")
	} else if err != nil && strings.HasSuffix(f.input, ".reel") {
		return fmt.Errorf("%w; a reel is for sysreel trace -i", escaped(err))
	} else if err != nil {
		return escaped(err)
	}
	defer file.Close()
	file.Symbols.View = event.FrameView(f.view)
	// A reader that has seen enough, such as head, is no error.
	if err = use(file); errors.Is(err, unix.EPIPE) {
		return nil
	}
	for _, warning := range file.Warnings() {
		if !f.quiet {
			say(output.Names.Escape(warning))
		}
	}
	return escaped(err)
}

// write writes the header, the body or both to path, as the flags ask.
func (f *recordingFlags) write(path string, file *samples.File, body func(io.Writer) error) error {
	return writeTo(path, func(w io.Writer) error {
		if f.header || f.headerOnly {
			if err := report.WriteHeader(w, file); err != nil || f.headerOnly {
				return err
			}
		}
		return body(w)
	})
}

// escaped is for errors that may quote a recording.
func escaped(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(output.Names.Escape(word(err)))
}

// writeTo opens path, or stdout for "", only to write it.
func writeTo(path string, write func(io.Writer) error) error {
	to, err := outfile.Open(cmp.Or(path, "-"))
	if err != nil {
		return err
	}
	err = write(to)
	return cmp.Or(err, to.Close())
}

func noOperands(name string, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; to read that file, use sysreel %s -i %[1]q", args[0], name)
	}
	return nil
}
