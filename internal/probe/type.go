package probe

// A Type says how the bytes of a value are shown. Types form no cycles.
type Type struct {
	Kind Kind
	// Name is as in the source, such as "const char *". It may be "".
	Name string
	// Size is in bytes. It is 8 for Pointer and String, 16 for GoString and 24 for GoSlice.
	Size int
	// Bits, if not 0, makes an integer a bitfield: that many bits, Shift up from the lowest of Size bytes.
	Bits, Shift int
	// Elem is what an Array or GoSlice holds. For a Pointer it is the Struct to
	// read and show, or nil to show the address. Only an argument's own type
	// has a pointer with an Elem.
	Elem *Type
	// Len is the number of elements in an Array.
	Len int
	// Fields are the members of a Struct, by offset.
	Fields []Field
	// Enumerators, if there are any, name values of a Signed or Unsigned.
	Enumerators []Enumerator
	// Interface is set for a Struct that is one of Go's interfaces.
	Interface Interface
}

// Kind is a way to show a value.
type Kind uint8

// The kinds.
const (
	Hex      Kind = iota // an unsigned integer, in hexadecimal
	Signed               // in decimal
	Unsigned             // in decimal
	Bool
	Char     // one byte, as a character
	Float    // of 4 or 8 bytes
	Pointer  // an address
	String   // the address of text that ends with a NUL
	Chars    // Size bytes of text in place, which a NUL may end early
	Array    // Len times Elem, in place
	Struct   // Fields, in place
	GoString // an address and a length
	GoSlice  // an address, a length and a capacity
	Opaque   // Size bytes with no better way to be shown
)

// Field is a member of a Struct.
type Field struct {
	Name   string
	Offset int
	Type   *Type
}

// Enumerator is a named value. For an unsigned type, Value holds its bit pattern.
type Enumerator struct {
	Name  string
	Value int64
}
