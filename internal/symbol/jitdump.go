package symbol

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path"
	"strings"

	"sysreel/internal/binary/cursor"
)

// A jitdump is a log of generated code, which says when each function came. The compiler
// maps the file as if it were code, so that profilers learn where it is.

const (
	jitDumpMagic      = 0x4a695444 // "JiTD"
	jitDumpHeaderSize = 40
	// ownClock is the flag of a jitdump whose times are not those of CLOCK_MONOTONIC.
	ownClock = 1

	jitPrefixSize = 16 // u32 kind, u32 size, u64 time
	jitCodeLoad   = 0
	jitCodeMove   = 1
)

// isJITDump reports whether a mapping of that path announces a jitdump.
func isJITDump(name string) bool {
	name = strings.TrimSuffix(name, " (deleted)")
	return strings.HasSuffix(name, ".dump") && strings.HasPrefix(path.Base(name), "jit-")
}

// jitDump is a jitdump that is being read.
type jitDump struct {
	jitTable
	file    *os.File
	offset  int64
	untimed bool
	// names has the functions by their serial numbers, by which moves refer to them.
	names map[uint64]string
}

// useDump takes over the file of the process's jitdump, unless it is nil.
func (m *perfMap) useDump(f *os.File) {
	if f == nil {
		return
	}
	if m.dump != nil {
		m.dump.file.Close()
		m.dump.clear(m.used)
	}
	m.dump = &jitDump{file: f, names: map[uint64]string{}}
}

// read reads the records that have become whole, and reports whether there were any.
func (d *jitDump) read(used *int) bool {
	info, err := d.file.Stat()
	if err != nil || info.Size() <= d.offset || d.offset == 0 && !d.readHeader() {
		return false
	}
	const longest = 4096 // that is read of one record
	old, r := d.offset, bufio.NewReaderSize(nil, 64<<10)
	for *used < perfMapBudget {
		// A record's machine code is passed over without being read.
		if r.Buffered() == 0 {
			r.Reset(io.NewSectionReader(d.file, d.offset, info.Size()-d.offset))
		}
		head, _ := r.Peek(longest)
		c := cursor.Cursor{Data: head}
		kind, size, time := c.Uint(4), int64(c.Uint(4)), c.Uint(8)
		if c.Bad || size < jitPrefixSize || size > info.Size()-d.offset {
			break
		}
		if c.Data = head[:min(int(size), len(head))]; d.untimed {
			time = 0
		}
		d.apply(kind, time, &c, used)
		_, _ = r.Discard(min(int(size), r.Buffered()))
		d.offset += size
	}
	return d.offset != old
}

func (d *jitDump) readHeader() bool {
	var header [jitDumpHeaderSize]byte
	n, _ := d.file.ReadAt(header[:], 0)
	c := cursor.Cursor{Data: header[:n]}
	magic, _, size, _, flags := c.Uint(4), c.Uint(4), c.Uint(4), c.Bytes(20), c.Uint(8)
	if c.Bad || magic != jitDumpMagic || size < jitDumpHeaderSize {
		return false
	}
	d.offset, d.untimed = int64(size), flags&ownClock != 0
	return true
}

func (d *jitDump) apply(kind, time uint64, c *cursor.Cursor, used *int) {
	c.Bytes(16) // the ids of the thread, and an address that the next field repeats
	switch kind {
	case jitCodeLoad:
		start, size, serial := c.Uint(8), c.Uint(8), c.Uint(8)
		name, _, _ := bytes.Cut(c.Data[c.Pos:], []byte{0})
		if f := (&jitFunction{start: start, size: size, since: time, name: string(name)}); !c.Bad && d.insert(f, used) {
			d.names[serial] = f.name
		}
	case jitCodeMove:
		_, start, size, serial := c.Uint(8), c.Uint(8), c.Uint(8), c.Uint(8)
		if name, known := d.names[serial]; known && !c.Bad {
			d.insert(&jitFunction{start: start, size: size, since: time, name: name}, used)
		}
	}
}
