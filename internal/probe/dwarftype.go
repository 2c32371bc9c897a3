package probe

import (
	"debug/dwarf"
	"fmt"
	"strings"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/debuginfo"
)

// A language is a family of DW_LANG codes.
type language uint8

const (
	languageOther language = iota
	languageC
	languageCPP
	languageGo
	languageRust
)

func languageOf(e debuginfo.Entry) language {
	if !e.Valid() {
		return languageOther
	}
	switch e.Unit.Language() {
	case 0x01, 0x02, 0x0c, 0x1d, 0x2c:
		return languageC
	case 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b:
		return languageCPP
	case 0x16:
		return languageGo
	case 0x1c:
		return languageRust
	}
	return languageOther
}

// Go's own attribute of types, and the values of reflect.Kind that matter here.
const (
	attrGoKind = 0x2900

	goChan, goFunc, goInterface, goMap, goSlice, goString = 18, 19, 20, 21, 23, 24
)

// Bounds on what a file may claim of a type.
const (
	maxTypeChain = 32
	maxTypeSize  = 1 << 30
	maxMembers   = 4096
)

// typeOf returns the type of a variable or a member, which is never void.
func typeOf(e debuginfo.Entry) *sourceType {
	if t := readType(e.Type(), 0); t != nil {
		return t
	}
	return &sourceType{kind: Opaque}
}

func readType(e debuginfo.Entry, depth int) *sourceType {
	t := &sourceType{kind: Opaque, name: typeName(e, 0)}
	builtIn := false
	for isAlias(e.Tag()) || e.Value(dwarf.AttrSignature).Present() {
		if depth++; depth > maxTypeChain {
			return t
		}
		kind := e.Value(attrGoKind).Number
		builtIn = builtIn || kind == goChan || kind == goFunc || kind == goMap || kind == goInterface
		if e.Value(dwarf.AttrSignature).Present() {
			e = e.Value(dwarf.AttrSignature).Entry()
		} else {
			e = e.Type()
		}
	}
	t.size = int(min(e.Value(dwarf.AttrByteSize).Number, maxTypeSize))
	switch e.Tag() {
	case 0:
		return nil
	case dwarf.TagBaseType:
		t.readBase(e)
	case dwarf.TagEnumerationType:
		t.readEnum(e, depth)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType, dwarf.TagSubroutineType:
		// Go's maps and channels point to the runtime's own structures, which are not shown.
		if t.kind, t.size = Pointer, 8; !builtIn && e.Tag() != dwarf.TagSubroutineType {
			t.elem = func() *sourceType { return readType(e.Type(), 0) }
		}
	case dwarf.TagArrayType:
		t.readArray(e, depth)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		t.readStruct(e)
	}
	return t
}

func isAlias(tag dwarf.Tag) bool {
	return tag == dwarf.TagTypedef || tag == dwarf.TagConstType || tag == dwarf.TagVolatileType || tag == dwarf.TagRestrictType || tag == dwarf.TagAtomicType
}

func (t *sourceType) readBase(e debuginfo.Entry) {
	const boolean, complexFloat, float, signed, signedChar, unsigned, unsignedChar, utf = 2, 3, 4, 5, 6, 7, 8, 16
	encoding := e.Value(dwarf.AttrEncoding).Number
	switch {
	case encoding == complexFloat && (t.size == 8 || t.size == 16):
		half := &sourceType{kind: Float, size: t.size / 2}
		t.kind, t.members = Struct, func() []member { return []member{{"real", half, 0, 0}, {"imag", half, 8 * half.size, 0}} }
	case !isWidth(t.size):
	case encoding == boolean:
		t.kind = Bool
	case encoding == float && t.size >= 4:
		t.kind = Float
	// int8_t and unsigned char are numbers far more often than text.
	case (encoding == signedChar || encoding == unsignedChar) && t.size == 1 && e.Name() == "char":
		t.kind, t.signed = Char, encoding == signedChar
	case encoding == signed || encoding == signedChar:
		t.kind = Signed
	case encoding == unsigned || encoding == unsignedChar || encoding == utf:
		t.kind = Unsigned
	}
}

func (t *sourceType) readEnum(e debuginfo.Entry, depth int) {
	if !isWidth(t.size) {
		return
	}
	t.kind = Unsigned
	if base := readType(e.Type(), depth+1); base != nil && base.isSigned() {
		t.kind = Signed
	}
	t.enumerators = func() (all []Enumerator) {
		for c := range e.Children() {
			if c.Tag() == dwarf.TagEnumerator && len(all) < maxMembers {
				all = append(all, Enumerator{Printable(c.Name()), t.normal(c.Value(dwarf.AttrConstValue).Number)})
			}
		}
		return all
	}
}

// normal cuts v to the type's size, and extends its sign if the type is signed.
func (t *sourceType) normal(v uint64) int64 {
	spare := 64 - 8*t.size
	if t.isSigned() {
		return int64(v<<spare) >> spare
	}
	return int64(v << spare >> spare)
}

