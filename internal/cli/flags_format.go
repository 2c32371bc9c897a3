package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

const (
	defaultStringLimit = 128
	straceStringLimit  = 32
)

// formatFlags say where a trace goes and how it looks.
type formatFlags struct {
	output, format                      string
	color                               colorFlag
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
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: "+formatNames())
	f.color.register(fs)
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

// A sinkMaker makes the format's sink once the destination is open.
type sinkMaker func(to destination, from *feed, digests digest.Request) event.Sink

// sinkMaker checks the format's flags. tables says that a summary or a digest is asked for.
func (f *formatFlags) sinkMaker(config *perfconfig.Config, tables bool) (sinkMaker, error) {
	clock, err := f.parseClock()
	if err != nil {
		return nil, err
	}
	if err := f.color.check(); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(traceFormats, func(t traceFormat) bool { return t.name == f.format })
	if at < 0 {
		return nil, fmt.Errorf("--format %q: want %s", f.format, formatNames())
	}
	format := traceFormats[at]
	if format.check != nil {
		if err := format.check(f, tables); err != nil {
			return nil, err
		}
	}
	if !f.changed("libtraceevent_print") {
		f.kernelFormats = config.KernelFormats
	}
	return func(to destination, from *feed, digests digest.Request) event.Sink {
		tracepoints := from.decoder.Tracepoints(decode.TracepointOptions{KernelSymbol: from.kernelSymbol, BitmaskList: f.bitmaskList, Verbose: f.verbose})
		return format.sink(&formatSetup{
			feed: from, flags: f, config: config, to: to, clock: clock, digests: digests,
			samples: output.Samples{Tracepoints: tracepoints, KernelFormats: f.kernelFormats, Verbose: f.verbose},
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
