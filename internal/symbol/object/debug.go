package object

import (
	"debug/elf"
	"hash/crc32"
	"io"

	"sysreel/internal/symbol/cursor"
	"sysreel/internal/symbol/lines"
	"sysreel/internal/symbol/unwind"
)

const debugDir = "/usr/lib/debug"

// debugInfo is what a file and its separate debug file hold beyond what a running program needs.
type debugInfo struct {
	symbols symtab
	lines   *lines.Table
	frames  *unwind.Table
	noLines bool
}

// debug loads the debug information when it is first needed, which for pure Go is never.
func (o *Object) debug() *debugInfo {
	if o.info != nil {
		return o.info
	}
	o.info = &debugInfo{noLines: o.NoLines}
	o.info.add(o.image, o.Arch)
	if o.info.lines == nil && !o.NoLines || o.info.symbols.symbols == nil {
		o.addDebugFile()
	}
	if o.info.symbols.symbols == nil {
		o.info.symbols = o.image.symtab(elf.SHT_DYNSYM)
	}
	return o.info
}

// add takes from m what d lacks.
func (d *debugInfo) add(m *image, arch *unwind.Arch) {
	if d.symbols.symbols == nil {
		d.symbols = m.symtab(elf.SHT_SYMTAB)
	}
	if d.lines == nil && !d.noLines {
		if data := m.debugSection("line"); data != nil {
			d.lines = lines.New(data, func() lines.Strings {
				if s := m.debugSection("line_str"); s != nil {
					return lines.Strings{LineStr: s}
				}
				return lines.Strings{Str: m.debugSection("str")}
			})
		}
	}
	if d.frames == nil && arch != nil {
		if data := m.debugSection("frame"); data != nil {
			d.frames = unwind.DebugFrame(arch, data)
		}
	}
}

// addDebugFile looks where gdb does, for a file with the same build id or with
// the checksum that .gnu_debuglink gives.
func (o *Object) addDebugFile() {
	own := File{o.image}
	for name := range own.DebugPaths(o.source.Path()) {
		for r := range o.source.Others(name) {
			m, err := openImage(r)
			if err != nil || m.Section(".symtab") == nil && m.Section(".debug_line") == nil {
				continue
			}
			if own.DescribedBy(File{m}, r) {
				o.info.add(m, o.Arch)
				return
			}
		}
	}
}

func hasChecksum(r io.ReaderAt, sum uint32) bool {
	const maxFile = 2 << 30
	h := crc32.NewIEEE()
	_, err := io.Copy(h, io.NewSectionReader(r, 0, maxFile))
	return err == nil && h.Sum32() == sum
}

// BuildID returns the GNU build id of a file, or nil.
func BuildID(r io.ReaderAt) (id []byte) {
	// debug/elf does not promise to withstand hostile files.
	defer func() { _ = recover() }()
	if m, err := openImage(r); err == nil {
		id = m.buildID()
	}
	return id
}

// buildID returns the GNU build id, or nil.
func (m *image) buildID() []byte {
	const maxNotes = 4096
	for _, s := range m.Sections {
		if s.Type != elf.SHT_NOTE || s.Size > maxNotes {
			continue
		}
		if id := BuildIDIn(m.contents(s)); id != nil {
			return id
		}
	}
	return nil
}

// BuildIDIn returns the GNU build id among ELF notes, or nil.
func BuildIDIn(notes []byte) []byte {
	const noteBuildID = 3
	for c := (cursor.Cursor{Data: notes}); c.More(); {
		nameSize, size, kind := c.Uint(4), c.Uint(4), c.Uint(4)
		name, id := c.Bytes((nameSize+3)&^3), c.Bytes(size)
		if kind == noteBuildID && string(name) == "GNU\x00" && len(id) > 0 {
			return id
		}
		c.Bytes(-size & 3)
	}
	return nil
}
