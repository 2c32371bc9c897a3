// Package hotspot finds the Java frames of a stack, and the locks for which Java threads wait.
// It reads a running HotSpot JVM from outside, guided by the tables that the JVM exports for
// debuggers. That memory may be changing or hostile: what is not consistent ends the stack.
package hotspot

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
)

// Exports returns the addresses of the symbols with a prefix that a library exports, given a
// process and an address in the library's code.
type Exports func(pid uint32, code uint64, prefix string) map[string]uint64

// Runtime follows the JVMs among some processes. It implements symbol.Walker.
type Runtime struct {
	exports Exports
	note    func(string)
	noted   []string
	// created stands in for the time of stacks that have none.
	created   uint64
	processes map[uint32]*process

	transcript   []byte
	transcribing bool
}

// A process is one that has loaded libjvm.
type process struct {
	library uint64 // an address in its code
	vm      *vm
	// retry is the time from which it is worth trying again to open the JVM.
	retry uint64
}

// New returns a runtime that knows no process yet. Each note is given once.
func New(exports Exports, note func(string)) *Runtime {
	return &Runtime{exports: exports, note: note, created: monotonic.Now()}
}

// IsLibrary reports whether a mapped file is named as HotSpot is.
func IsLibrary(file string) bool {
	return path.Base(strings.TrimSuffix(file, " (deleted)")) == "libjvm.so"
}

// Map implements symbol.Runtime.
func (r *Runtime) Map(m *event.Mapping) {
	switch m.Kind {
	case event.Mapped:
		if m.Executable && IsLibrary(m.Path) && r.processes[m.PID] == nil {
			if r.processes == nil {
				r.processes = map[uint32]*process{}
			}
			r.processes[m.PID] = &process{library: m.Start}
		}
	case event.Forked, event.Execed, event.Ended:
		delete(r.processes, m.PID)
	case event.MappingsLost:
		clear(r.processes)
	case event.MappingsRestored:
	}
}

// vm returns the JVM of a process, or nil.
func (r *Runtime) vm(pid uint32) *vm {
	const retryAfter, never = 1e6, ^uint64(0)
	p := r.processes[pid]
	if p == nil {
		return nil
	}
	if p.vm != nil || monotonic.Now() < p.retry {
		return p.vm
	}
	var err error
	p.vm, err = openVM(memory{processMemory(pid)}, r.exports(pid, p.library, exportPrefix), monotonic.Now)
	if errors.Is(err, errStarting) {
		p.retry = monotonic.Now() + retryAfter
	} else if err != nil {
		p.retry = never
		r.noteOnce(fmt.Sprintf("a JVM shows only native frames: %v", err))
	}
	return p.vm
}

func (r *Runtime) noteOnce(text string) {
	const maxNotes = 16
	if len(r.noted) < maxNotes && !slices.Contains(r.noted, text) {
		r.noted = append(r.noted, text)
		r.note(text)
	}
}

func (r *Runtime) momentOf(s *event.Stack) moment {
	if s.Time == 0 {
		return moment{r.created, true}
	}
	return moment{time: s.Time}
}

// Walk implements symbol.Walker.
func (r *Runtime) Walk(pid uint32, s *event.Stack, state *unwind.State, exact bool) (resumed bool) {
	v := r.vm(pid)
	if v == nil || !v.code.has(state.PC()) {
		return false
	}
	first, p := len(s.Frames)-1, passage{from: position{pc: state.PC(), sp: state.SP()}}
	if resumed = v.walk(s, state, exact, r.momentOf(s)); resumed {
		p.to = position{state.PC(), state.SP(), state.Register(regFP)}
	} else if s.Time > v.history.polled && !v.poll() {
		r.noteOnce("a JVM ended before its last stacks were read, so they may lack Java frames")
	}
	if p.frames = s.Frames[first:]; resumed || p.frames[0].Language == event.Java {
		r.transcribe(p)
	}
	return resumed
}

// walk is Walk for a state that is in the code of this JVM.
func (v *vm) walk(s *event.Stack, state *unwind.State, exact bool, at moment) bool {
	v.trimCache()
	w := walk{vm: v, stack: s, state: state, at: at, pc: state.PC(), arrival: fromLeaf}
	w.sp, w.fp, w.bytecode = state.Register(regSP), state.Register(regFP), state.Register(regBytecode)
	if exact {
		w.arrival = interrupted
	}
	last := len(s.Frames) - 1
	unnamed := s.Frames[last]
	s.Frames = s.Frames[:last]
	resumed := w.run()
	if !resumed && len(s.Frames) == last {
		s.Frames = append(s.Frames, unnamed)
	}
	return resumed
}

// Rewrite implements symbol.Runtime. Walk has done all for a stack that was copied. Of one
// that follows frame pointers, it names the compiled methods.
func (r *Runtime) Rewrite(pid uint32, s *event.Stack) {
	if len(s.User) == 0 {
		return
	}
	v := r.vm(pid)
	if v == nil {
		return
	}
	v.trimCache()
	replaceUnnamed(s, func(pc uint64) (frames []event.Frame) {
		if !v.code.has(pc) {
			return nil
		}
		r.noteOnce("frame pointers miss most Java frames: use --call-graph dwarf")
		if b := v.blobOf(pc, r.momentOf(s)); b != nil && b.compiled() {
			frames = v.framesOf(b, pc, pc != s.User[0])
			r.transcribe(passage{from: position{pc: pc}, frames: frames})
		}
		return frames
	})
}

// replaceUnnamed replaces each frame that has no name with those at its address, if there are any.
func replaceUnnamed(s *event.Stack, framesAt func(pc uint64) []event.Frame) {
	for i := len(s.Frames) - 1; i >= 0; i-- {
		if s.Frames[i].Symbol != "" {
			continue
		}
		if frames := framesAt(s.Frames[i].Addr); len(frames) > 0 {
			s.Frames = slices.Replace(s.Frames, i, i+1, frames...)
		}
	}
}
