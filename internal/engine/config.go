// Package engine joins sysreel's stages into runs. It is the only package that does.
//
// A [Trace] captures events and shows or records them. A [Replay] shows a recorded
// trace. A [Sampler] writes a perf.data file. [Top] and [Stuck] answer questions
// about running programs. Each constructor checks its configuration before anything
// starts, and never changes it. A context ends each run.
//
// The engine handles no signal, changes no state of the process, and writes only to
// the outputs that it is given. Its errors name no flags: a client words them, with
// the help of [FieldError] and the other types and values that they wrap.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/output"
	"sysreel/internal/output/otlp"
	"sysreel/internal/output/text"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// Config describes a trace. What it refers to must not change during the run.
type Config struct {
	Selection selection.Selection
	Stacks    Stacks
	// StringLimit is how many bytes of a buffer are shown. Env shows the environment
	// of execve. If nil, they are as the format prefers, or as a file was recorded.
	StringLimit *int
	Env         *bool
	// Why gives the reasons for failures. A replay shows those that its file has.
	Why bool

	// Summary and Digests take the place of the lines, unless Summary.Lines is set.
	Summary *digest.Options
	Digests digest.Request
	// Interval, unless it is 0, gives those for each period of that length.
	Interval time.Duration
	Output   Output
	Reporter
	// Remarks are the client's own. They are told when the trace begins, as by Trace.Tell.
	Remarks []string

	// The rest is for a live trace alone.
	Command Command
	// Host names this machine in recordings and exports. If it is "", its hostname does.
	Host     string
	Probes   Probes
	Requests RequestOptions
	// Reel, unless it is nil, records the trace to Output.Path and shows nothing.
	Reel *Reel
	// RingBytes is the size of all rings together; 0 is the default.
	RingBytes uint64
	// Hooks says which kind of hook the capture uses.
	Hooks capture.HookChoice
	// Backlog is how many bytes may wait for a slow reader.
	Backlog int64
}

// Output says where a trace goes and how it looks.
type Output struct {
	// Path is "" for stderr and "-" for stdout.
	Path string
	// Append adds to a file that holds something, which otherwise becomes Path.old.
	Append bool
	// Format is one of Formats; "" is the first.
	Format string
	Color  Color
	// OTLP, unless it is nil, sends the trace to a receiver, and nothing is written.
	// Details lets it send the headers, parameters and literals of requests.
	OTLP    *otlp.Settings
	Details bool
	// Clock is the time that each line shows. Timestamps asks for one in a format
	// that has none by default.
	Clock      output.Clock
	Timestamps bool
	// Durations does the same for the time that each call took.
	Durations bool
	ShowCPU   bool
	// KernelFormats prints tracepoints as the kernel does, BitmaskList prints their
	// CPU masks as lists, and Verbose prints both names of an address.
	KernelFormats, BitmaskList, Verbose bool
	// WeighByTime makes a profile add up the durations of calls, and not their number.
	WeighByTime bool
	// Text has the options that only the text format has.
	Text text.Options
	// Progress, unless it is nil, is a terminal on which a long replay shows how far it is.
	Progress io.Writer
}

// Color says when text is coloured.
type Color uint8

// The choices.
const (
	NeverColor Color = iota
	ColorOnTerminal
	AlwaysColor
)

// On reports whether text is coloured.
func (c Color) On(terminal bool) bool { return c == AlwaysColor || c == ColorOnTerminal && terminal }

// Reporter is told what a run has to say beside its output. Any goroutine may call
// its functions, and any of them may be nil.
type Reporter struct {
	// Warn is for what the user must know, and Note for the rest.
	Warn, Note func(text string)
	// Attached is called once running processes are being traced, before any command starts.
	Attached func(Attachment)
}

// Attachment describes the running processes that a run has attached to.
type Attachment struct {
	Threads int
	// Wide says that any new process may become a target too.
	Wide bool
	// Relays carry the output, and so are left out. With LaterReaders, so is any
	// process that reads the output's pipe later.
	Relays       []target.Relay
	LaterReaders bool
}

func (r Reporter) orSilent() Reporter {
	if r.Warn == nil {
		r.Warn = func(string) {}
	}
	if r.Note == nil {
		r.Note = func(string) {}
	}
	if r.Attached == nil {
		r.Attached = func(Attachment) {}
	}
	return r
}

// FieldError is an error in one field of a configuration.
type FieldError = selection.FieldError

// invalid returns a FieldError. value is nil if the message quotes it.
func invalid(field string, value any, format string, args ...any) error {
	e := &FieldError{Field: field, Err: fmt.Errorf(format, args...)}
	if value != nil {
		e.Value = fmt.Sprint(value)
	}
	return e
}

// Bounds of stacks.
const (
	DefaultFrames = 127
	MaxFrames     = 1024
	MaxStackBytes = plan.MaxCopy
	// defaultStackBytes is twice perf's default, whose 8K end short of main in many programs.
	defaultStackBytes = 16 << 10
)

// Stacks asks for the call stack of each event. The zero value asks for none from a
// live trace, and for those that it has from a file.
type Stacks struct {
	Unwinding perfevent.Unwinding
	// Frames bounds each stack. With 0, a live trace has DefaultFrames.
	Frames int
	// Bytes is how much of the stack is copied for DWARF unwinding; 0 is the default.
	Bytes int
	// Kernel adds the kernel's frames to the stacks of syscalls.
	Kernel bool
	// Hide leaves out the stacks of a file.
	Hide bool
	// View says what the stacks show of programs in other languages.
	View event.FrameView
}

func (s *Stacks) wanted() bool { return s.Unwinding != perfevent.NoStacks }

func (s *Stacks) check(minFrames int) error {
	switch frames := cmp.Or(s.Frames, DefaultFrames); {
	case s.Frames < 0 || s.Frames > MaxFrames:
		return invalid("Frames", s.Frames, "want 1 to %d", MaxFrames)
	case s.Bytes < 0 || s.Bytes > MaxStackBytes:
		return invalid("Bytes", s.Bytes, "want at most %d", MaxStackBytes)
	case minFrames < 0 || minFrames > frames:
		return invalid("MinStack", minFrames, "want at most %d, where stacks are cut", frames)
	}
	return nil
}

// ofSamples returns what perf events are asked for, with the defaults filled in.
func (s *Stacks) ofSamples(defaultBytes int) (p perfevent.Stacks) {
	if s.wanted() {
		p.Unwinding, p.Frames = s.Unwinding, cmp.Or(s.Frames, DefaultFrames)
	}
	if s.Unwinding == perfevent.DWARF {
		p.Bytes = (cmp.Or(s.Bytes, defaultBytes) + 7) &^ 7
	}
	return p
}

// ofCalls returns what the capture is asked for.
func (s *Stacks) ofCalls() capture.Stacks {
	p := s.ofSamples(defaultStackBytes)
	c := capture.Stacks{UserBytes: p.Bytes}
	if s.Unwinding == perfevent.FramePointers {
		c.UserFrames = p.Frames
	}
	if s.wanted() {
		c.RuntimeFrames = s.runtimeFrames()
	}
	if s.wanted() && s.Kernel {
		c.KernelFrames = DefaultFrames
	}
	return c
}

// ErrRingSize is the error of a RingBytes that is out of range.
var ErrRingSize = errors.New("the rings take from one page to 2G")

func checkRings(bytes uint64) error {
	if bytes > capture.MaxRingBytes {
		return &FieldError{Field: "RingBytes", Err: ErrRingSize}
	}
	return nil
}
