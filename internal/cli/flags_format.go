package cli

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/engine"
	"sysreel/internal/output"
	"sysreel/internal/output/otlp"
	"sysreel/internal/output/text"
)

// formatFlags say where a trace goes and how it looks.
type formatFlags struct {
	output, format, weight     string
	color                      colorFlag
	clock, otlp                optional
	stringLimit                int
	env, comm                  bool
	absolute, showCPU, appends bool
	kernelFormats, bitmaskList bool

	changed func(flag string) bool
}

func (f *formatFlags) register(fs *pflag.FlagSet) {
	f.changed = fs.Changed
	fs.StringVarP(&f.output, "output", "o", "", "write to `FILE`, or - for stdout, instead of stderr")
	fs.BoolVarP(&f.appends, "output-append-mode", "A", false, "add to the file of -o, which otherwise becomes FILE.old")
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: "+engine.Formats())
	fs.Var(&f.otlp, "otlp", "send events, summaries and requests to the OpenTelemetry receiver at `URL`, such as http://localhost:4318")
	once(fs, "otlp")
	fs.StringVar(&f.weight, "weight", "count", "what a flame graph or another profile adds up, its `WEIGHT`: count or time")
	f.color.register(fs)
	fs.Var(&f.clock, "clock", "the `CLOCK` of each line: relative (default), wall, unix or delta")
	fs.BoolVarP(&f.absolute, "time", "T", false, "show milliseconds of the monotonic clock; in the strace format, each call's <duration>")
	fs.BoolVar(&f.showCPU, "show-cpu", false, "show the CPU of each line")
	fs.BoolVar(&f.comm, "comm", true, "show each thread's name beside its id")
	fs.IntVar(&f.stringLimit, "string-limit", engine.DefaultStringLimit, "show `N` bytes of each buffer, up to 65536; 32 in the strace format")
	fs.BoolVar(&f.env, "env", false, "show the environment that execve is given")
	fs.BoolVar(&f.kernelFormats, "libtraceevent_print", false, "print tracepoints as the kernel does")
	fs.BoolVar(&f.bitmaskList, "bitmask-list", false, "show a tracepoint's CPU masks as lists")
}

func (f *formatFlags) apply(c *engine.Config, defaults *perfconfig.Config) (err error) {
	if f.changed("string-limit") {
		c.StringLimit = &f.stringLimit
	}
	if f.changed("env") {
		c.Env = &f.env
	}
	if f.format == "" {
		return fmt.Errorf(`--format "": want %s`, engine.Formats())
	}
	if f.weight != "count" && f.weight != "time" {
		return fmt.Errorf("--weight %q: want count or time", f.weight)
	}
	if !f.changed("libtraceevent_print") {
		f.kernelFormats = defaults.KernelFormats
	}
	c.Output = engine.Output{
		Path: f.output, Append: f.appends, Format: f.format, WeighByTime: f.weight == "time", Timestamps: f.clock.set, Durations: f.absolute, ShowCPU: f.showCPU,
		KernelFormats: f.kernelFormats, BitmaskList: f.bitmaskList, Verbose: f.changed("verbose"),
		Text: text.Options{
			HideComm: !f.comm, Alignment: defaults.ArgsAlignment, Prefixes: defaults.ShowPrefix,
			HideTime: !defaults.ShowTimestamp, HideDuration: !defaults.ShowDuration,
			HideNames: !defaults.ShowArgNames, HideZeros: !defaults.ShowZeros,
		},
	}
	if f.otlp.set {
		c.Output.Details = c.Requests.Details
		if c.Output.OTLP, err = otlp.ParseSettings(f.otlp.text, os.Getenv); err != nil {
			return fmt.Errorf("--otlp: %w", err)
		}
	}
	if c.Output.Clock, err = f.parseClock(); err != nil {
		return err
	}
	c.Output.Color, err = f.color.parse()
	return err
}

func (f *formatFlags) parseClock() (output.Clock, error) {
	switch {
	case f.clock.set:
		clock, err := output.ParseClock(f.clock.text)
		if err != nil {
			return 0, fmt.Errorf("--clock: %w", err)
		}
		return clock, nil
	case f.absolute && f.format != "strace":
		return output.Monotonic, nil
	}
	return output.Relative, nil
}
