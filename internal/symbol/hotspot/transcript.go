package hotspot

import (
	"encoding/binary"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

// A recording is read when its JVM has gone. So each sample is walked as it is taken, and keeps
// a transcript of that walk in event.Stack.Runtime: the language, and then a passage for each
// run of Java frames.

// A position is where the unwinder stands.
type position struct{ pc, sp, fp uint64 }

// A passage is the frames that were found from one position.
type passage struct {
	// from has no frame pointer. In a stack that follows frame pointers, it has only an address.
	from position
	// to is in the native code that called the frames, or is zero.
	to     position
	frames []event.Frame
}

func (p *passage) append(b []byte) []byte {
	if len(b) == 0 {
		b = append(b, byte(event.Java))
	}
	for _, n := range [...]uint64{p.from.pc, p.from.sp, p.to.pc, p.to.sp, p.to.fp, uint64(len(p.frames))} {
		b = binary.AppendUvarint(b, n)
	}
	for i := range p.frames {
		f := &p.frames[i]
		b = binary.AppendUvarint(binary.AppendUvarint(b, f.Addr), uint64(f.Line))
		b = append(append(append(append(b, f.Symbol...), 0), f.File...), 0)
	}
	return b
}

// Transcribe returns the transcript of the stack that resolve has resolved, which is empty if
// that has no Java frames. It is valid until the next call.
func (r *Runtime) Transcribe(resolve func()) []byte {
	r.transcript, r.transcribing = r.transcript[:0], true
	resolve()
	r.transcribing = false
	return r.transcript
}

func (r *Runtime) transcribe(p passage) {
	if r.transcribing {
		r.transcript = p.append(r.transcript)
	}
}

// Recorded gives the stacks of a recording the frames of their transcripts. It implements symbol.Walker.
type Recorded struct {
	frames     []event.Frame
	names      map[string]string
	namesBytes int
}

// Map implements symbol.Runtime.
func (*Recorded) Map(*event.Mapping) {}

func hasTranscript(s *event.Stack) bool {
	return len(s.Runtime) > 0 && s.Runtime[0] == byte(event.Java)
}

// find returns the passage that starts at a position. Its frames are valid until the next call.
func (r *Recorded) find(transcript []byte, from position) (p passage, found bool) {
	for c := cursor.At(transcript, 1); c.More(); {
		p.from, p.to = position{pc: c.ULEB(), sp: c.ULEB()}, position{c.ULEB(), c.ULEB(), c.ULEB()}
		r.frames = r.frames[:0]
		for n := c.ULEB(); n > 0 && !c.Bad; n-- {
			addr, line, name, file := c.ULEB(), c.ULEB(), c.CString(), c.CString()
			if p.from == from {
				r.frames = append(r.frames, event.Frame{Addr: addr, Language: event.Java, Symbol: r.intern(name), File: r.intern(file), Line: int(uint16(line))})
			}
		}
		if p.frames = r.frames; p.from == from && !c.Bad {
			return p, true
		}
	}
	return passage{}, false
}

func (r *Recorded) intern(b []byte) string {
	const overhead = 64
	s, seen := r.names[string(b)]
	if !seen {
		if r.namesBytes += len(b) + overhead; r.names == nil || r.namesBytes > maxCacheBytes {
			r.names, r.namesBytes = map[string]string{}, 0
		}
		s = string(b)
		r.names[s] = s
	}
	return s
}

// Walk implements symbol.Walker.
func (r *Recorded) Walk(_ uint32, s *event.Stack, state *unwind.State, _ bool) (resumed bool) {
	if !hasTranscript(s) {
		return false
	}
	p, found := r.find(s.Runtime, position{pc: state.PC(), sp: state.SP()})
	if !found {
		return false
	}
	s.Frames = append(s.Frames[:len(s.Frames)-1], p.frames...)
	if resumed = p.to.sp > p.from.sp; resumed {
		state.Resume(p.to.pc, p.to.sp, p.to.fp)
	} else if len(p.frames) == 0 {
		s.Frames = s.Frames[:len(s.Frames)+1]
	}
	return resumed
}

// Rewrite implements symbol.Runtime.
func (r *Recorded) Rewrite(_ uint32, s *event.Stack) {
	if !hasTranscript(s) {
		return
	}
	for i := range s.Frames {
		s.Frames[i].SP = 0
	}
	if len(s.User) > 0 {
		replaceUnnamed(s, func(pc uint64) []event.Frame {
			p, _ := r.find(s.Runtime, position{pc: pc})
			return p.frames
		})
	}
}
