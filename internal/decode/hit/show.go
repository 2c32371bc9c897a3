package hit

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/source/wire"
)

// These are the reasons why a value is not shown.
const (
	optimisedOut = "optimised out"
	notCaptured  = "not captured"
)

// Decoder shows the values of hits. The zero value is ready for use. It is not
// safe for concurrent use.
type Decoder struct {
	w      value.Writer
	values wire.Values
	// bytes holds the argument being shown, and gaps says which of those are not known.
	bytes []byte
	gaps  []gap
	work  int

	types goTypes
	// lastError is the memory of errorText.
	lastError []byte
}

// gap is a run of bytes that were optimised out, unreadable or left out.
type gap struct {
	start, end int
	reason     string // or "" for the memory at addr
	addr       uint64
}

// Show emits a Field and a value for each argument of a hit.
func (s *Decoder) Show(w value.Writer, l *Layout, raw []byte) {
	s.w = w
	s.read(l, raw)
	pieces := s.values.Pieces
	for i := range l.Args {
		a := &l.Args[i]
		if w.Field(a.Name); a.Absent != "" {
			value.Absent(w, a.Absent)
			continue
		}
		pieces, s.work = s.assemble(a, pieces), maxWork
		s.show(a.Type, span{s.bytes, s.gaps}, 0)
	}
}

// assemble puts an argument's bytes together, and returns the pieces that are left.
func (s *Decoder) assemble(a *Argument, pieces []event.Region) []event.Region {
	s.bytes, s.gaps = s.bytes[:0], s.gaps[:0]
	for _, p := range a.Pieces {
		start := len(s.bytes)
		s.bytes = append(s.bytes, make([]byte, p.Size)...)
		missing := gap{start: start, end: len(s.bytes), reason: notCaptured}
		if p.Hole {
			missing.reason = optimisedOut
		} else if len(pieces) > 0 {
			r := &pieces[0]
			switch pieces = pieces[1:]; {
			case r.Fault:
				missing.reason, missing.addr = "", r.Addr
			case p.Memory:
				missing.start += copy(s.bytes[start:], r.Data)
			default:
				var word [wordSize]byte
				binary.LittleEndian.PutUint64(word[:], r.Addr)
				missing.start += copy(s.bytes[start:], word[:])
			}
		}
		if missing.start < missing.end {
			s.gaps = append(s.gaps, missing)
		}
	}
	return pieces
}

// span is the memory that a value lies in.
type span struct {
	bytes []byte
	gaps  []gap
}

// take returns n bytes of a span, or shows why it cannot.
func (s *Decoder) take(in span, at, n int) (b []byte, ok bool) {
	if at < 0 || at > len(in.bytes) || n > len(in.bytes)-at {
		value.Absent(s.w, notCaptured)
		return nil, false
	}
	for _, g := range in.gaps {
		switch {
		case g.end <= at || at+n <= g.start:
			continue
		case g.reason == "":
			s.w.Unreadable(g.addr)
		default:
			value.Absent(s.w, g.reason)
		}
		return nil, false
	}
	return in.bytes[at : at+n], true
}

func (s *Decoder) show(t *Type, in span, at int) {
	if s.work--; t.Interface != "" && s.showInterface(t, in, at) {
		return
	}
	size := t.Size
	switch t.Kind {
	case Struct, Array:
		// A struct or an array that is missing altogether is shown as one absent value.
		if len(in.gaps) != 1 || in.gaps[0].start > at || in.gaps[0].end < min(at+size, len(in.bytes)) || size == 0 {
			s.showParts(t, in, at)
			return
		}
		size = 1
	case GoString, GoSlice:
		size = 2 * wordSize // the capacity is often optimised out, and is not shown
	case Chars, Opaque:
		size = min(size, MaxValue)
	}
	b, ok := s.take(in, at, size)
	if !ok {
		return
	}
	switch t.Kind {
	case Char:
		s.w.String(b, false)
	case Chars:
		text, _, ended := bytes.Cut(b, []byte{0})
		s.w.String(text, !ended && size < t.Size)
	case String:
		s.showString(number(b))
	case Pointer:
		s.showPointer(t, number(b))
	case GoString, GoSlice:
		s.showCounted(t, number(b[:wordSize]), number(b[wordSize:]))
	default:
		s.showScalar(t, b)
	}
}

