package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/engine"
	"sysreel/internal/event"
	"sysreel/internal/source/perfevent"
)

// stackFlags ask for call stacks.
type stackFlags struct {
	callGraph          optional
	stacks, kernel     bool
	maxStack, minStack int
	view               frameView
}

func (f *stackFlags) register(fs *pflag.FlagSet) {
	fs.Var(&f.callGraph, "call-graph", "show stacks by `METHOD`: fp for frame pointers, or dwarf[,BYTES] for any binary")
	fs.BoolVarP(&f.stacks, "stack-trace", "k", false, "the same as --call-graph=dwarf")
	fs.IntVar(&f.maxStack, "max-stack", 0, "show stacks of at most `N` frames (default 127)")
	fs.IntVar(&f.minStack, "min-stack", 0, "show only events whose stack has at least `N` frames")
	f.view.register(fs)
	fs.BoolVar(&f.kernel, "kernel-syscall-graph", false, "add the kernel's frames to the stacks of syscalls")
}

// frameView is the value of --frames.
type frameView event.FrameView

var frameViews = [...]string{event.LanguageFrames: "language", event.AllFrames: "all", event.NativeFrames: "native"}

func (v *frameView) register(fs *pflag.FlagSet) {
	fs.Var(v, "frames", "`WHICH` frames of an interpreted program: language, all to keep the interpreter's own, or native")
}

func (v *frameView) String() string { return frameViews[*v] }
func (*frameView) Type() string     { return "string" }

func (v *frameView) Set(text string) error {
	i := slices.Index(frameViews[:], text)
	if i < 0 {
		return errors.New("want language, all or native")
	}
	*v = frameView(i)
	return nil
}

func (f *stackFlags) parse() (engine.Stacks, error) {
	s := engine.Stacks{Frames: f.maxStack, Kernel: f.kernel, View: event.FrameView(f.view)}
	method, number, hasNumber := strings.Cut(f.callGraph.text, ",")
	if !f.callGraph.set && (f.stacks || f.kernel || f.maxStack > 0 || f.minStack > 0) {
		method = "dwarf"
	}
	n, _ := strconv.Atoi(number)
	switch {
	case method == "" && !f.callGraph.set:
	case method == "none" || method == "no":
		s.Hide = true
	case method == "fp" && (!hasNumber || n > 0 && n <= engine.MaxFrames):
		s.Unwinding, s.Frames = perfevent.FramePointers, cmp.Or(f.maxStack, n)
	case method == "dwarf" && (!hasNumber || n > 0 && n <= engine.MaxStackBytes):
		s.Unwinding, s.Bytes = perfevent.DWARF, n
	case method == "lbr":
		return s, errors.New("--call-graph lbr: branch records are not supported; use fp or dwarf")
	default:
		return s, fmt.Errorf("--call-graph %q: want fp, fp,FRAMES (up to %d), dwarf or dwarf,BYTES (up to %d)", f.callGraph.text, engine.MaxFrames, engine.MaxStackBytes)
	}
	return s, nil
}
