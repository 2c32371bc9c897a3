// Package lines maps addresses to source lines through .debug_line, DWARF 2 to 5.
//
// debug/dwarf reaches line tables only through .debug_info, which is many times
// larger, and allocates whatever count a table's header claims.
package lines

import (
	"cmp"
	"slices"
	"sort"

	"sysreel/internal/binary/cursor"
)

// Table is an indexed .debug_line section. A nil Table has no lines.
type Table struct {
	data      []byte
	strings   Strings
	sequences []sequence // by address
}

// Strings holds the sections that file names may lie in.
type Strings struct {
	LineStr, Str []byte
}

// A sequence is the part of a line program that describes one run of code.
type sequence struct {
	start, end    uint64
	unit, program int // offsets into the section
}

const maxSequences = 4 << 20

// New indexes a section. If that may refer to strings, it calls load for them.
func New(data []byte, load func() Strings) *Table {
	t := &Table{data: data}
	var indirect bool
	for c := (cursor.Cursor{Data: data}); c.More(); {
		offset := c.Pos
		u := readUnit(&c)
		indirect = indirect || u.version >= 5
		for p := u.program; p.More() && len(t.sequences) < maxSequences; {
			s := sequence{unit: offset, program: p.Pos}
			// Linkers leave the lines of discarded functions at address 0.
			if s.start, s.end, _ = u.run(&p, ^uint64(0)); s.start != 0 && s.start < s.end {
				t.sequences = append(t.sequences, s)
			}
		}
	}
	slices.SortFunc(t.sequences, func(a, b sequence) int { return cmp.Compare(a.start, b.start) })
	if indirect {
		t.strings = load()
	}
	return t
}

// Size estimates the bytes that t occupies.
func (t *Table) Size() int {
	if t == nil {
		return 0
	}
	return len(t.data) + len(t.strings.LineStr) + len(t.strings.Str) + 32*cap(t.sequences)
}

// Find returns the source position of the instruction at addr, or "" and 0.
// Before DWARF 5, a relative name is relative to where the compiler ran.
func (t *Table) Find(addr uint64) (file string, line int) {
	if t == nil {
		return "", 0
	}
	i := sort.Search(len(t.sequences), func(i int) bool { return t.sequences[i].start > addr })
	if i == 0 || addr >= t.sequences[i-1].end {
		return "", 0
	}
	s := t.sequences[i-1]
	u := readUnit(&cursor.Cursor{Data: t.data, Pos: s.unit})
	u.program.Pos = s.program
	_, _, r := u.run(&u.program, addr)
	if file = u.fileName(r.file, &t.strings); file == "" || r.line <= 0 {
		return "", 0
	}
	return file, int(r.line)
}

// A unit is the line program of one compilation, with its header.
type unit struct {
	version    uint64
	offsetSize int
	minLength  uint64 // of an instruction
	lineBase   int32
	lineRange  byte
	opcodeBase byte
	operands   []byte // how many each standard opcode has
	names      cursor.Cursor
	program    cursor.Cursor
}

// readUnit moves past a unit. The program of a malformed one is empty.
func readUnit(section *cursor.Cursor) unit {
	c, offsetSize := section.Unit()
	u := unit{version: c.Uint(2), offsetSize: offsetSize}
	if u.version >= 5 {
		c.Bytes(2) // the sizes of addresses and segments
	}
	h := cursor.Cursor{Data: c.Bytes(c.Uint(offsetSize))}
	u.minLength = uint64(h.Byte())
	if u.version >= 4 {
		h.Byte() // operations in an instruction, for VLIW
	}
	h.Byte() // whether rows start as statements
	u.lineBase, u.lineRange, u.opcodeBase = int32(h.Int(1)), h.Byte(), h.Byte()
	u.operands = h.Bytes(uint64(u.opcodeBase) - 1)
	if h.Bad || u.version < 2 || u.version > 5 || u.lineRange == 0 {
		return unit{}
	}
	u.names, u.program = h, c
	return u
}

// The DW_LNS and DW_LNE opcodes that bear on address, file or line.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	opEndSequence = 1
	opSetAddress  = 2
)

type row struct {
	addr, file uint64
	line       int32
}

// run runs one sequence, or as much of it as lies at or below target. It
// returns the addresses covered, none if the sequence is cut, and the last row.
func (u *unit) run(c *cursor.Cursor, target uint64) (start, end uint64, last row) {
	r, first := row{file: 1, line: 1}, true
	for c.More() {
		op := c.Byte()
		switch {
		case op >= u.opcodeBase:
			r.addr += uint64((op-u.opcodeBase)/u.lineRange) * u.minLength
			r.line += u.lineBase + int32((op-u.opcodeBase)%u.lineRange)
		case op == opExtended:
			body := cursor.Cursor{Data: c.Bytes(c.ULEB())}
			switch body.Byte() {
			case opEndSequence:
				return start, r.addr, last
			case opSetAddress:
				r.addr = body.Uint(len(body.Data) - 1)
			}
			continue
		case op != opCopy:
			u.standard(op, c, &r)
			continue
		}
		if r.addr > target {
			return start, r.addr, last
		}
		if last = r; first {
			start, first = r.addr, false
		}
	}
	return 0, 0, row{}
}

func (u *unit) standard(op byte, c *cursor.Cursor, r *row) {
	switch op {
	case opAdvancePC:
		r.addr += c.ULEB() * u.minLength
	case opAdvanceLine:
		r.line += int32(c.SLEB())
	case opSetFile:
		r.file = c.ULEB()
	case opConstAddPC:
		r.addr += uint64((255-u.opcodeBase)/u.lineRange) * u.minLength
	case opFixedAdvancePC:
		r.addr += c.Uint(2)
	default:
		for range u.operands[op-1] {
			c.ULEB()
		}
	}
}
