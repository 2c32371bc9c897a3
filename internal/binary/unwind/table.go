package unwind

import (
	"cmp"
	"slices"
	"sort"

	"sysreel/internal/binary/cursor"
)

// Table is the call frame information of an .eh_frame or .debug_frame section.
// A nil Table has no rules.
type Table struct {
	data    []byte
	addr    uint64
	arch    *Arch
	eh      bool
	entries []entry // by address
}

// An entry locates the FDE, the frame description, of a range of code.
type entry struct {
	start  uint64
	offset int
}

const (
	maxEntries = 4 << 20
	// The longest CIE and FDE that are accepted. They bound the time of a look-up.
	maxCIE = 256
	maxFDE = 1 << 20
)

// EHFrame indexes an .eh_frame section that is loaded at addr.
func EHFrame(a *Arch, data []byte, addr uint64) *Table {
	return index(&Table{data: data, addr: addr, arch: a, eh: true})
}

// DebugFrame indexes a .debug_frame section.
func DebugFrame(a *Arch, data []byte) *Table {
	return index(&Table{data: data, arch: a})
}

// EHFrameAddress returns where the .eh_frame_hdr at addr says that .eh_frame is.
func EHFrameAddress(a *Arch, header []byte, addr uint64) (uint64, bool) {
	c := cursor.Cursor{Data: header}
	version, encoding := c.Byte(), c.Byte()
	c.Bytes(2)
	frame := (&Table{addr: addr, arch: a}).pointer(&c, encoding)
	return frame, version == 1 && !c.Bad
}

func index(t *Table) *Table {
	var f fde
	for c := (cursor.Cursor{Data: t.data}); c.More() && len(t.entries) < maxEntries; {
		offset := c.Pos
		unit, offsetSize := c.Unit()
		if !unit.More() && t.eh {
			break
		}
		// Linkers leave the descriptions of discarded functions at address 0.
		if t.readFDE(&f, unit, offsetSize) && f.start != 0 && f.size != 0 {
			t.entries = append(t.entries, entry{f.start, offset})
		}
	}
	slices.SortFunc(t.entries, func(a, b entry) int { return cmp.Compare(a.start, b.start) })
	return t
}

// Size estimates the bytes that t occupies.
func (t *Table) Size() int {
	if t == nil {
		return 0
	}
	return len(t.data) + 16*cap(t.entries)
}

// Rule returns the rule for the instruction at addr, or nil.
func (t *Table) Rule(addr uint64) *Rule {
	var f fde
	if !t.find(&f, addr) {
		return nil
	}
	return t.run(&f, addr)
}

// Range returns the code that is described together with addr, which is a
// function or a part of one. The size is 0 if addr is not described.
func (t *Table) Range(addr uint64) (start, size uint64) {
	var f fde
	if !t.find(&f, addr) {
		return 0, 0
	}
	return f.start, f.size
}

// find reads the FDE that covers addr, and reports whether there is one.
func (t *Table) find(f *fde, addr uint64) bool {
	if t == nil {
		return false
	}
	i := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].start > addr })
	if i == 0 {
		return false
	}
	c := cursor.Cursor{Data: t.data, Pos: t.entries[i-1].offset}
	unit, offsetSize := c.Unit()
	return t.readFDE(f, unit, offsetSize) && addr-f.start < f.size
}

// A cie holds what frame descriptions have in common.
type cie struct {
	valid     bool
	offset    uint64
	codeAlign uint64
	dataAlign int64
	ra        uint64
	encoding  byte // of addresses
	augmented bool
	signal    bool
	program   cursor.Cursor
}

type fde struct {
	cie         cie
	start, size uint64
	program     cursor.Cursor
}

// readFDE reports whether the unit is a sound FDE. It reuses the CIE in f if that is the right one.
func (t *Table) readFDE(f *fde, c cursor.Cursor, offsetSize int) bool {
	offset, isCIE := t.readID(&c, offsetSize)
	if isCIE || len(c.Data)-c.Pos > maxFDE {
		return false
	}
	if !f.cie.valid || f.cie.offset != offset {
		f.cie = t.readCIE(offset)
	}
	f.start = t.pointer(&c, f.cie.encoding)
	f.size = t.pointer(&c, f.cie.encoding&formatMask)
	if f.cie.augmented {
		c.Bytes(c.ULEB())
	}
	f.program = c
	return f.cie.valid && !c.Bad
}

// readID reads the field that marks a CIE, or else locates an FDE's.
func (t *Table) readID(c *cursor.Cursor, offsetSize int) (offset uint64, isCIE bool) {
	if t.eh {
		here := uint64(c.Pos)
		back := c.Uint(4)
		return here - back, back == 0
	}
	id := c.Int(offsetSize)
	return uint64(id), id == -1
}

func (t *Table) readCIE(offset uint64) cie {
	section := cursor.At(t.data, offset)
	c, offsetSize := section.Unit()
	if _, isCIE := t.readID(&c, offsetSize); !isCIE || len(c.Data)-c.Pos > maxCIE {
		return cie{}
	}
	version, augmentation := c.Byte(), c.CString()
	if version >= 4 {
		c.Bytes(2) // the sizes of addresses and segments
	}
	e := cie{offset: offset, codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	if version == 1 {
		e.ra = uint64(c.Byte())
	} else {
		e.ra = c.ULEB()
	}
	var data cursor.Cursor
	for i, letter := range augmentation {
		switch {
		case i == 0 && letter == 'z':
			e.augmented = true
			data.Data = c.Bytes(c.ULEB())
		case letter == 'R':
			e.encoding = data.Byte()
		case letter == 'P': // the personality routine
			t.pointer(&data, data.Byte()&formatMask)
		case letter == 'L': // the encoding of exception tables
			data.Byte()
		case letter == 'S':
			e.signal = true
		case letter != 'B' && letter != 'G': // arm64's second key and tagged stacks
			return cie{}
		}
	}
	e.program = c
	e.valid = !c.Bad && !data.Bad && e.ra < registers
	return e
}

// The parts of a DW_EH_PE pointer encoding.
const (
	formatMask = 0x0f
	pcRelative = 0x10
)

func (t *Table) pointer(c *cursor.Cursor, encoding byte) uint64 {
	var v uint64
	switch encoding &^ formatMask {
	case 0:
	case pcRelative:
		v = t.addr + uint64(c.Pos)
	default:
		c.Fail()
	}
	switch format := encoding & formatMask; format {
	case 0:
		v += c.Uint(t.arch.Word)
	case 1:
		v += c.ULEB()
	case 2, 3, 4:
		v += c.Uint(1 << (format - 1))
	case 9:
		v += uint64(c.SLEB())
	case 10, 11, 12:
		v += uint64(c.Int(1 << (format - 9)))
	default:
		c.Fail()
	}
	if t.arch.Word == 4 {
		return uint64(uint32(v))
	}
	return v
}
