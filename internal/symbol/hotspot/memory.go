package hotspot

import (
	"bytes"
	"io"
	"math"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
)

const (
	wordSize = 8
	pageSize = 4096
)

// processMemory reads the memory of a process, which does not notice.
type processMemory int

func (pid processMemory) ReadAt(b []byte, addr int64) (int, error) {
	local := unix.Iovec{Base: &b[0]}
	local.SetLen(len(b))
	n, err := unix.ProcessVMReadv(int(pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(b)}}, 0)
	if err == nil && n < len(b) {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

// memory reads values of a JVM. What cannot be read is nil or zero, and so is whatever
// is reached through it, since nothing is read from the first page.
type memory struct{ from io.ReaderAt }

func (m memory) read(addr, size uint64) fields {
	const maxRead = 16 << 20
	if addr < pageSize || addr > math.MaxInt64-maxRead || size == 0 || size > maxRead {
		return nil
	}
	b := make([]byte, size)
	if _, err := m.from.ReadAt(b, int64(addr)); err != nil {
		return nil
	}
	return b
}

func (m memory) word(addr uint64) uint64 { return m.read(addr, wordSize).word(0) }
func (m memory) u32(addr uint64) uint64  { return m.read(addr, 4).u32(0) }
func (m memory) u16(addr uint64) uint64  { return m.read(addr, 2).u16(0) }
func (m memory) u8(addr uint64) uint64   { return m.read(addr, 1).uint(0, 1) }

// text reads a short C string.
func (m memory) text(addr uint64) string {
	const longest = 96
	b := m.read(addr, min(longest, pageSize-addr%pageSize))
	if n := uint64(len(b)); n > 0 && bytes.IndexByte(b, 0) < 0 {
		b = append(b, m.read(addr+n, longest-n)...)
	}
	return string(cursor.StringAt(b, 0))
}

// fields is a copy of a structure. What lies outside it reads as zero.
type fields []byte

func (f fields) uint(offset uint64, size int) uint64 {
	c := cursor.At(f, offset)
	return c.Uint(size)
}

func (f fields) word(offset uint64) uint64 { return f.uint(offset, wordSize) }
func (f fields) u32(offset uint64) uint64  { return f.uint(offset, 4) }
func (f fields) u16(offset uint64) uint64  { return f.uint(offset, 2) }

// pageCache turns the thousands of small reads of constant tables into a few large ones.
type pageCache struct {
	memory
	pages map[uint64]fields
}

func cached(m memory) memory { return memory{&pageCache{m, map[uint64]fields{}}} }

func (c *pageCache) ReadAt(b []byte, addr int64) (n int, err error) {
	const maxPages = 1024
	for n < len(b) {
		at := uint64(addr) + uint64(n)
		page, known := c.pages[at/pageSize]
		if !known {
			if page = c.read(at&^(pageSize-1), pageSize); len(c.pages) < maxPages {
				c.pages[at/pageSize] = page
			}
		}
		if page == nil {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(b[n:], page[at%pageSize:])
	}
	return n, nil
}

// A stream holds numbers in HotSpot's variable-length coding, which is Pack200's UNSIGNED5.
type stream struct {
	cursor.Cursor
	// excluded is 1 if the coding avoids zero bytes, as it does from Java 20 on, or else 0.
	excluded uint32
}

func (s *stream) next() (sum uint32) {
	const firstHigh, highBits, longest = 192, 6, 5
	for i := range longest {
		b := uint32(s.Byte())
		if b < s.excluded {
			s.Fail()
			return 0
		}
		if sum += (b - s.excluded) << (highBits * i); b < firstHigh {
			break
		}
	}
	return sum
}

func (s *stream) nextSigned() int {
	n := s.next()
	return int(int32(n>>1) ^ -int32(n&1))
}
