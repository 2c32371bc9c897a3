// Package gotype reads the type descriptors that a 64-bit Go program carries for its
// garbage collector and for reflection. Stripping leaves them, and they name every field,
// so they give the layout of the runtime's own structures in each version.
package gotype

import (
	"bytes"
	"encoding/binary"
	"iter"

	"sysreel/internal/binary/cursor"
)

// The offsets of the fields of internal/abi.Type, and its size.
const (
	flagsAt = 20
	kindAt  = 23
	// NameAt holds 32 bits: how far the type's name is from the start of the descriptors.
	NameAt     = 40
	HeaderSize = 48
)

const (
	flagUncommon, flagExtraStar = 1, 2
	kindMask                    = 31
	kindPointer, kindStruct     = 22, 25
	lastScalar                  = 16
)

// Types are the descriptors of one program.
type Types struct {
	// Start is the address of Data.
	Start uint64
	Data  []byte
	// Shifted says that the lowest bit of a field's offset is a flag, as it is before Go 1.19.
	Shifted bool
}

// Type is one descriptor. The zero value is no type, and has no name and no fields.
type Type struct {
	in *Types
	// Offset is from the start of the descriptors.
	Offset uint64
}

// At returns the type whose descriptor is at an address.
func (ts *Types) At(addr uint64) Type {
	if offset := addr - ts.Start; offset < uint64(len(ts.Data)) && uint64(len(ts.Data))-offset >= HeaderSize {
		return Type{ts, offset}
	}
	return Type{}
}

// Named yields the types that reflection prints as name, such as "*fs.PathError". Packages
// may share a name, so there can be several.
func (ts *Types) Named(name string) iter.Seq[Type] {
	// A type shares its name with the pointer to it, and has a flag that drops the star.
	stored := name
	if name[0] != '*' {
		stored = "*" + name
	}
	const maxPlaces = 16
	return func(yield func(Type) bool) {
		places := 0
		for at := range occurrences(ts.Data, append([]byte{byte(len(stored))}, stored...)) {
			if places++; places > maxPlaces {
				return
			}
			for use := range occurrences(ts.Data, binary.LittleEndian.AppendUint32(nil, uint32(at-1))) {
				t := ts.At(ts.Start + use - NameAt)
				if (ts.Start+use)%8 == 0 && t.plausible() && t.Name() == name && !yield(t) {
					return
				}
			}
		}
	}
}

func occurrences(data, what []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := 0; ; at++ {
			i := bytes.Index(data[at:], what)
			if at += i; i < 0 || !yield(uint64(at)) {
				return
			}
		}
	}
}

// Find returns the struct, pointer or number type of a package that goes by a name.
func (ts *Types) Find(packagePath, name string) Type {
	for t := range ts.Named(name) {
		// Only a type with methods records its package. A struct does so for unexported fields too.
		if t.methodsPackage() == packagePath || t.kind() == kindStruct && t.in.name(t.uint(HeaderSize, 8)-ts.Start) == packagePath {
			return t
		}
	}
	return Type{}
}

func (t Type) methodsPackage() string {
	after := uint64(HeaderSize)
	switch kind := t.kind(); {
	case t.uint(flagsAt, 1)&flagUncommon == 0:
		return ""
	case kind == kindPointer:
		after += 8
	case kind == kindStruct:
		after += 32
	case kind > lastScalar:
		return ""
	}
	return t.in.name(t.uint(after, 4))
}

// plausible tells a descriptor from other bytes that happen to hold the offset of a name.
func (t Type) plausible() bool {
	alignment := t.uint(flagsAt+1, 1)
	return t.kind() != 0 && alignment != 0 && 8%alignment == 0 && t.Size()%alignment == 0 && t.uint(8, 8) <= t.Size()
}

func (t Type) uint(at uint64, size int) uint64 {
	if t.in == nil {
		return 0
	}
	c := cursor.At(t.in.Data, t.Offset+at)
	return c.Uint(size)
}

func (t Type) kind() uint64 { return t.uint(kindAt, 1) & kindMask }

// Valid reports whether t is a type.
func (t Type) Valid() bool { return t.in != nil }

// Size returns the bytes that a value takes.
func (t Type) Size() uint64 { return t.uint(0, 8) }

// Word returns the 8 bytes at an offset into the descriptor.
func (t Type) Word(at uint64) uint64 { return t.uint(at, 8) }

// Name returns the type's name as reflection prints it.
func (t Type) Name() string {
	offset := t.uint(NameAt, 4)
	if t.in == nil || offset > uint64(len(t.in.Data)) {
		return ""
	}
	name, _ := NameOf(t.in.Data[t.Offset:], t.in.Data[offset:])
	return string(name)
}

// NameOf returns a type's name, given its descriptor of at least HeaderSize bytes and the
// bytes that NameAt leads to. cut says that those end before the name does.
func NameOf(descriptor, encoded []byte) (name []byte, cut bool) {
	name, cut = decodeName(encoded)
	if descriptor[flagsAt]&flagExtraStar != 0 && len(name) > 0 {
		name = name[1:]
	}
	return name, cut
}

// decodeName reads a byte of flags, a length and a text.
func decodeName(encoded []byte) (name []byte, cut bool) {
	const longest = 1024
	c := cursor.At(encoded, 1)
	size := c.ULEB()
	if c.Bad {
		return nil, true
	}
	name = c.Bytes(min(size, longest, uint64(len(encoded)-c.Pos)))
	return name, uint64(len(name)) < size
}

func (ts *Types) name(offset uint64) string {
	name, _ := decodeName(ts.Data[min(offset, uint64(len(ts.Data))):])
	return string(name)
}

// Elem returns what a pointer points to.
func (t Type) Elem() Type {
	if t.kind() != kindPointer {
		return Type{}
	}
	return t.in.At(t.uint(HeaderSize, 8))
}

// Field returns the type and the offset of a struct's field. The type is not Valid if there is none.
func (t Type) Field(name string) (field Type, offset uint64) {
	const fieldSize, maxFields = 24, 1024
	if t.kind() != kindStruct {
		return Type{}, 0
	}
	fields, count := Type{t.in, t.uint(HeaderSize+8, 8) - t.in.Start}, min(t.uint(HeaderSize+16, 8), maxFields)
	for at := uint64(0); at < count*fieldSize; at += fieldSize {
		if t.in.name(fields.uint(at, 8)-t.in.Start) != name {
			continue
		}
		field, offset = t.in.At(fields.uint(at+8, 8)), fields.uint(at+16, 8)
		if t.in.Shifted {
			offset >>= 1
		}
		if offset <= t.Size() && field.Size() <= t.Size()-offset {
			return field, offset
		}
	}
	return Type{}, 0
}
