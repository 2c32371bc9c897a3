package hit

import (
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"sysreel/internal/binary/gotype"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// Interface says which of Go's interface types a Struct is.
type Interface string

// The interfaces are those of package probe.
const (
	GoAny   Interface = "any"
	GoError Interface = "error"
	GoOther Interface = "other"
)

const (
	// GoTableType is where the table of an interface with methods has the dynamic type.
	GoTableType = 8
	// GoNameSize is how much is recorded of the name of a type.
	GoNameSize = 136
)

// GoTypes describes the type descriptors of a Go program. Their address is the piece after those of the arguments.
type GoTypes struct {
	Size uint64 `json:"size"`
	// Known has the dynamic types whose values are recorded, by the offsets of their descriptors.
	Known map[uint64]GoType `json:"known"`
}

// GoType is a dynamic type. Value is what the second word of an interface points to.
type GoType struct {
	Name  string `json:"name"`
	Value *Type  `json:"value"`
}

// goTypes is the GoTypes of one hit. It has no size if the hit lacks their address.
type goTypes struct {
	GoTypes
	start uint64
}

func (s *Decoder) read(l *Layout, raw []byte) {
	s.values.Read(raw)
	if s.types = (goTypes{}); l.Go == nil {
		return
	}
	last := 0
	for i := range l.Args {
		for _, p := range l.Args[i].Pieces {
			if !p.Hole {
				last++
			}
		}
	}
	if last < len(s.values.Pieces) {
		s.types = goTypes{*l.Go, s.values.Pieces[last].Addr}
	}
}

// recorded returns the memory at an address if at least n bytes of it were recorded, or else nil.
func (s *Decoder) recorded(addr uint64, n int) []byte {
	if r := s.values.Memory.Region(event.Bytes, addr); r != nil && !r.Fault && len(r.Data) >= n {
		return r.Data
	}
	return nil
}

// descriptor returns the address of the dynamic type of the interface whose bytes are b, or 0.
func (s *Decoder) descriptor(t *Type, b []byte) uint64 {
	if t.Interface == GoAny {
		return number(b)
	} else if table := s.recorded(number(b), GoTableType+wordSize); table != nil {
		return number(table[GoTableType:])
	}
	return 0
}

// typeName returns the name of an interface's dynamic type, or nil. A type that reflection
// has made, or that of a plugin, keeps its name elsewhere.
func (s *Decoder) typeName(t *Type, b []byte) (name []byte, cut bool) {
	addr := s.descriptor(t, b)
	descriptor := s.recorded(addr, gotype.HeaderSize)
	if descriptor == nil || addr-s.types.start >= s.types.Size {
		return nil, false
	}
	return gotype.NameOf(descriptor, s.recorded(s.types.start+number(descriptor[gotype.NameAt:][:4]), 0))
}

// dynamic returns the type and the bytes of an interface's value, if those were recorded.
func (s *Decoder) dynamic(t *Type, b []byte) (known GoType, in span, ok bool) {
	addr := s.descriptor(t, b)
	if known, ok = s.types.Known[addr-s.types.start]; !ok || addr == 0 {
		return known, in, false
	}
	in.bytes = s.recorded(number(b[wordSize:]), known.Value.Size)
	return known, in, len(in.bytes) >= known.Value.Size
}

// showInterface reports whether enough was recorded to show more than the two words.
func (s *Decoder) showInterface(t *Type, in span, at int) bool {
	b, ok := in.known(at, 2*wordSize)
	if !ok || s.types.Size == 0 {
		return false
	} else if number(b) == 0 {
		s.w.Pointer(0)
		return true
	}
	name, cut := s.typeName(t, b)
	if name == nil {
		return false
	}
	s.w.BeginStruct(value.Plain)
	s.w.Field("type")
	s.w.String(name, cut)
	if text, cut := s.errorText(t, b); text != nil {
		s.w.Field("text")
		s.w.String(text, cut)
	} else if known, in, ok := s.dynamic(t, b); ok && known.Value.Kind != Struct && known.Value.Elem == nil {
		s.w.Field("value")
		s.show(known.Value, in, 0)
	} else {
		s.w.Field("data")
		s.w.Pointer(number(b[wordSize:]))
	}
	s.w.EndStruct(false)
	return true
}

// errorText returns what the Error method of an interface would, or the start of that, or nil.
// It is valid until the next call.
func (s *Decoder) errorText(t *Type, b []byte) (text []byte, cut bool) {
	w := goText{s: s, text: slices.Grow(s.lastError[:0], 1)}
	w.addInterface(t, b)
	if s.lastError = w.text; w.cut && len(w.text) == 0 {
		return nil, false
	}
	return w.text, w.cut
}

// A goText does what the Error and String methods of the standard library's types do. It
// stops at the first part that was not recorded.
type goText struct {
	s    *Decoder
	text []byte
	cut  bool
	// values counts the interfaces that have been entered, which bounds a cycle.
	values int
}

// A goValue is a struct of a known type.
type goValue struct {
	typ *Type
	in  span
}

// field returns nil if there is no such field of at least that size.
func (v goValue) field(name string, size int) (*Type, []byte) {
	for _, f := range v.typ.Fields {
		if b, ok := v.in.known(f.Offset, size); ok && f.Name == name {
			return f.Type, b
		}
	}
	return nil, nil
}

// isSet reports whether an interface is not nil, or at word 1 whether a string is not empty.
func (v goValue) isSet(name string, word int) bool {
	_, b := v.field(name, 2*wordSize)
	return b == nil || number(b[word*wordSize:]) != 0
}

func (w *goText) add(text string) {
	if !w.cut {
		w.text = append(w.text, text...)
	}
}

// counted returns a string or a slice of bytes, as far as it was recorded.
func (w *goText) counted(v goValue, name string) (data []byte, whole bool) {
	_, b := v.field(name, 2*wordSize)
	if b == nil {
		return nil, false
	}
	data, length := w.s.recorded(number(b), 0), number(b[wordSize:])
	return data[:min(uint64(len(data)), length)], uint64(len(data)) >= length
}

// addFields adds string fields, each followed by a literal text.
func (w *goText) addFields(v goValue, pairs ...string) {
	for i := 0; i < len(pairs) && !w.cut; i += 2 {
		data, whole := w.counted(v, pairs[i])
		w.text, w.cut = append(w.text, data...), !whole
		w.add(pairs[i+1])
	}
}

func (w *goText) addQuoted(v goValue, name string) {
	data, whole := w.counted(v, name)
	w.cut = w.cut || !whole
	w.add(strconv.Quote(string(data)))
}

func (w *goText) addInner(v goValue, name string) {
	if t, b := v.field(name, 2*wordSize); b == nil {
		w.cut = true
	} else {
		w.addInterface(t, b)
	}
}

func (w *goText) addInterface(t *Type, b []byte) {
	const maxValues = 8
	known, in, ok := w.s.dynamic(t, b)
	if w.values++; w.cut || !ok || w.values > maxValues {
		w.cut = true
		return
	}
	v := goValue{known.Value, in}
	switch known.Name {
	case "syscall.Errno":
		w.add(syscall.Errno(number(in.bytes)).Error())
	case "*errors.errorString":
		w.addFields(v, "s", "")
	case "*fmt.wrapError", "*fmt.wrapErrors":
		w.addFields(v, "msg", "")
	case "context.deadlineExceededError":
		w.add("context deadline exceeded")
	case "*poll.DeadlineExceededError":
		w.add("i/o timeout")
	case "poll.errNetClosing":
		w.add("use of closed network connection")
	case "*net.UnixAddr":
		w.addFields(v, "Name", "")
	case "*net.TCPAddr", "*net.UDPAddr":
		w.addEndpoint(v)
	default:
		w.addWrapper(known.Name, v)
	}
}

func (w *goText) addWrapper(name string, v goValue) {
	switch name {
	case "*fs.PathError":
		w.addFields(v, "Op", " ", "Path", "")
	case "*os.LinkError":
		w.addFields(v, "Op", " ", "Old", " ", "New", "")
	case "*os.SyscallError":
		w.addFields(v, "Syscall", "")
	case "*strconv.NumError":
		w.add("strconv.")
		w.addFields(v, "Func", ": parsing ")
		w.addQuoted(v, "Num")
	case "*url.Error":
		w.addFields(v, "Op", " ")
		w.addQuoted(v, "URL")
	case "*net.OpError":
		if w.addFields(v, "Op", ""); v.isSet("Net", 1) {
			w.add(" ")
			w.addFields(v, "Net", "")
		}
		separator := " "
		for _, end := range []string{"Source", "Addr"} {
			if v.isSet(end, 0) {
				w.add(separator)
				w.addInner(v, end)
				separator = "->"
			}
		}
	default:
		w.cut = true
	}
	w.add(": ")
	w.addInner(v, "Err")
}

func (w *goText) addEndpoint(v goValue) {
	ip, whole := w.counted(v, "IP")
	_, port := v.field("Port", wordSize)
	addr, valid := netip.AddrFromSlice(ip)
	if w.cut = w.cut || !whole || port == nil || !valid && len(ip) > 0; w.cut {
		return
	}
	bracketed := addr.Unmap().Is6()
	if bracketed {
		w.add("[")
	}
	if valid {
		w.add(addr.Unmap().String())
	}
	if v.isSet("Zone", 1) {
		w.add("%")
		w.addFields(v, "Zone", "")
	}
	if bracketed {
		w.add("]")
	}
	w.add(":" + strconv.FormatInt(int64(number(port)), 10))
}
