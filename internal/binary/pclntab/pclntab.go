// Package pclntab reads the function table that the runtime of every Go program
// carries, stripped or not, from Go 1.18 on.
//
// debug/gosym decodes all functions up front, and does not give frame sizes.
package pclntab

import (
	"sort"

	"sysreel/internal/binary/cursor"
)

const (
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1
)

// The words of runtime.moduledata that have kept their places since Go 1.16.
const (
	moduleHeader   = 0
	moduleNames    = 1
	moduleFuncs    = 13
	moduleFuncsLen = 14
	moduleText     = 22
)

// The words of runtime.moduledata since Go 1.20. Before that, they came two places earlier.
const (
	moduleTypes    = 37
	moduleTypesEnd = 38
	moduleFuncData = 40
)

// Table is a program's function table. A nil Table has no functions.
type Table struct {
	size    int
	text    uint64
	quantum uint64
	count   int
	flagsAt uint64

	names, units, files, values, funcs []byte

	// These are set only by Find.
	types, typesEnd, funcData uint64
	read                      func(addr, size uint64) []byte
}

// Find looks through a program's initialised data for runtime.moduledata, and
// loads the table that it points to. That works where no section is named after
// the table, and gives the start of Go's code, which Go 1.26 no longer keeps in
// the table and which is not the start of .text when a C linker was used.
// read returns the program's bytes at an address, or nil.
func Find(data []byte, word int, read func(addr, size uint64) []byte) *Table {
	const maxCandidates = 4096
	for at, tried := 0, 0; at+(moduleText+1)*word <= len(data) && tried < maxCandidates; at += word {
		field := func(i int) uint64 {
			c := cursor.Cursor{Data: data, Pos: at + i*word}
			return c.Uint(word)
		}
		// The names follow the header, which is 8 bytes and 8 words, and its padding.
		header := field(moduleHeader)
		if gap := field(moduleNames) - header; gap < uint64(8+8*word) || gap > 128 || field(moduleFuncs) <= header {
			continue
		}
		tried++
		c := cursor.Cursor{Data: read(header, 4)}
		if magic := c.Uint(4); magic == magic118 || magic == magic120 {
			t := New(read(header, field(moduleFuncs)+field(moduleFuncsLen)-header), field(moduleText))
			shift := 0
			if magic == magic118 {
				shift = -2
			}
			if t != nil {
				t.types, t.typesEnd, t.funcData, t.read = field(moduleTypes+shift), field(moduleTypesEnd+shift), field(moduleFuncData+shift), read
			}
			return t
		}
	}
	return nil
}

// New reads the header of a table whose functions start at text. It returns nil if that is malformed.
func New(data []byte, text uint64) *Table {
	c := cursor.Cursor{Data: data}
	t := &Table{size: len(data), text: text, flagsAt: 41}
	if c.Uint(4) == magic118 {
		t.flagsAt = 37
	}
	c.Bytes(2)
	t.quantum = uint64(c.Byte())
	word := int(c.Byte())
	count := c.Uint(word)
	c.Bytes(2 * uint64(word))
	for _, part := range []*[]byte{&t.names, &t.units, &t.files, &t.values, &t.funcs} {
		*part = data[min(c.Uint(word), uint64(len(data))):]
	}
	if c.Bad || count >= uint64(len(t.funcs)/8) {
		return nil
	}
	t.count = int(count)
	return t
}

// Size returns the bytes that t occupies.
func (t *Table) Size() int {
	if t == nil {
		return 0
	}
	return t.size
}

// Types returns the bounds of the program's type descriptors, as Go 1.18 to 1.26 keep them.
func (t *Table) Types() (start, end uint64) { return t.types, t.typesEnd }

// Func is what the table says of one instruction.
type Func struct {
	Name  string
	Entry uint64
	File  string
	Line  int
	// FrameSize is how far the function has lowered the stack pointer, or -1 if
	// that does not lead to its caller.
	FrameSize int64
	// Outermost says that the function has no caller.
	Outermost bool
	// Depth is FrameSize for those functions too whose caller takes more than that to find.
	Depth int64
	// ID marks the functions that the runtime treats specially. Its values change between versions.
	ID byte

	record uint64 // the offset of its runtime._func
}

// The offsets of the fields of runtime._func, and its flags.
const (
	funcName = 4
	funcSP   = 16
	funcFile = 20
	funcLine = 24
	funcUnit = 32

	flagTopFrame = 1
	flagSPWrite  = 2
)

// Lookup describes the instruction at addr, if it is in a Go function.
func (t *Table) Lookup(addr uint64) (Func, bool) {
	if t == nil || addr < t.text {
		return Func{}, false
	}
	// The index has a pair of offsets, of code and of _func, for each function, and then the end of the code.
	start := func(i int) uint64 { return t.text + uint32At(t.funcs, 8*uint64(i)) }
	i := sort.Search(t.count+1, func(i int) bool { return start(i) > addr }) - 1
	if i < 0 || i == t.count {
		return Func{}, false
	}
	at := uint32At(t.funcs, 8*uint64(i)+4)
	field := func(offset uint64) uint64 { return uint32At(t.funcs, at+offset) }
	f := Func{Name: string(cursor.StringAt(t.names, field(funcName))), Entry: start(i)}
	// Padding and C code lie between functions, past the end of their tables.
	size, ok := t.value(field(funcSP), addr-f.Entry)
	if !ok {
		return Func{}, false
	}
	file, hasFile := t.value(field(funcFile), addr-f.Entry)
	if line, ok := t.value(field(funcLine), addr-f.Entry); ok && hasFile && file >= 0 && line > 0 {
		f.File = string(cursor.StringAt(t.files, uint32At(t.units, 4*(field(funcUnit)+uint64(file)))))
		f.Line = int(line)
	}
	c := cursor.At(t.funcs, at+t.flagsAt-1)
	f.ID = c.Byte()
	flags := c.Byte()
	f.FrameSize, f.Depth, f.record = size, size, at
	// A signal handler returns to the kernel's trampoline, whatever its flag says.
	f.Outermost = flags&flagTopFrame != 0 && f.Name != "runtime.sigtramp"
	// The runtime fakes calls to two functions, from any instruction.
	if flags&flagSPWrite != 0 || size < 0 || f.Name == "runtime.asyncPreempt" || f.Name == "runtime.sigpanic" {
		f.FrameSize = -1
	}
	return f, true
}

// uint32At returns a value that is no valid offset if there is none at offset.
func uint32At(data []byte, offset uint64) uint64 {
	c := cursor.At(data, offset)
	if v := c.Uint(4); !c.Bad {
		return v
	}
	return 1 << 32
}

// value decodes a table of (change of value, length of code) pairs up to an offset into the function.
func (t *Table) value(table, offset uint64) (int64, bool) {
	const maxPairs = 1 << 20
	c := cursor.At(t.values, table)
	v, end := int64(-1), uint64(0)
	for i := 0; table != 0 && i < maxPairs; i++ {
		change := c.ULEB()
		if change == 0 && i > 0 {
			break
		}
		v += int64(change>>1) ^ -int64(change&1)
		if end += c.ULEB() * t.quantum; offset < end {
			return v, true
		}
	}
	return 0, false
}