// dimensions returns the lengths of an array, outermost first. One that is not constant is 0.
func dimensions(array debuginfo.Entry) (lengths []int) {
	for c := range array.Children() {
		if c.Tag() != dwarf.TagSubrangeType || len(lengths) == maxTypeChain {
			break
		}
		var length uint64
		if count := c.Value(dwarf.AttrCount); count.Constant() {
			length = count.Number
		} else if last := c.Value(dwarf.AttrUpperBound); last.Constant() {
			length = last.Number + 1
		}
		lengths = append(lengths, int(min(length, maxTypeSize)))
	}
	return lengths
}

func (t *sourceType) readArray(e debuginfo.Entry, depth int) {
	lengths := dimensions(e)
	if depth >= maxTypeChain || lengths == nil {
		return
	}
	inner := readType(e.Type(), depth+1)
	for i := len(lengths) - 1; inner != nil; i-- {
		elem := inner
		inner = &sourceType{kind: Array, name: t.name, length: lengths[i], size: min(lengths[i]*elem.size, maxTypeSize), elem: func() *sourceType { return elem }}
		if i == 0 {
			*t = *inner
			return
		}
	}
}

func (t *sourceType) readStruct(e debuginfo.Entry) {
	t.kind, t.union = Struct, e.Tag() == dwarf.TagUnionType
	t.members = lazy(func() (all []member) {
		for c := range e.Children() {
			if m, ok := readMember(c); ok && len(all) < maxMembers {
				all = append(all, m)
			}
		}
		return all
	})
	switch kind := e.Value(attrGoKind).Number; {
	case t.size == 16 && e.Name() == "runtime.eface":
		t.iface = GoAny
	case t.size == 16 && e.Name() == "runtime.iface" && t.name == "error":
		t.iface = GoError
	case t.size == 16 && e.Name() == "runtime.iface":
		t.iface = GoOther
	case t.size == 16 && (kind == goString || languageOf(e) == languageRust && t.name == "&str"):
		t.kind = GoString
	case t.size == 24 && kind == goSlice:
		t.kind, t.elem = GoSlice, func() *sourceType {
			if m := t.members(); m != nil && m[0].typ.elem != nil {
				return m[0].typ.elem()
			}
			return nil
		}
	}
}

func readMember(e debuginfo.Entry) (m member, ok bool) {
	if e.Tag() != dwarf.TagMember && e.Tag() != dwarf.TagInheritance || e.Value(dwarf.AttrDeclaration).Present() {
		return m, false
	}
	at := e.Value(dwarf.AttrDataMemberLoc)
	if at.Block != nil { // before DWARF 4, or a virtual base class
		c := cursor.Cursor{Data: at.Block}
		if op, offset := c.Byte(), c.ULEB(); op == opPlusUconst && !c.More() {
			at.Number = offset
		} else {
			return m, false
		}
	}
	m = member{name: e.Name(), typ: typeOf(e), bits: int(min(e.Value(dwarf.AttrBitSize).Number, 64))}
	offset := 8*at.Number + e.Value(dwarf.AttrDataBitOffset).Number
	if fromTop := e.Value(dwarf.AttrBitOffset); fromTop.Present() {
		offset += 8*e.Value(dwarf.AttrByteSize).Number - fromTop.Number - uint64(m.bits)
	}
	m.bitOffset = int(offset)
	return m, offset < 8*maxTypeSize
}

// typeName spells a type much as C would.
func typeName(e debuginfo.Entry, depth int) string {
	const longest = 256
	name := e.Name()
	if name = name[:min(len(name), longest)]; depth > maxTypeChain {
		return "?"
	}
	keyword := func(word string) string {
		if name != "" && languageOf(e) != languageC {
			return name
		}
		return strings.TrimSpace(word + " " + name)
	}
	inner := func() string { return typeName(e.Type(), depth+1) }
	switch tag := e.Tag(); {
	case tag == 0:
		return "void"
	case tag == dwarf.TagStructType || tag == dwarf.TagClassType:
		return keyword("struct")
	case tag == dwarf.TagUnionType:
		return keyword("union")
	case tag == dwarf.TagEnumerationType:
		return keyword("enum")
	case name != "":
		return name
	case tag == dwarf.TagPointerType:
		return inner() + "*"
	case tag == dwarf.TagReferenceType || tag == dwarf.TagRvalueReferenceType:
		return inner() + "&"
	case tag == dwarf.TagSubroutineType:
		return inner() + "()"
	case tag == dwarf.TagConstType && e.Type().Tag() != dwarf.TagPointerType && e.Type().Tag() != dwarf.TagArrayType:
		return "const " + inner()
	case tag == dwarf.TagArrayType:
		name = inner()
		for _, length := range dimensions(e) {
			name += strings.Replace(fmt.Sprintf("[%d]", length), "[0]", "[]", 1)
		}
		return name
	}
	return inner()
}