func (s *Decoder) showParts(t *Type, in span, at int) {
	if t.Kind == Array {
		s.showElements(t.Elem, in, at, uint64(t.Len))
		return
	}
	s.w.BeginStruct(value.Plain)
	shown := 0
	for ; shown < len(t.Fields) && s.work > 0; shown++ {
		f := &t.Fields[shown]
		s.w.Field(f.Name)
		s.show(f.Type, in, at+f.Offset)
	}
	s.w.EndStruct(shown < len(t.Fields))
}

func (s *Decoder) showElements(t *Type, in span, at int, total uint64) {
	s.w.BeginList()
	var shown uint64
	for ; t != nil && shown < min(total, MaxElements) && t.Size <= len(in.bytes)-at && s.work > 0; shown++ {
		s.show(t, in, at)
		at += t.Size
	}
	s.w.EndList(shown < total, total)
}

func number(b []byte) uint64 {
	var word [wordSize]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

// integer returns a scalar of at most 8 bytes, or its bitfield, extended to 64 bits.
func (t *Type) integer(b []byte) uint64 {
	n, spare := number(b), 64-8*len(b)
	if t.Bits > 0 {
		n, spare = n>>t.Shift, 64-t.Bits
	}
	if n <<= spare; t.Kind == Signed {
		return uint64(int64(n) >> spare)
	}
	return n >> spare
}

func (s *Decoder) showScalar(t *Type, b []byte) {
	width := cmp.Or(t.Bits, 8*len(b))
	if len(b) > wordSize || width == 0 {
		s.w.Binary(b, len(b) < t.Size)
		return
	}
	n := t.integer(b)
	switch name := t.Names[int64(n)]; {
	case name != "":
		s.w.Enum(value.Name{Full: name})
	case t.Kind == Signed:
		s.w.Int(int64(n))
	case t.Kind == Unsigned, t.Kind == Bool && n > 1:
		s.w.Uint(n)
	case t.Kind == Bool:
		s.w.Bool(n != 0)
	case t.Kind == Hex:
		s.w.Hex(n)
	case t.Kind == Float && width == 32:
		value.Float(s.w, float64(math.Float32frombits(uint32(n))), width)
	case t.Kind == Float && width == 64:
		value.Float(s.w, math.Float64frombits(n), width)
	default:
		s.w.Binary(b, false)
	}
}

// memory returns what was recorded at addr, or shows the address in its place.
func (s *Decoder) memory(form event.Form, addr uint64) *event.Region {
	switch r := s.values.Memory.Region(form, addr); {
	case r == nil:
		s.w.Pointer(addr)
	case r.Fault:
		s.w.Unreadable(addr)
	default:
		return r
	}
	return nil
}

func (s *Decoder) showString(addr uint64) {
	if r := s.memory(event.String, addr); r != nil {
		s.w.String(r.Data, r.Cut)
	}
}

func (s *Decoder) showPointer(t *Type, addr uint64) {
	if t.Elem == nil {
		s.w.Pointer(addr)
	} else if r := s.memory(event.Bytes, addr); r != nil {
		s.show(t.Elem, span{bytes: r.Data}, 0)
	}
}

// IsByte reports whether a slice of t is shown as a buffer. t may be nil.
func (t *Type) IsByte() bool {
	return t != nil && t.Size == 1 && t.Names == nil && (t.Kind == Unsigned || t.Kind == Hex || t.Kind == Char)
}

// showCounted shows a string or a slice of Go's.
func (s *Decoder) showCounted(t *Type, addr, length uint64) {
	var data []byte
	if length > 0 {
		r := s.memory(event.Bytes, addr)
		if r == nil {
			return
		}
		data = r.Data
	}
	// The region may belong to a longer string or slice that starts at the same address.
	whole := data[:min(uint64(len(data)), length)]
	switch cut := uint64(len(whole)) < length; {
	case t.Kind == GoString:
		s.w.String(whole, cut)
	case t.Elem.IsByte():
		s.w.Buffer(whole, cut)
	default:
		s.showElements(t.Elem, span{bytes: data}, 0, length)
	}
}
