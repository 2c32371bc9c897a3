package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/stuck"
	"sysreel/internal/host/target"
)

// stuckPatience leaves room within a second for starting and printing.
const stuckPatience = 700 * time.Millisecond

// stuckFlags is the command line of stuck, as typed.
type stuckFlags struct {
	pids     []string
	format   string
	color    colorFlag
	maxStack int
	kernel   bool
	timeout  span
}

func stuckCommand() *cobra.Command {
	f := stuckFlags{timeout: span{Duration: stuckPatience}}
	cmd := &cobra.Command{
		Use:   "stuck [flags] PID...",
		Short: "Say what a process and its descendants are blocked in, and whom they wait for",
		Example: `  sudo sysreel stuck 1234
  sudo sysreel stuck --max-stack 0 $(pidof make)
  sudo sysreel stuck --format=json 1234 | jq .deadlocks`,
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.StringArrayVarP(&f.pids, "pid", "p", nil, "another way to give a `LIST` of processes")
	fs.StringVar(&f.format, "format", "text", "the `FORMAT`: text or json")
	f.color.register(fs)
	fs.IntVar(&f.maxStack, "max-stack", 32, "show at most `N` frames of each stack; 0 for none")
	fs.BoolVar(&f.kernel, "kernel-syscall-graph", false, "add the kernel's frames to the stacks")
	fs.Var(&f.timeout, "timeout", "stop looking for holders and naming frames this long after the start (default 700ms)")
	return cmd
}

func (f *stuckFlags) options(args []string) (o stuck.Options, err error) {
	o = stuck.Options{MaxFrames: f.maxStack, KernelFrames: f.kernel, Patience: f.timeout.Duration}
	if o.PIDs, err = target.ParseIDs(slices.Concat(f.pids, args), "process"); err != nil {
		return o, err
	}
	switch {
	case len(o.PIDs) == 0:
		return o, errors.New("which process? Give its id, as in: sysreel stuck 1234")
	case f.format != "text" && f.format != "json":
		return o, fmt.Errorf("--format %q: want text or json", f.format)
	case f.maxStack < 0 || f.maxStack > maxMaxStack:
		return o, fmt.Errorf("--max-stack %d: want 0 to %d", f.maxStack, maxMaxStack)
	}
	if err := f.color.check(); err != nil {
		return o, err
	}
	for _, id := range o.PIDs {
		if pid := target.ProcessOf(id); pid != 0 && pid != id {
			return o, fmt.Errorf("%d is a thread of process %d: give that", id, pid)
		}
	}
	return o, nil
}

func (f *stuckFlags) run(args []string) error {
	o, err := f.options(args)
	if err != nil {
		return err
	}
	// Most of what is allocated is in use until the end, which is near.
	debug.SetGCPercent(400)
	report, err := stuck.Examine(o)
	if err != nil {
		return err
	}
	var b []byte
	if f.format == "text" {
		b = report.Text(f.color.on(destination{fd: unix.Stdout}))
	} else if b, err = report.JSON(); err != nil {
		return err
	}
	_, err = os.Stdout.Write(b)
	return err
}
