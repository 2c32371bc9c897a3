package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"sysreel/internal/capture"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
	"sysreel/internal/plan"
	"sysreel/internal/target"
)

const (
	defaultStringLimit = 128
	straceStringLimit  = 32
	pathMax            = 4096
)

// traceFlags is the command line of trace, as typed.
type traceFlags struct {
	events, pids, tids   []string
	noInherit            bool
	user                 string
	output               string
	format, color, clock string
	stringLimit          int
	env                  bool
	rings, backlog       size
	strict               bool

	changed func(flag string) bool
}

func traceCommand() *cobra.Command {
	f := traceFlags{
		rings:   size{bare: uint64(os.Getpagesize())},
		backlog: size{bare: 1, bytes: 1 << 30, text: "1G"},
	}
	cmd := &cobra.Command{
		Use:   "trace [flags] [--] [command [argument...]]",
		Short: "Show the syscalls of a command or of running processes",
		Example: `  sudo sysreel trace -- ls /
  sudo sysreel trace -p 1234 -e '*sleep'
  sudo sysreel trace -e openat,read --format=json -o out.jsonl -- make`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv)+len(f.pids)+len(f.tids) == 0 {
				cmd.PrintErrln(cmd.UsageString())
				return errors.New("nothing to trace: give a command, -p or -t")
			}
			t, err := f.tracer(argv)
			if err != nil {
				return err
			}
			return t.run()
		},
	}
	fs := cmd.Flags()
	fs.SetInterspersed(false)
	fs.SortFlags = false
	f.changed = fs.Changed

	fs.StringArrayVarP(&f.pids, "pid", "p", nil, "trace these running processes, a `LIST` such as 12,34")
	fs.StringArrayVarP(&f.tids, "tid", "t", nil, "trace this `LIST` of running threads")
	fs.BoolVar(&f.noInherit, "no-inherit", false, "leave out the targets' child processes")
	fs.StringVar(&f.user, "user", "", "run the command as the user `NAME`")
	fs.StringArrayVarP(&f.events, "event", "e", nil, "select a `LIST` of syscalls, globs and groups such as %file; a leading ! negates it")

	fs.StringVarP(&f.output, "output", "o", "", "write to `FILE`, not stderr")
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text, json or strace")
	fs.StringVar(&f.color, "color", "auto", "`WHEN` to colour text: auto, always or never")
	fs.Lookup("color").NoOptDefVal = "always"
	fs.StringVar(&f.clock, "clock", "relative", "the `CLOCK` of each line: relative, wall, unix or delta")
	fs.IntVar(&f.stringLimit, "string-limit", defaultStringLimit, "show `N` bytes of each buffer, up to 65536; 32 in the strace format")
	fs.BoolVar(&f.env, "env", false, "show the environment that execve is given")

	fs.VarP(&f.rings, "mmap-pages", "m", "size of all rings together, in pages or with B, K, M or G (default 32M; 64M past 8 CPUs)")
	fs.Var(&f.backlog, "backlog", "how much may wait for a slow reader; 0 for none")
	fs.BoolVar(&f.strict, "strict", false, "exit with 125 if events were lost or may be missing")
	return cmd
}

// tracer checks every value, so that nothing starts if one is bad.
func (f *traceFlags) tracer(argv []string) (*tracer, error) {
	t := &tracer{output: f.output, backlog: int64(f.backlog.bytes), strict: f.strict}
	var err error
	if t.capture, err = f.captureOptions(); err != nil {
		return nil, err
	}
	if t.decode, err = f.decodeOptions(); err != nil {
		return nil, err
	}
	if t.selection, err = decode.Select(f.events); err != nil {
		return nil, err
	}
	hideTask := f.noInherit && len(t.capture.Processes) == 0 && len(t.capture.Threads) == 1
	if t.newSink, err = f.sinkMaker(hideTask); err != nil {
		return nil, err
	}
	if t.command, err = f.command(argv); err != nil {
		return nil, err
	}
	return t, nil
}

func (f *traceFlags) captureOptions() (o capture.Options, err error) {
	o = capture.Options{Targets: capture.Targets{Inherit: !f.noInherit}, Notices: true, RingBytes: f.rings.bytes, LargeRecords: f.env || f.stringLimit > pathMax}
	if f.changed("mmap-pages") && (o.RingBytes == 0 || o.RingBytes > capture.MaxRingBytes) {
		return o, fmt.Errorf("-m %s: the rings take from one page to 2G", f.rings.text)
	}
	if o.Processes, err = target.ParseIDs(f.pids, "process"); err != nil {
		return o, fmt.Errorf("-p: %w", err)
	}
	if o.Threads, err = target.ParseIDs(f.tids, "thread"); err != nil {
		return o, fmt.Errorf("-t: %w", err)
	}
	return o, nil
}

func (f *traceFlags) decodeOptions() (decode.Options, error) {
	o := decode.Options{StringLimit: f.stringLimit, Env: f.env, Strace: f.format == "strace"}
	if o.Strace && !f.changed("string-limit") {
		o.StringLimit = straceStringLimit
	}
	if o.StringLimit < 0 || o.StringLimit > plan.MaxCopy {
		return o, fmt.Errorf("--string-limit %d: want 0 to %d", o.StringLimit, plan.MaxCopy)
	}
	return o, nil
}

func (f *traceFlags) command(argv []string) (*target.Command, error) {
	if len(argv) == 0 {
		if f.changed("user") {
			return nil, errors.New("--user says whom to run a command as, and there is no command")
		}
		return nil, nil
	}
	var user *target.User
	if f.changed("user") {
		var err error
		if user, err = target.LookupUser(f.user); err != nil {
			return nil, fmt.Errorf("--user: %w", err)
		}
	}
	return target.NewCommand(argv, user)
}

type sinkMaker func(destination, *decode.Decoder) event.Sink

func (f *traceFlags) sinkMaker(hideTask bool) (sinkMaker, error) {
	clock, err := output.ParseClock(f.clock)
	if err != nil {
		return nil, fmt.Errorf("--clock: %w", err)
	}
	if f.color != "auto" && f.color != "always" && f.color != "never" {
		return nil, fmt.Errorf("--color %q: want auto, always or never", f.color)
	}
	switch f.format {
	case "text":
		return func(to destination, d *decode.Decoder) event.Sink {
			color := f.color == "always" ||
				f.color == "auto" && to.isTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			return text.New(writerFor(to), d, text.Options{Color: color, Clock: clock, HideTask: hideTask})
		}, nil
	case "json":
		return func(to destination, d *decode.Decoder) event.Sink { return jsonl.New(writerFor(to), d) }, nil
	case "strace":
		return func(to destination, d *decode.Decoder) event.Sink {
			return strace.New(writerFor(to), d, strace.Options{Timestamps: f.changed("clock"), Clock: clock, Bracketed: to.isStderr()})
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
