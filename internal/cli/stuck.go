package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/analysis/stuck"
	"sysreel/internal/engine"
	"sysreel/internal/file/outfile"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
)

// stuckPatience is the default timeout. With starting and printing, a run then takes under a second.
const stuckPatience = 700 * time.Millisecond

// stuckFlags is the command line of stuck, as typed.
type stuckFlags struct {
	target   targetFlags
	format   string
	color    colorFlag
	maxStack int
	kernel   bool
	timeout  span
}

func stuckCommand() *cobra.Command {
	f := stuckFlags{timeout: span{Duration: stuckPatience}}
	cmd := &cobra.Command{
		Use:   "stuck [flags] [PID...]",
		Short: "Say what a process and its descendants are blocked in, and whom they wait for",
		Example: `  sudo sysreel stuck 1234
  sudo sysreel stuck --max-stack 0 $(pidof make)
  sudo sysreel stuck --unit nginx
  sudo sysreel stuck --format=json 1234 | jq .deadlocks`,
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	f.target.registerRunning(fs)
	// Those flags are described for trace, and stuck looks only once.
	fs.VisitAll(func(flag *pflag.Flag) {
		flag.Usage = strings.NewReplacer("trace ", "examine ", ", later ones too", "").Replace(flag.Usage)
	})
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text or json")
	f.color.register(fs)
	fs.IntVar(&f.maxStack, "max-stack", 32, "show at most `N` frames of each stack; 0 for none")
	fs.BoolVar(&f.kernel, "kernel-syscall-graph", false, "add the kernel's frames to the stacks")
	fs.Var(&f.timeout, "timeout", "stop looking for holders and naming frames this long after the start (default 700ms)")
	return cmd
}

func (f *stuckFlags) targets(args []string) (t selection.Targets, err error) {
	if _, err := target.ParseIDs(args, "process"); err != nil {
		return t, err
	}
	f.target.pids = append(f.target.pids, args...)
	switch {
	case !f.target.any():
		return t, errors.New("which process? Give its id, as in: sysreel stuck 1234")
	case f.format != "text" && f.format != "json":
		return t, fmt.Errorf("--format %q: want text or json", f.format)
	}
	t, _, err = f.target.parse(nil)
	return t, err
}

func (f *stuckFlags) run(args []string) error {
	targets, err := f.targets(args)
	if err != nil {
		return err
	}
	color, err := f.color.parse()
	if err != nil {
		return err
	}
	// Most of what is allocated is in use until the end, which is near.
	debug.SetGCPercent(400)
	report, err := engine.Stuck(context.Background(), targets, stuck.Options{MaxFrames: f.maxStack, KernelFrames: f.kernel, Timeout: f.timeout.Duration})
	if err != nil {
		return err
	}
	var b []byte
	if f.format == "text" {
		b = report.Text(color.On(outfile.Stdout.IsTerminal()))
	} else if b, err = report.JSON(); err != nil {
		return err
	}
	_, err = os.Stdout.Write(b)
	return err
}
