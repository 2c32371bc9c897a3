package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/decode/plan"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

const (
	defaultMaxStack = 127
	maxMaxStack     = 1024
	// defaultStackBytes is twice perf's, whose 8K end short of main in many programs.
	defaultStackBytes = 16 << 10
)

// stackFlags ask for call stacks.
type stackFlags struct {
	callGraph          optional
	stacks, kernel     bool
	maxStack, minStack int
}

func (f *stackFlags) register(fs *pflag.FlagSet) {
	fs.Var(&f.callGraph, "call-graph", "show stacks by `METHOD`: fp for frame pointers, or dwarf[,BYTES] for any binary")
	fs.BoolVarP(&f.stacks, "stack-trace", "k", false, "the same as --call-graph=dwarf")
	fs.IntVar(&f.maxStack, "max-stack", 0, "show stacks of at most `N` frames (default 127)")
	fs.IntVar(&f.minStack, "min-stack", 0, "show only events whose stack has at least `N` frames")
	fs.BoolVar(&f.kernel, "kernel-syscall-graph", false, "add the kernel's frames to the stacks of syscalls")
}

// parse returns what to capture and how many frames to show, or zeros for no stacks.
func (f *stackFlags) parse() (s capture.Stacks, frames int, err error) {
	if f.maxStack < 0 || f.maxStack > maxMaxStack {
		return s, 0, fmt.Errorf("--max-stack %d: want 1 to %d", f.maxStack, maxMaxStack)
	}
	frames = cmp.Or(f.maxStack, defaultMaxStack)
	if f.minStack < 0 || f.minStack > frames {
		return s, 0, fmt.Errorf("--min-stack %d: want at most --max-stack, which is %d", f.minStack, frames)
	}
	method, number, hasNumber := strings.Cut(f.callGraph.text, ",")
	if !f.callGraph.set && (f.stacks || f.kernel || f.maxStack > 0 || f.minStack > 0) {
		method = "dwarf"
	}
	n, _ := strconv.Atoi(number)
	switch {
	case method == "none" || method == "no" || method == "" && !f.callGraph.set:
		return s, 0, nil
	case method == "fp" && (!hasNumber || n > 0 && n <= maxMaxStack):
		frames = cmp.Or(f.maxStack, n, frames)
		s.UserFrames = frames
	case method == "dwarf" && (!hasNumber || n > 0 && n <= plan.MaxCopy):
		s.UserBytes = (cmp.Or(n, defaultStackBytes) + 7) &^ 7
	case method == "lbr":
		return s, 0, fmt.Errorf("--call-graph lbr: branch records are not supported; use fp or dwarf")
	default:
		return s, 0, fmt.Errorf("--call-graph %q: want fp, fp,FRAMES (up to %d), dwarf or dwarf,BYTES (up to %d)", f.callGraph.text, maxMaxStack, plan.MaxCopy)
	}
	if f.kernel {
		s.KernelFrames = defaultMaxStack
	}
	return s, frames, nil
}

// sampleStacks asks the same of perf events.
func sampleStacks(s capture.Stacks, frames int) perfevent.Stacks {
	switch {
	case s.UserBytes > 0:
		return perfevent.Stacks{Unwinding: perfevent.DWARF, Frames: frames, Bytes: s.UserBytes}
	case s.UserFrames > 0:
		return perfevent.Stacks{Unwinding: perfevent.FramePointers, Frames: frames}
	}
	return perfevent.Stacks{}
}
