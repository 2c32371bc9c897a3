// Bench measures sysreel beside the floor and other tracers, in one run, and
// prints Markdown tables with each target and its verdict.
//
//	go run ./bench
//	go run ./bench -figures overhead -workloads getppid,read -tools untraced,floor,sysreel
//
// Every tool traces only the workload that it starts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// bench is one run of the benchmark.
type bench struct {
	ctx       context.Context
	figures   []*figure
	workloads []*workload
	tools     []*tool
	repeats   int
	scale     float64
	sysreel   string // the binary to measure
	bin       string // has floor and load
	dir       string // for traces and other scratch files
	report    report
}

// figure is a group of results that are measured together. Each has a file,
// figure_NAME.go.
type figure struct {
	name    string
	measure func(*bench) error
}

var figures = []*figure{
	{"overhead", (*bench).overheadFigure},
	{"modes", (*bench).modesFigure},
	{"startup", (*bench).startupFigure},
	{"memory", (*bench).memoryFigure},
	{"decode", (*bench).decodeFigure},
	{"probes", (*bench).probesFigure},
	{"resolve", (*bench).resolveFigure},
	{"sampling", (*bench).samplingFigure},
	{"report", (*bench).reportFigure},
	{"reel", (*bench).reelFigure},
	{"servers", (*bench).serversFigure},
}

func (f *figure) String() string { return f.name }

func main() {
	// The mount namespace that the tools inherit belongs to this thread.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, unix.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	b := &bench{ctx: ctx}
	if err := b.parse(args); err != nil {
		return err
	}
	var err error
	if b.dir, err = os.MkdirTemp("", "sysreel-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)

	traces := slices.ContainsFunc(b.figures, func(f *figure) bool { return f.name != "decode" })
	if traces {
		if err := b.build(); err != nil {
			return err
		}
		if os.Geteuid() != 0 {
			return b.rerunAsRoot(args)
		}
		if err := b.prepareTools(); err != nil {
			return err
		}
	}
	for _, f := range b.figures {
		if err = f.measure(b); err != nil {
			break
		}
	}
	b.report.print(os.Stdout, b.conditions())
	return err
}

func (b *bench) parse(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	choose(flags, "figures", &b.figures, figures)
	choose(flags, "workloads", &b.workloads, workloads)
	choose(flags, "tools", &b.tools, tools)
	flags.IntVar(&b.repeats, "repeats", 5, "rounds of runs; the slow tools sit out every other round")
	flags.Float64Var(&b.scale, "scale", 1, "multiply all counts, for a quick look")
	flags.StringVar(&b.sysreel, "sysreel", "", "measure this `binary`, not a new build")
	flags.StringVar(&b.bin, "bin", "", "take the programs from this `directory`, not a new build")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case b.repeats < 1 || !(b.scale > 0):
		return errors.New("-repeats and -scale must be positive")
	}
	return nil
}

// choose defines a flag that picks some of all by name.
func choose[T fmt.Stringer](flags *flag.FlagSet, name string, chosen *[]T, all []T) {
	var names []string
	for _, item := range all {
		names = append(names, item.String())
	}
	*chosen = all
	flags.Func(name, "a `list` out of "+strings.Join(names, ",")+" (default all)", func(list string) error {
		*chosen = nil
		for name := range strings.SplitSeq(list, ",") {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("unknown name %q", name)
			}
			*chosen = append(*chosen, all[i])
		}
		return nil
	})
}

func (b *bench) build() error {
	if b.bin == "" {
		b.bin = b.dir
		args := []string{"build", "-o", b.bin, "sysreel/bench/floor", "sysreel/bench/load"}
		if b.sysreel == "" && b.uses(sysreel) {
			args = append(args, "sysreel/cmd/sysreel")
		}
		cmd := exec.CommandContext(b.ctx, "go", args...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	if b.sysreel == "" {
		b.sysreel = filepath.Join(b.bin, "sysreel")
	}
	return nil
}

// rerunAsRoot hands over what was built, since root may have no Go.
func (b *bench) rerunAsRoot(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("sudo", append([]string{self, "-bin", b.bin}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run as root: %w", err)
	}
	return nil
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func (b *bench) conditions() string {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad pointer
	return fmt.Sprintf("Linux %s, %s, %d CPUs; medians of %d rounds, at scale %g.",
		unix.ByteSliceToString(u.Release[:]), runtime.GOARCH, runtime.NumCPU(), b.repeats, b.scale)
}
