package probe

import "slices"

// A sourceType is a type of the program, from DWARF or BTF. What it refers to
// is read on demand, since types form cycles. A nil one is void.
type sourceType struct {
	// kind is never Hex, String or Chars.
	kind Kind
	name string
	size int
	// signed applies to a Char, and union to a Struct.
	signed, union bool
	iface         Interface
	// elem is for a Pointer, an Array or a GoSlice, and length for an Array.
	elem   func() *sourceType
	length int
	// members is for a Struct, a GoString or a GoSlice.
	members     func() []member
	enumerators func() []Enumerator
}

// A member with no name is an anonymous struct or union, or a base class.
type member struct {
	name      string
	typ       *sourceType
	bitOffset int
	bits      int // if it is a bitfield
}

// untyped is the type of a register or of a word of memory.
var untyped = &sourceType{kind: Unsigned, size: 8}

// isInteger reports whether a value goes in one general register.
func (t *sourceType) isInteger() bool {
	return slices.Contains([]Kind{Signed, Unsigned, Bool, Char, Pointer}, t.kind) && isWidth(t.size)
}

func isWidth(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

func (t *sourceType) isSigned() bool { return t.kind == Signed || t.kind == Char && t.signed }

// fields returns the members, with those of nameless ones in their place.
func (t *sourceType) fields() (all []member) {
	budget := 4096
	var add func(t *sourceType, base, depth int)
	add = func(t *sourceType, base, depth int) {
		if t.members == nil || depth > 8 || budget <= 0 {
			return
		}
		members := t.members()
		budget -= len(members) + 1
		for _, m := range members {
			if m.bitOffset += base; m.name == "" {
				add(m.typ, m.bitOffset, depth+1)
				continue
			}
			if t.union && m.typ.kind == Pointer { // which member is in use is not known, so none is followed
				shy := *m.typ
				shy.union, m.typ = true, &shy
			}
			all = append(all, m)
		}
	}
	add(t, 0, 0)
	return all
}

// container returns the bytes that hold a member, and how far up in them it is if it is a bitfield.
func (m *member) container() (offset, size, shift int) {
	if size = m.typ.size; m.bits == 0 || !isWidth(size) {
		return m.bitOffset / 8, size, 0
	}
	if offset = m.bitOffset / 8 / size * size; m.bitOffset+m.bits > 8*(offset+size) { // in a packed struct
		offset = m.bitOffset / 8
		for size = 1; size < 8 && m.bitOffset+m.bits > 8*(offset+size); {
			size *= 2
		}
	}
	return offset, size, m.bitOffset - 8*offset
}

// The most that is shown of one value.
const (
	maxValue    = 512 // bytes
	maxElements = 32
	maxNesting  = 4
)

// A describer makes the Type of one argument.
type describer struct{ budget int }

func describe(t *sourceType) *Type { return (&describer{budget: 256}).describe(t, 0) }

func (d *describer) describe(t *sourceType, depth int) *Type {
	out := &Type{Kind: t.kind, Name: Printable(t.name), Size: t.size}
	var elem *sourceType
	if d.budget--; t.elem != nil {
		elem = t.elem()
	}
	nests := depth < maxNesting && d.budget > 0
	switch t.kind {
	case Signed, Unsigned:
		if t.enumerators != nil {
			out.Enumerators = t.enumerators()
		}
	case Pointer:
		switch {
		case elem == nil || t.union:
		case elem.kind == Char:
			out.Kind = String
		case depth == 0 && elem.kind == Struct && elem.size <= maxValue:
			if pointee := d.describe(elem, 1); pointee.Kind == Struct {
				out.Elem = pointee
			}
		}
	case Array:
		switch {
		case elem != nil && elem.kind == Char && t.size > 0:
			out.Kind = Chars
		case elem != nil && (nests || elem.members == nil && elem.elem == nil) && t.length > 0 && t.length <= maxElements && elem.size*t.length == t.size:
			out.Len, out.Elem = t.length, d.describe(elem, depth+1)
		default:
			out.Kind = Opaque
		}
	case GoSlice:
		if out.Elem = (&Type{Kind: Opaque}); elem != nil && nests {
			out.Elem = d.describe(elem, depth+1)
		} else if elem != nil {
			out.Elem.Size = elem.size
		}
	case Struct:
		if out.Interface = t.iface; nests {
			out.Fields = d.fields(t, depth)
		}
		if out.Fields == nil {
			out.Kind = Opaque
		}
	}
	return out
}

func (d *describer) fields(t *sourceType, depth int) (fields []Field) {
	for _, m := range t.fields() {
		offset, size, shift := m.container()
		if size <= 0 || offset < 0 || offset >= t.size {
			continue
		}
		if m.bits != 0 && isWidth(t.size-offset) { // a container may overhang a packed struct
			size = min(size, t.size-offset)
		}
		f := Field{Name: Printable(m.name), Offset: offset, Type: d.describe(m.typ, depth+1)}
		if m.bits != 0 {
			f.Type.Size, f.Type.Bits, f.Type.Shift = size, m.bits, shift
		}
		if offset+size > t.size || m.bits != 0 && (!m.typ.isInteger() || shift+m.bits > 8*size) || len(fields) == maxValue {
			return nil
		}
		fields = append(fields, f)
	}
	slices.SortStableFunc(fields, func(a, b Field) int { return a.Offset - b.Offset })
	return fields
}
