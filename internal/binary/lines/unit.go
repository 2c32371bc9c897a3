package lines

import (
	"iter"

	"sysreel/internal/binary/cursor"
)

// Unit is the line table of one compilation. The zero Unit is empty.
type Unit struct {
	unit    unit
	strings Strings
	files   map[uint64]string
}

// UnitAt reads the header at an offset into .debug_line.
func UnitAt(data []byte, offset uint64, s Strings) *Unit {
	c := cursor.At(data, offset)
	return &Unit{unit: readUnit(&c), strings: s, files: map[uint64]string{}}
}

// File returns the path of one of the unit's files, or "".
func (u *Unit) File(index uint64) string {
	// Each new name costs a pass over the list.
	const maxFiles = 4096
	name, ok := u.files[index]
	if !ok && u.unit.version != 0 && len(u.files) < maxFiles {
		name = u.unit.fileName(index, &u.strings)
		u.files[index] = name
	}
	return name
}

// Row says that the code of a place in the source starts at an address.
type Row struct {
	Addr, File   uint64
	Line, Column int
	// Statement marks a place for a breakpoint; PrologueEnd, the one for a function's.
	Statement, PrologueEnd bool
}

// Rows yields the rows in the table's order, without those that end sequences.
func (u *Unit) Rows() iter.Seq[Row] {
	const opSetColumn, opNegateStatement, opSetPrologueEnd = 5, 6, 10
	return func(yield func(Row) bool) {
		h := &u.unit
		if h.version == 0 {
			return
		}
		// Whether rows start as statements is the header's second byte, or since DWARF 4 its third.
		initial := Row{Statement: h.names.Data[1+min(h.version/4, 1)] != 0}
		r, flags := row{file: 1, line: 1}, initial
		for c := h.program; c.More(); {
			op := c.Byte()
			switch {
			case op >= h.opcodeBase:
				r.addr += uint64((op-h.opcodeBase)/h.lineRange) * h.minLength
				r.line += h.lineBase + int32((op-h.opcodeBase)%h.lineRange)
			case op == opExtended:
				switch body := (cursor.Cursor{Data: c.Bytes(c.ULEB())}); body.Byte() {
				case opEndSequence:
					r, flags = row{file: 1, line: 1}, initial
				case opSetAddress:
					r.addr = body.Uint(len(body.Data) - 1)
				}
			case op == opSetColumn:
				flags.Column = int(c.ULEB())
			case op == opNegateStatement:
				flags.Statement = !flags.Statement
			case op == opSetPrologueEnd:
				flags.PrologueEnd = true
			case op != opCopy:
				h.standard(op, &c, &r)
			}
			if op >= h.opcodeBase || op == opCopy {
				flags.Addr, flags.File, flags.Line = r.addr, r.file, int(r.line)
				if !yield(flags) {
					return
				}
				flags.PrologueEnd = false
			}
		}
	}
}
