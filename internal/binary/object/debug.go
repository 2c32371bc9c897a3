package object

import (
	"bytes"
	"debug/elf"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"path"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/debuginfo"
	"sysreel/internal/binary/lines"
	"sysreel/internal/binary/unwind"
)

const debugDir = "/usr/lib/debug"

// debugInfo is what a file and its separate debug file hold beyond what a running program needs.
type debugInfo struct {
	symbols symtab
	// exported is .dynsym, if symbols does not include it.
	exported symtab
	lines    *lines.Table
	frames   *unwind.Table
	// entries has the inlined functions.
	entries *debuginfo.Data
}

// debug loads the debug information when it is first needed, which for pure Go is never.
func (o *Object) debug() *debugInfo {
	if o.info != nil {
		return o.info
	}
	o.info = new(debugInfo)
	o.addDebugInfo(o.file)
	if o.info.lines == nil && !o.NoLines || o.info.entries == nil && !o.NoInlines || o.info.symbols.symbols == nil {
		o.addDebugFile()
	}
	if o.info.symbols.symbols == nil {
		o.info.exported = o.file.symtab(elf.SHT_DYNSYM)
		if mini, err := OpenFile(bytes.NewReader(o.file.MiniDebugInfo())); err == nil {
			o.info.symbols = mini.symtab(elf.SHT_SYMTAB)
		}
	}
	return o.info
}

// addDebugInfo takes from m what is still lacking.
func (o *Object) addDebugInfo(m *File) {
	d, arch := o.info, o.Arch
	if d.symbols.symbols == nil {
		d.symbols = m.symtab(elf.SHT_SYMTAB)
	}
	var line []byte
	if d.lines == nil && !o.NoLines {
		if line = m.debugSection("line"); line != nil {
			d.lines = lines.New(line, func() lines.Strings {
				if s := m.debugSection("line_str"); s != nil {
					return lines.Strings{LineStr: s}
				}
				return lines.Strings{Str: m.debugSection("str")}
			})
		}
	}
	if d.entries == nil && !o.NoInlines {
		d.entries = o.readEntries(m, line)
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
	for name := range o.file.DebugPaths(o.source.Path()) {
		if o.addFirstOf(o.source.Others(name)) {
			return
		}
	}
	o.addFirstOf(o.fetched(o.file.BuildID()))
}

// addFirstOf adds the first of some files that describes o, and reports whether any does.
func (o *Object) addFirstOf(files iter.Seq[io.ReaderAt]) bool {
	for r := range files {
		m, err := OpenFile(r)
		if err == nil && (m.Section(".symtab") != nil || m.Section(".debug_line") != nil) && o.file.DescribedBy(m, r) {
			o.addDebugInfo(m)
			return true
		}
	}
	return false
}

// fetched yields the debug file that Fetch has for a build id.
func (o *Object) fetched(id []byte) iter.Seq[io.ReaderAt] {
	return func(yield func(io.ReaderAt) bool) {
		if o.Fetch == nil {
			return
		}
		if f := o.Fetch(id); f != nil {
			defer f.Close()
			yield(f)
		}
	}
}

// DebugPaths yields where gdb would look for the debug file of a file that is at self.
func (m *File) DebugPaths(self string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if id := m.BuildID(); len(id) > 1 && !yield(BuildIDPath(id)) {
			return
		}
		if base, _ := m.debugLink(); base != "" {
			dir := path.Dir(self)
			_ = yield(path.Join(dir, base)) && yield(path.Join(dir, ".debug", base)) && yield(path.Join(debugDir, dir, base))
		}
	}
}

// BuildIDPath returns where the debug file with a build id of two bytes or more is installed.
func BuildIDPath(id []byte) string {
	return fmt.Sprintf("%s/.build-id/%x/%x.debug", debugDir, id[:1], id[1:])
}

// DescribedBy reports whether debug, whose bytes are r, has the build id of m,
// or else the checksum that .gnu_debuglink gives.
func (m *File) DescribedBy(debug *File, r io.ReaderAt) bool {
	if id := m.BuildID(); id != nil {
		return bytes.Equal(id, debug.BuildID())
	}
	_, sum := m.debugLink()
	return hasChecksum(r, sum)
}

func (m *File) debugLink() (base string, sum uint32) {
	link := cursor.Cursor{Data: m.contents(m.Section(".gnu_debuglink"))}
	base = string(link.CString())
	link.Bytes(uint64(-link.Pos & 3))
	if sum = uint32(link.Uint(4)); link.Bad || base != path.Base(base) {
		return "", 0
	}
	return base, sum
}

func hasChecksum(r io.ReaderAt, sum uint32) bool {
	const maxFile = 2 << 30
	h := crc32.NewIEEE()
	_, err := io.Copy(h, io.NewSectionReader(r, 0, maxFile))
	return err == nil && h.Sum32() == sum
}
