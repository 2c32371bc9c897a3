package python

import (
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// evalFunction is the C function that runs bytecode. Its parts have suffixes such as ".cold".
const evalFunction = "_PyEval_EvalFrameDefault"

// Runtime is the symbol.Runtime of CPython.
type Runtime struct {
	decoder
	note  func(string)
	noted map[string]bool
	// processes has those that map an interpreter or musl.
	processes map[uint32]process
	native    []event.Frame
	// interpreter and other are the last objects that were found to be one, and not to be one.
	interpreter, other string
}

type process struct {
	version string
	musl    bool
}

// New returns a Runtime that calls note once for each kind of interpreter that it cannot read.
func New(note func(string)) *Runtime {
	return &Runtime{note: note, noted: map[string]bool{}, processes: map[uint32]process{}}
}

// Map follows which interpreter each process has.
func (r *Runtime) Map(m *event.Mapping) {
	switch m.Kind {
	case event.Mapped:
		version, musl := versionOf(m.Path), strings.Contains(m.Path, "/ld-musl-")
		if !m.Executable || version == "" && !musl {
			return
		}
		p := r.processes[m.PID]
		if p.musl = p.musl || musl; version != "" {
			p.version = version
		}
		r.processes[m.PID] = p
	case event.Forked:
		if p, ok := r.processes[m.Parent]; ok {
			r.processes[m.PID] = p
		} else {
			delete(r.processes, m.PID)
		}
	case event.Execed, event.Ended:
		delete(r.processes, m.PID)
	case event.MappingsLost:
		clear(r.processes)
	case event.MappingsRestored:
	}
}

// Refuses reports whether a process has an interpreter that cannot be read, and says so once.
// Any other may have frames, as a program of any name can have an interpreter linked in.
func (r *Runtime) Refuses(pid uint32) bool {
	p := r.processes[pid]
	if p.version == "" || known(p.version) && !p.musl {
		return false
	}
	what := "Python " + p.version
	if known(p.version) {
		what = "Python on musl"
	}
	if !r.noted[what] {
		r.noted[what] = true
		r.note(fmt.Sprintf("%s has only native frames: sysreel reads CPython 3.%d to 3.%d, with the GIL and on glibc",
			what, Layouts[0].Minor, Layouts[len(Layouts)-1].Minor))
	}
	return true
}

// Rewrite puts the frames of s.Runtime before the native frames that run them.
func (r *Runtime) Rewrite(pid uint32, s *event.Stack) {
	refused := r.Refuses(pid)
	if !isPython(s.Runtime) {
		return
	}
	if !refused {
		r.interleave(s)
	}
	for i := range s.Frames {
		s.Frames[i].SP = 0
	}
}

func (r *Runtime) interleave(s *event.Stack) {
	frames, cut := r.decode(s.Runtime)
	fold := s.View == event.LanguageFrames && slices.ContainsFunc(frames, func(f frame) bool { return f.shown })
	r.native, s.Frames = append(r.native[:0], s.Frames...), s.Frames[:0]
	outermost := -1
	for i := 0; !s.Cut && r.minor == 9 && i < len(r.native); i++ {
		if evaluates(&r.native[i], 1) > 0 {
			outermost = i
		}
	}
	for i := range r.native {
		native := &r.native[i]
		n := r.runBy(i, frames)
		if i == outermost {
			n = len(frames) // In a stripped file, some parts of evalFunction have no name.
		}
		s.Frames, frames = appendShown(s.Frames, frames[:n]), frames[n:]
		if cut && n > 0 && len(frames) == 0 {
			// The callers of the last frame are not known, so nothing may seem to be one.
			s.Cut = true
			return
		}
		if !fold || !r.isInterpreter(native) {
			s.Frames = append(s.Frames, *native)
		}
	}
	// If the native stack ends early, the rest of Python's is still right.
	s.Frames, s.Cut = appendShown(s.Frames, frames), s.Cut || cut || len(frames) > 0
}

// runBy returns how many of the frames the native frame of that index runs.
func (r *Runtime) runBy(index int, frames []frame) (n int) {
	native := &r.native[index]
	if len(frames) == 0 || native.Kind != event.NativeFrame {
		return 0
	}
	// The C frame reaches from its stack pointer to its caller's. An inlined one is empty.
	var end uint64
	if index+1 < len(r.native) {
		end = r.native[index+1].SP
	}
	for i := range frames {
		switch anchor := frames[i].anchor; {
		case anchor == 0:
		case native.SP != 0 && anchor >= native.SP && anchor < end:
			return i + 1
		case native.SP != 0 && anchor < native.SP:
			n = i + 1
		case native.SP != 0:
			return n
		default:
			return evaluates(native, i+1)
		}
	}
	if n > 0 {
		return n
	}
	// Python 3.9 has no anchors, and a C call for each frame. Else the stack is cut before its anchor.
	if r.minor == 9 {
		return evaluates(native, 1)
	}
	return evaluates(native, len(frames))
}

// evaluates returns n if the frame is known by its name to run bytecode, and else 0.
func evaluates(native *event.Frame, n int) int {
	if strings.HasPrefix(native.Symbol, evalFunction) {
		return n
	}
	return 0
}

func appendShown(to []event.Frame, frames []frame) []event.Frame {
	for i := range frames {
		if f := &frames[i]; f.shown {
			to = append(to, event.Frame{Language: event.Python, Symbol: f.name, File: f.file, Line: f.line})
		}
	}
	return to
}

// isInterpreter reports whether a frame is the interpreter's own. In a program that has
// one linked in, only names tell.
func (r *Runtime) isInterpreter(f *event.Frame) bool {
	switch {
	case f.Object == "" || f.Kind == event.KernelFrame:
		return false
	case f.Kind == event.JITFrame:
		return strings.HasPrefix(f.Symbol, "py::") // a trampoline of -X perf
	case f.Object == r.interpreter:
		return true
	case f.Object == r.other:
	case versionOf(f.Object) != "":
		r.interpreter = f.Object
		return true
	default:
		r.other = f.Object
	}
	return strings.HasPrefix(f.Symbol, "_Py") || strings.HasPrefix(f.Symbol, "Py") && !strings.HasPrefix(f.Symbol, "PyInit_")
}
