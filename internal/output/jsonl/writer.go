package jsonl

import (
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/output"
)

// writer is the value.Writer of the JSON format.
type writer struct {
	b        []byte
	follows  bool  // a value has just ended, so the next needs a comma
	lists    []int // where each open list starts in b
	fds      descriptors
	inResult bool
}

func (w *writer) start(b []byte) { w.b, w.follows, w.inResult = b, false, false }

// next returns b, ready for a value to be appended.
func (w *writer) next() []byte {
	if w.follows {
		return append(w.b, ',')
	}
	w.follows = true
	return w.b
}

func (w *writer) open(s string)  { w.b, w.follows = append(w.next(), s...), false }
func (w *writer) close(s string) { w.b, w.follows = append(w.b, s...), true }

func (w *writer) Field(name string) {
	w.b, w.follows = append(appendWord(w.next(), name), ':'), false
}

func (w *writer) Label(name string)          { w.Field(name) }
func (w *writer) BeginStruct(value.Notation) { w.open("{") }

func (w *writer) EndStruct(more bool) {
	if more {
		w.open(`"cut":true`)
	}
	w.close("}")
}

func (w *writer) BeginList() {
	w.open("[")
	w.lists = append(w.lists, len(w.b)-1)
}

func (w *writer) BeginSet()              { w.BeginList() }
func (w *writer) Date(int64, int64, int) {}

// EndList wraps a list that was cut in an object, so that it cannot be taken for
// a whole one.
func (w *writer) EndList(more bool, total uint64) {
	last := len(w.lists) - 1
	start := w.lists[last]
	w.lists = w.lists[:last]
	w.close("]")
	if more {
		b := append(slices.Insert(w.b, start, cutListOpening...), `,"cut":true`...)
		w.b = append(appendUnlessZero(b, `,"total":`, total), '}')
	}
}

var cutListOpening = []byte(`{"items":`)

func (w *writer) BeginRef()     {}
func (w *writer) EndRef()       {}
func (w *writer) BeginChange()  { w.open(`{"in":`) }
func (w *writer) Changed()      { w.open(`"out":`) }
func (w *writer) EndChange()    { w.close("}") }
func (w *writer) Brief() bool   { return false }
func (w *writer) Uniform() bool { return true }

func (w *writer) Bool(v bool)                { w.b = strconv.AppendBool(w.next(), v) }
func (w *writer) Int(v int64)                { w.b = output.AppendInt(w.next(), v) }
func (w *writer) Uint(v uint64)              { w.b = output.AppendUint(w.next(), v) }
func (w *writer) Hex(v uint64)               { w.Uint(v) }
func (w *writer) Enum(n value.Name)          { w.b = appendWord(w.next(), n.Full) }
func (w *writer) Unnamed(v uint64, _ string) { w.Uint(v) }
func (w *writer) Mode(mode uint64)           { w.Uint(mode) }
func (w *writer) Signal(n int32)             { w.b = appendSignal(w.next(), n) }
func (w *writer) String(b []byte, cut bool)  { w.b = appendText(w.next(), b, cut) }
func (w *writer) Buffer(b []byte, cut bool)  { w.String(b, cut) }
func (w *writer) Binary(b []byte, cut bool)  { w.b = appendBinary(w.next(), b, cut) }
func (w *writer) Port(port uint16)           { w.Uint(uint64(port)) }
func (w *writer) IP(addr netip.Addr)         { w.b = append(addr.AppendTo(append(w.next(), '"')), '"') }

func (w *writer) Pointer(addr uint64) {
	if addr == 0 {
		w.b = append(w.next(), "null"...)
	} else {
		w.Uint(addr)
	}
}

func (w *writer) Unreadable(addr uint64) {
	w.open(`{"unreadable":`)
	w.Uint(addr)
	w.close("}")
}

func (w *writer) Float(text []byte) { w.b = append(w.next(), text...) }

func (w *writer) Absent(reason string) {
	w.b = append(appendWord(append(w.next(), `{"absent":`...), reason), '}')
}

func (w *writer) Elided(addr, count uint64, _ string) {
	w.open(`{"address":`)
	w.Uint(addr)
	w.open(`"count":`)
	w.Uint(count)
	w.close("}")
}

func (w *writer) Flags(names []value.Name, rest uint64) {
	w.open("[")
	for _, n := range names {
		w.Enum(n)
	}
	if rest != 0 {
		w.b = append(output.AppendHex(append(w.next(), '"'), rest), '"')
	}
	w.close("]")
}

func (w *writer) Limit(v uint64) {
	if v == math.MaxUint64 {
		w.b = appendWord(w.next(), "RLIM_INFINITY")
	} else {
		w.Uint(v)
	}
}

func (w *writer) SignalSet(set uint64) {
	w.open("[")
	for ; set != 0; set &= set - 1 {
		w.Signal(int32(bits.TrailingZeros64(set)) + 1)
	}
	w.close("]")
}

func (w *writer) FD(number int32, fd *event.FD) {
	w.Int(int64(number))
	switch {
	case fd == nil:
	case w.inResult:
		w.b = appendDescriptor(append(w.b, `,"ret_fd":`...), fd)
	default:
		w.fds.add(number, fd)
	}
}
