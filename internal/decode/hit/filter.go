package hit

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sysreel/internal/event"
	"sysreel/internal/selection/filter"
)

// Predicate compiles a filter on the hits of a probe, whose Source has the given
// Format. A test of a value that was not captured fails. The result is not safe
// for concurrent use.
func Predicate(format, text string) (func(*event.Sample) bool, error) {
	layout, err := ParseLayout(format)
	if err != nil {
		return nil, err
	}
	e, err := filter.ParseFields(text)
	if err != nil {
		return nil, err
	}
	return filter.Compile(e, layout.bind)
}

// A selector finds one value among a hit's arguments.
type selector struct {
	Decoder
	layout *Layout
	args   []Argument // up to the one that is tested
	// offsets has one for the argument, and one more for what each pointer on the way leads to.
	offsets []int
	// counts is beside offsets. For a Go slice, it says how many elements there must be.
	counts []uint64
	typ    *Type
	// shown is "type" or "text" for that part of an interface.
	shown string
}

// pathStep matches a member after a dot or an arrow, or an index.
var pathStep = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(?:\.|->)(\w+)|\[(\d{1,4})\])`) })

func (l *Layout) bind(test filter.Test) (func(*event.Sample) bool, error) {
	name, path := strings.TrimPrefix(test.Name, "$"), ""
	if end := strings.IndexAny(name, ".-["); end >= 0 {
		name, path = name[:end], name[end:]
	}
	i := slices.IndexFunc(l.Args, func(a Argument) bool { return a.Name == name })
	switch {
	case i < 0 && test.Name == "comm":
		holds, err := test.Text()
		return func(s *event.Sample) bool { return holds(s.Name()) }, err
	case i < 0 && test.Name == "cpu":
		holds, err := test.Integer(true)
		return func(s *event.Sample) bool { return holds(uint64(s.CPU)) }, err
	case i < 0:
		var names []string
		for _, a := range l.Args {
			names = append(names, a.Name)
		}
		return nil, fmt.Errorf("the probe has no argument %s; a filter can test %s", name, strings.Join(append(names, "comm", "cpu"), ", "))
	case l.Args[i].Absent != "":
		return func(*event.Sample) bool { return false }, nil
	}
	s := &selector{layout: l, args: l.Args[:i+1], offsets: []int{0}, counts: []uint64{0}, typ: l.Args[i].Type}
	for path != "" {
		m := pathStep().FindStringSubmatch(path)
		if m == nil {
			return nil, fmt.Errorf("want .MEMBER, ->MEMBER or [INDEX] at %s", path)
		}
		index, _ := strconv.Atoi(m[2])
		if err := s.step(m[1], index); err != nil {
			return nil, fmt.Errorf("%s %w", strings.TrimSuffix(test.Name, path), err)
		}
		path = path[len(m[0]):]
	}
	holds, err := s.compare(test)
	return func(sample *event.Sample) bool {
		b, ok := s.find(sample.Raw)
		return ok && holds(b)
	}, err
}

// step moves on to a member, or if that is "" to an element.
func (s *selector) step(member string, index int) error {
	t := s.typ
	follow := func(count int) { s.offsets, s.counts = append(s.offsets, 0), append(s.counts, uint64(count)) }
	switch {
	case s.shown != "":
		return errors.New("is a string")
	case t.Interface != "" && (member == "type" || member == "text"):
		s.shown = member
		return nil
	case t.Kind == Pointer && t.Elem == nil:
		return errors.New("points to memory that is not captured; make the value an argument of the probe")
	case t.Kind == Pointer && member != "":
		follow(0)
		t = t.Elem
	case member != "":
	case t.Elem == nil:
		return errors.New("has no elements")
	case t.Kind == GoSlice && (index < MaxElements || t.Elem.IsByte()):
		follow(index + 1)
	case t.Kind == Pointer && index == 0:
		follow(0)
	case t.Kind != Array || index >= t.Len:
		return fmt.Errorf("has no element %d that is captured", index)
	}
	offset := &s.offsets[len(s.offsets)-1]
	if member == "" {
		*offset, s.typ = *offset+index*t.Elem.Size, t.Elem
		return nil
	}
	i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == member })
	if i < 0 {
		return fmt.Errorf("has no member %s", member)
	}
	*offset, s.typ = *offset+t.Fields[i].Offset, t.Fields[i].Type
	return nil
}

// find returns the bytes of the value in a hit.
func (s *selector) find(raw []byte) (b []byte, ok bool) {
	s.read(s.layout, raw)
	pieces := s.values.Pieces
	for i := range s.args {
		if s.args[i].Absent == "" {
			pieces = s.assemble(&s.args[i], pieces)
		}
	}
	in, last := span{s.bytes, s.gaps}, len(s.offsets)-1
	for i, offset := range s.offsets[:last] {
		pointer, ok := in.known(offset, wordSize)
		length, _ := in.known(offset+wordSize, wordSize)
		r := s.values.Memory.Region(event.Bytes, number(pointer))
		if !ok || number(length) < s.counts[i+1] || r == nil || r.Fault {
			return nil, false
		}
		in = span{bytes: r.Data}
	}
	size := min(s.typ.Size, MaxValue)
	if s.typ.Kind == GoString || s.typ.Kind == GoSlice || s.typ.Interface != "" {
		size = 2 * wordSize
	}
	return in.known(s.offsets[last], size)
}

// known returns n bytes of a span, if they were all captured.
func (in span) known(at, n int) (b []byte, ok bool) {
	if at < 0 || at > len(in.bytes) || n > len(in.bytes)-at || slices.ContainsFunc(in.gaps, func(g gap) bool { return g.end > at && at+n > g.start }) {
		return nil, false
	}
	return in.bytes[at : at+n], true
}

// compare compiles a test of the bytes that find returns.
func (s *selector) compare(test filter.Test) (func([]byte) bool, error) {
	t := s.typ
	isNull := test.Operand == "NULL" || test.Operand == "nil"
	switch {
	case isNull && t.Interface != "" && s.shown == "":
		test.Operand = "0"
		holds, err := test.Integer(false)
		return func(b []byte) bool { return holds(number(b)) }, err
	case isNull && (t.Kind == String || t.Kind == Pointer || t.Kind == Hex):
		test.Operand = "0"
	case s.shown != "", t.Kind == String, t.Kind == Chars, t.Kind == GoString, t.Kind == GoSlice && t.Elem.IsByte(), t.Kind == Char && test.Quoted():
		holds, err := test.Text()
		return func(b []byte) bool {
			text, cut, ok := s.text(b)
			// The end of a text that was cut is not known, so it equals nothing.
			if cut && test.Operator != "~" {
				return test.Operator == "!="
			}
			return ok && holds(text)
		}, err
	case t.Kind == Struct, t.Kind == Array, t.Kind == GoSlice, t.Kind == Opaque, t.Size == 0, t.Size > wordSize:
		return nil, fmt.Errorf("%s is neither a number nor a string", test.Name)
	case t.Kind == Float && t.Size == 4:
		holds, err := test.Float(32)
		return func(b []byte) bool { return holds(float64(math.Float32frombits(uint32(number(b))))) }, err
	case t.Kind == Float:
		holds, err := test.Float(64)
		return func(b []byte) bool { return holds(math.Float64frombits(number(b))) }, err
	case t.Kind == Bool && (test.Operand == "true" || test.Operand == "false"):
		test.Operand = map[string]string{"false": "0", "true": "1"}[test.Operand]
	}
	for n, name := range t.Names {
		if name == test.Operand {
			test.Operand = strconv.FormatInt(n, 10)
		}
	}
	holds, err := test.Integer(t.Kind == Signed)
	return func(b []byte) bool { return holds(t.integer(b)) }, err
}

// text returns the text that a value is or points to.
func (s *selector) text(b []byte) (text []byte, cut, ok bool) {
	switch s.shown {
	case "type":
		text, cut = s.typeName(s.typ, b)
		return text, cut, text != nil
	case "text":
		text, cut = s.errorText(s.typ, b)
		return text, cut, text != nil
	}
	switch s.typ.Kind {
	case Char:
		return b, false, true
	case Chars:
		text, _, ended := bytes.Cut(b, []byte{0})
		return text, !ended && len(b) < s.typ.Size, true
	case String:
		if r := s.values.Memory.Region(event.String, number(b)); r != nil && !r.Fault {
			return r.Data, r.Cut, true
		}
		return nil, false, false
	}
	length := number(b[wordSize:])
	if r := s.values.Memory.Region(event.Bytes, number(b[:wordSize])); r != nil && !r.Fault {
		return r.Data[:min(uint64(len(r.Data)), length)], uint64(len(r.Data)) < length, true
	}
	return nil, false, length == 0
}
