// Package cursor reads little-endian binary data that cannot be trusted.
package cursor

import (
	"bytes"
	"encoding/binary"
)

// Cursor is a position in bytes. A read past the end returns zero, sets Bad
// and moves to the end, so a parser needs to check only once.
type Cursor struct {
	Data []byte
	Pos  int
	Bad  bool
}

// At returns a cursor at an offset into data.
func At(data []byte, offset uint64) Cursor {
	c := Cursor{Data: data}
	c.Bytes(offset)
	return c
}

// More reports whether bytes are left.
func (c *Cursor) More() bool { return c.Pos < len(c.Data) }

// Fail marks the data as malformed.
func (c *Cursor) Fail() { c.Pos, c.Bad = len(c.Data), true }

// Bytes returns the next n bytes, without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.Data)-c.Pos) {
		c.Fail()
		return nil
	}
	c.Pos += int(n)
	return c.Data[c.Pos-int(n) : c.Pos]
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if !c.More() {
		c.Fail()
		return 0
	}
	c.Pos++
	return c.Data[c.Pos-1]
}

// Uint reads a number of 1, 2, 4 or 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	switch b := c.Bytes(uint64(size)); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	c.Fail()
	return 0
}

// Int reads a signed number of 1, 2, 4 or 8 bytes.
func (c *Cursor) Int(size int) int64 {
	spare := uint(64 - 8*size)
	return int64(c.Uint(size)<<spare) >> spare
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	v, _ := c.leb()
	return v
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	v, bits := c.leb()
	spare := 64 - min(bits, 64)
	return int64(v<<spare) >> spare
}

func (c *Cursor) leb() (v uint64, bits uint) {
	for {
		b := c.Byte()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, bits
		}
	}
}

// MaxString is the length of the longest string that can be read.
const MaxString = 16 << 10

// CString returns the bytes before the next NUL, and moves past it.
func (c *Cursor) CString() []byte {
	rest := c.Data[c.Pos:]
	n := bytes.IndexByte(rest[:min(len(rest), MaxString+1)], 0)
	if n < 0 {
		c.Fail()
		return nil
	}
	c.Pos += n + 1
	return rest[:n]
}

// StringAt returns the string at an offset into a string table, or nil.
func StringAt(table []byte, offset uint64) []byte {
	c := At(table, offset)
	return c.CString()
}

// Unit reads a DWARF initial length and moves past the unit that it measures.
// It returns a cursor that is confined to the unit, with the same positions,
// and the size of the offsets in it.
func (c *Cursor) Unit() (unit Cursor, offsetSize int) {
	length, offsetSize := c.Uint(4), 4
	if length == 0xffffffff {
		length, offsetSize = c.Uint(8), 8
	}
	body := c.Bytes(length)
	return Cursor{Data: c.Data[:c.Pos], Pos: c.Pos - len(body), Bad: c.Bad}, offsetSize
}
