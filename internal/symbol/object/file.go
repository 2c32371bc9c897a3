package object

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"iter"
	"path"

	"sysreel/internal/symbol/cursor"
	"sysreel/internal/symbol/pclntab"
	"sysreel/internal/symbol/unwind"
)

// File is an ELF file of which only the headers have been read, within the
// limits that an Object keeps. Its methods read afresh each time.
type File struct{ *image }

// OpenFile reads a file's headers.
func OpenFile(r io.ReaderAt) (File, error) {
	m, err := openImage(r)
	return File{m}, err
}

// BuildID returns the GNU build id, or nil.
func (f File) BuildID() []byte { return f.buildID() }

// GoTable returns the function table of a Go program, or nil.
func (f File) GoTable() *pclntab.Table {
	for _, name := range []string{".go.module", ".noptrdata"} {
		if t := pclntab.Find(f.relocated(f.Section(name)), wordSize(f.Class), f.memory); t != nil {
			return t
		}
	}
	return nil
}

// EHFrame returns the unwind table that is loaded with the program, or nil.
func (f File) EHFrame(arch *unwind.Arch) *unwind.Table { return f.ehFrame(arch) }

// DebugPaths yields where gdb would look for the separate debug file of f, which is at self.
func (f File) DebugPaths(self string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if id := f.buildID(); len(id) > 1 && !yield(BuildIDPath(id)) {
			return
		}
		if base, _ := f.debugLink(); base != "" {
			dir := path.Dir(self)
			_ = yield(path.Join(dir, base)) && yield(path.Join(dir, ".debug", base)) && yield(path.Join(debugDir, dir, base))
		}
	}
}

// BuildIDPath returns where the debug file with a build id of two bytes or more is installed.
func BuildIDPath(id []byte) string {
	return fmt.Sprintf("%s/.build-id/%x/%x.debug", debugDir, id[:1], id[1:])
}

// DescribedBy reports whether debug, whose bytes are r, has the build id of f,
// or else the checksum that .gnu_debuglink gives.
func (f File) DescribedBy(debug File, r io.ReaderAt) bool {
	if id := f.buildID(); id != nil {
		return bytes.Equal(id, debug.buildID())
	}
	_, sum := f.debugLink()
	return hasChecksum(r, sum)
}

func (f File) debugLink() (base string, sum uint32) {
	link := cursor.Cursor{Data: f.contents(f.Section(".gnu_debuglink"))}
	base = string(link.CString())
	link.Bytes(uint64(-link.Pos & 3))
	if sum = uint32(link.Uint(4)); link.Bad || base != path.Base(base) {
		return "", 0
	}
	return base, sum
}

// Demangled returns a C++ or Rust name as in the source, without parameters, and any other name as it is.
func Demangled(name string) string { return demangled(name) }

// Plainer reports whether a is more likely than its alias b to be what a programmer calls.
func Plainer(a, b []byte) bool { return plainer(a, b) }

// Loads reports whether p is a loaded segment whose bytes in the file include addr.
func Loads(p *elf.Prog, addr uint64) bool { return p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz }
