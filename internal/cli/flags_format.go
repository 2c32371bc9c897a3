package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/decode"
	"sysreel/internal/digest"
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
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: "+formatNames())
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

// A sinkMaker makes the format's sink once the destination is open.
type sinkMaker func(to destination, from *feed, digests digest.Request) event.Sink

func (f *formatFlags) sinkMaker(config *perfconfig.Config) (sinkMaker, error) {
	clock, err := f.parseClock()
	if err != nil {
		return nil, err
	}
	if !slices.Contains(colorChoices, f.color) {
		return nil, fmt.Errorf("--color %q: want auto, always or never", f.color)
	}
	at := slices.IndexFunc(traceFormats, func(t traceFormat) bool { return t.name == f.format })
	if at < 0 {
		return nil, fmt.Errorf("--format %q: want %s", f.format, formatNames())
	}
	if !f.changed("libtraceevent_print") {
		f.kernelFormats = config.KernelFormats
	}
	return func(to destination, from *feed, digests digest.Request) event.Sink {
		tracepoints := from.decoder.Tracepoints(decode.TracepointOptions{KernelSymbol: from.kernelSymbol, BitmaskList: f.bitmaskList, Verbose: f.verbose})
		return traceFormats[at].sink(&formatSetup{
			feed: from, flags: f, config: config, to: to, clock: clock, digests: digests,
			samples: output.Samples{Tracepoints: tracepoints, KernelFormats: f.kernelFormats, Verbose: f.verbose},
		})
	}, nil
}

// check refuses what the format cannot serve. tables says that a summary or a digest is asked for.
func (f *formatFlags) check(tables bool) error {
	switch f.format {
	case "html":
		return checkHTML(f, tables)
	case "perfetto":
		return checkPerfetto(f, tables)
	}
	return nil
}

// traceFormat is a value of --format.
type traceFormat struct {
	name string
	sink func(*formatSetup) event.Sink
}

var traceFormats = []traceFormat{
	{"text", textSink},
	{"json", jsonSink},
	{"strace", straceSink},
	{"html", htmlSink},
	{"perfetto", perfettoSink},
}

func formatNames() string {
	var names []string
	for _, t := range traceFormats {
		names = append(names, t.name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// formatSetup is all that a format may need to make its sink.
type formatSetup struct {
	*feed
	flags   *formatFlags
	config  *perfconfig.Config
	to      destination
	clock   output.Clock
	samples output.Samples
	digests digest.Request
}

func textSink(s *formatSetup) event.Sink {
	f, config := s.flags, s.config
	return text.New(writerFor(s.to), s.decoder, text.Options{
		Color: f.colors(s.to), Clock: s.clock, Samples: s.samples,
		HideTask: s.oneThread, HideComm: !f.comm, ShowCPU: f.showCPU, NoSyscalls: s.noSyscalls,
		Alignment: config.ArgsAlignment, Prefixes: config.ShowPrefix,
		HideTime: !config.ShowTimestamp, HideDuration: !config.ShowDuration,
		HideNames: !config.ShowArgNames, HideZeros: !config.ShowZeros,
	})
}

func jsonSink(s *formatSetup) event.Sink {
	return jsonl.New(writerFor(s.to), s.decoder, jsonl.Options{ShowCPU: s.flags.showCPU, Tracepoints: s.samples.Tracepoints})
}

func straceSink(s *formatSetup) event.Sink {
	return strace.New(writerFor(s.to), s.decoder, strace.Options{
		Timestamps: s.flags.clock.set, Clock: s.clock, Bracketed: s.to.isStderr(), ShowCPU: s.flags.showCPU, Samples: s.samples,
	})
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
