package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
	"sysreel/internal/plan"
)

const (
	defaultStringLimit = 128
	straceStringLimit  = 32
)

// formatFlags say where a trace goes and how it looks.
type formatFlags struct {
	output, format, color string
	clock                 optional
	stringLimit           int
	env, comm             bool
	absolute, showCPU     bool

	changed func(flag string) bool
}

func (f *formatFlags) register(fs *pflag.FlagSet) {
	f.changed = fs.Changed
	fs.StringVarP(&f.output, "output", "o", "", "write to `FILE`, not stderr")
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text, json or strace")
	fs.StringVar(&f.color, "color", "auto", "`WHEN` to colour text: auto, always or never")
	fs.Lookup("color").NoOptDefVal = "always"
	fs.Var(&f.clock, "clock", "the `CLOCK` of each line: relative (default), wall, unix or delta")
	fs.BoolVarP(&f.absolute, "time", "T", false, "show milliseconds of the monotonic clock")
	fs.BoolVar(&f.showCPU, "show-cpu", false, "show the CPU of each line")
	fs.BoolVar(&f.comm, "comm", true, "show each thread's name beside its id")
	fs.IntVar(&f.stringLimit, "string-limit", defaultStringLimit, "show `N` bytes of each buffer, up to 65536; 32 in the strace format")
	fs.BoolVar(&f.env, "env", false, "show the environment that execve is given")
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

type sinkMaker func(destination, *decode.Decoder) event.Sink

// sinkMaker takes the look of text as far as other flags have decided it.
func (f *formatFlags) sinkMaker(look text.Options) (sinkMaker, error) {
	if f.clock.set {
		var err error
		if look.Clock, err = output.ParseClock(f.clock.text); err != nil {
			return nil, fmt.Errorf("--clock: %w", err)
		}
	}
	if f.color != "auto" && f.color != "always" && f.color != "never" {
		return nil, fmt.Errorf("--color %q: want auto, always or never", f.color)
	}
	switch f.format {
	case "text":
		return func(to destination, d *decode.Decoder) event.Sink {
			look.Color = f.color == "always" ||
				f.color == "auto" && to.isTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			return text.New(writerFor(to), d, look)
		}, nil
	case "json":
		return func(to destination, d *decode.Decoder) event.Sink { return jsonl.New(writerFor(to), d) }, nil
	case "strace":
		return func(to destination, d *decode.Decoder) event.Sink {
			return strace.New(writerFor(to), d, strace.Options{Timestamps: f.clock.set, Clock: look.Clock, Bracketed: to.isStderr()})
		}, nil
	}
	return nil, fmt.Errorf("--format %q: want text, json or strace", f.format)
}

// writerFor keeps our lines whole in a pipe that the command may write to.
func writerFor(to destination) io.Writer {
	if to.isStderr() && to.isPipe() {
		return output.Shared(to)
	}
	return to
}
