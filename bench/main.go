// Bench measures sysreel beside the floor and other tracers, in one run, and
// prints Markdown tables with each target and its verdict.
//
//	go run -pgo=auto ./bench
//	go run ./bench -figures headline
//	go run ./bench -figures calls -workloads read -tools untraced,floor,sysreel -sysreel ./sysreel
//
// Every tool traces only the workload that it starts.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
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
	rounds    int // of the figure that is being measured
	allRounds int // overrides each figure's own number, unless it is 0
	scale     float64
	sysreel   string // the binary to measure
	released  string // the binary to compare it with; before the build, perhaps a git revision
	bin       string // the directory of floor and load
	dir       string // for traces and other scratch files
	report    report
}

// figure is a group of results that are measured together.
type figure struct {
	name    string
	rounds  int
	measure func(*bench) error
}

// headline has the figures of the capture path, which -figures takes under that one name.
var headline = []*figure{
	{"calls", pinnedRounds, (*bench).callsFigure},
	{"bystander", pinnedRounds, (*bench).bystanderFigure},
	{"dd", 11, (*bench).ddFigure},
	{"cpu", 5, (*bench).cpuFigure},
	{"nginx", 7, (*bench).nginxFigure},
	{"hits", pinnedRounds, (*bench).hitsFigure},
	{"reel", 5, (*bench).reelFigure},
	{"startup", 21, (*bench).startupFigure},
	{"memory", 1, (*bench).memoryFigure},
}

var figures = slices.Concat(headline, []*figure{
	{"overhead", 3, (*bench).overheadFigure},
	{"modes", pinnedRounds, (*bench).modesFigure},
	{"requests", 7, (*bench).requestsFigure},
	{"redis", 5, (*bench).redisFigure},
	{"diff", 5, (*bench).diffFigure},
	{"time", 11, (*bench).timeFigure},
	{"decode", 5, (*bench).decodeFigure},
	{"probes", 3, (*bench).probesFigure},
	{"resolve", 3, (*bench).resolveFigure},
	{"sampling", 3, (*bench).samplingFigure},
	{"python", 9, (*bench).pythonFigure},
	{"goroutines", 5, (*bench).goroutinesFigure},
	{"merge", 3, (*bench).mergeFigure},
	{"report", 1, (*bench).reportFigure},
})

func (f *figure) String() string { return f.name }

func main() {
	// The tools inherit their mount namespace and CPU affinity from this thread.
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
		b.rounds = cmp.Or(b.allRounds, f.rounds)
		if err = f.measure(b); err != nil {
			break
		}
	}
	b.report.print(os.Stdout, b.conditions())
	return err
}

func (b *bench) parse(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	choose(flags, "figures", &b.figures, figures, map[string][]*figure{"headline": headline})
	choose(flags, "workloads", &b.workloads, workloads, nil)
	choose(flags, "tools", &b.tools, tools, nil)
	flags.IntVar(&b.allRounds, "rounds", 0, "run each tool `n` times; by default each figure has its own number")
	flags.Float64Var(&b.scale, "scale", 1, "multiply all counts, for a quick look")
	flags.StringVar(&b.sysreel, "sysreel", "", "measure this `binary`, not a new build")
	flags.StringVar(&b.released, "released", lastRelease, "compare with this git `revision` or binary")
	flags.StringVar(&b.bin, "bin", "", "take the programs from this `directory`, not a new build")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case b.allRounds < 0 || !(b.scale > 0):
		return errors.New("-rounds and -scale must be positive")
	}
	return nil
}

// choose defines a flag that picks some of all, by their names or that of a group.
func choose[T fmt.Stringer](flags *flag.FlagSet, name string, chosen *[]T, all []T, groups map[string][]T) {
	names := slices.Sorted(maps.Keys(groups))
	named := map[string][]T{}
	maps.Copy(named, groups)
	for _, item := range all {
		names, named[item.String()] = append(names, item.String()), []T{item}
	}
	*chosen = all
	flags.Func(name, "a `list` out of "+strings.Join(names, ",")+" (default all)", func(list string) error {
		*chosen = nil
		for name := range strings.SplitSeq(list, ",") {
			if named[name] == nil {
				return fmt.Errorf("unknown name %q", name)
			}
			*chosen = append(*chosen, named[name]...)
		}
		return nil
	})
}

// rerunAsRoot hands over what was built, since root may have no Go.
func (b *bench) rerunAsRoot(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("sudo", slices.Concat([]string{self}, args, []string{"-bin", b.bin, "-sysreel", b.sysreel, "-released", b.released})...)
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
	text := fmt.Sprintf("Linux %s, %s, %d CPUs, at scale %g.", unix.ByteSliceToString(u.Release[:]), runtime.GOARCH, runtime.NumCPU(), b.scale)
	for _, binary := range []string{b.sysreel, b.released} {
		if lacksPGO(binary) {
			text += fmt.Sprintf(" **%s was built without PGO.**", binary)
		}
	}
	return text
}
