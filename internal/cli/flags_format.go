package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
	"sysreel/internal/perfconfig"
	"sysreel/internal/plan"
)

const (
	defaultStringLimit = 128
	straceStringLimit  = 32
)

var colorChoices = []string{"auto", "always", "never"}

// formatFlags say where a trace goes and how it looks.
type formatFlags struct {
	output, format, color               string
	clock                               optional
	stringLimit                         int
	env, comm                           bool
	absolute, showCPU                   bool
	kernelFormats, bitmaskList, verbose bool

	changed func(flag string) bool
}

func (f *formatFlags) register(fs *pflag.FlagSet) {
	f.changed = fs.Changed
	fs.StringVarP(&f.output, "output", "o", "", "write to `FILE`, or - for stdout, instead of stderr")
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text, json or strace")
	fs.StringVar(&f.color, "color", "auto", "`WHEN` to colour text: auto, always or never")
	fs.Lookup("color").NoOptDefVal = "always"
	fs.Var(&f.clock, "clock", "the `CLOCK` of each line: relative (default), wall, unix or delta")
	fs.BoolVarP(&f.absolute, "time", "T", false, "show milliseconds of the monotonic clock")
	fs.BoolVar(&f.showCPU, "show-cpu", false, "show the CPU of each line")
	fs.BoolVar(&f.comm, "comm", true, "show each thread's name beside its id")
	fs.IntVar(&f.stringLimit, "string-limit", defaultStringLimit, "show `N` bytes of each buffer, up to 65536; 32 in the strace format")
	fs.BoolVar(&f.env, "env", false, "show the environment that execve is given")
	fs.BoolVar(&f.kernelFormats, "libtraceevent_print", false, "print tracepoints as the kernel does")
	fs.BoolVar(&f.bitmaskList, "bitmask-list", false, "show a tracepoint's CPU masks as lists")
}

func (f *formatFlags) decodeOptions() (decode.Options, error) {
	o := decode.Options{StringLimit: f.stringLimit, Env: f.env, Strace: f.format == "strace"}
	if o.Strace && !f.changed("string-limit") {
		o.StringLimit = straceStringLimit
	}
	if o.StringLimit < 0 || o.StringLimit > plan.MaxCopy {
		return o, fmt.Errorf("--string-limit %d: want 0 to %d", o.StringLimit, plan.MaxCopy)
	}
	return o, nil
}

// A sinkMaker makes the format's sink once the destination is open. symbols names
// the kernel's addresses.
type sinkMaker func(to destination, d *decode.Decoder, symbols func(uint64) (string, uint64, bool)) event.Sink

func (f *formatFlags) sinkMaker(config *perfconfig.Config, t *tracer) (sinkMaker, error) {
	clock, err := f.parseClock()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(colorChoices, f.color) {
		return nil, fmt.Errorf("--color %q: want auto, always or never", f.color)
	}
	if f.format != "text" && f.format != "json" && f.format != "strace" {
		return nil, fmt.Errorf("--format %q: want text, json or strace", f.format)
	}
	if !f.changed("libtraceevent_print") {
		f.kernelFormats = config.KernelFormats
	}
	return func(to destination, d *decode.Decoder, symbols func(uint64) (string, uint64, bool)) event.Sink {
		samples := output.Samples{
			Tracepoints:   d.Tracepoints(decode.TracepointOptions{KernelSymbol: symbols, BitmaskList: f.bitmaskList, Verbose: f.verbose}),
			KernelFormats: f.kernelFormats,
			Verbose:       f.verbose,
		}
		switch f.format {
		case "json":
			return jsonl.New(writerFor(to), d, jsonl.Options{ShowCPU: f.showCPU, Tracepoints: samples.Tracepoints})
		case "strace":
			return strace.New(writerFor(to), d, strace.Options{
				Timestamps: f.clock.set, Clock: clock, Bracketed: to.isStderr(), ShowCPU: f.showCPU, Samples: samples,
			})
		}
		targets := &t.capture.Targets
		return text.New(writerFor(to), d, text.Options{
			Color: f.colors(to), Clock: clock, Samples: samples,
			HideTask: !targets.Inherit && len(targets.Processes) == 0 && len(targets.Threads) == 1,
			HideComm: !f.comm, ShowCPU: f.showCPU, NoSyscalls: !t.sources.syscalls,
			Alignment: config.ArgsAlignment, Prefixes: config.ShowPrefix,
			HideTime: !config.ShowTimestamp, HideDuration: !config.ShowDuration,
			HideNames: !config.ShowArgNames, HideZeros: !config.ShowZeros,
		})
	}, nil
}

func (f *formatFlags) parseClock() (output.Clock, error) {
	switch {
	case f.clock.set:
		clock, err := output.ParseClock(f.clock.text)
		if err != nil {
			return 0, fmt.Errorf("--clock: %w", err)
		}
		return clock, nil
	case f.absolute:
		return output.Monotonic, nil
	}
	return output.Relative, nil
}

func (f *formatFlags) colors(to destination) bool {
	if f.color != "auto" {
		return f.color == "always"
	}
	return to.isTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// writerFor keeps our lines whole in a pipe that the command may write to.
func writerFor(to destination) io.Writer {
	if to.isShared() && to.isPipe() {
		return output.Shared(to)
	}
	return to
}
