// Package object names the addresses of an ELF executable or library, and says
// how to unwind from them. The file may be hostile: whatever is malformed or
// too large is treated as absent.
package object

import (
	"debug/elf"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"sysreel/internal/binary/pclntab"
	"sysreel/internal/binary/unwind"
)

// Source is an object's file and its surroundings.
type Source interface {
	io.ReaderAt
	// Path is the file's name.
	Path() string
	// Others yields the files that go by a path, each valid until the next.
	Others(path string) iter.Seq[io.ReaderAt]
}

// Object is a parsed file. Addresses are the file's own, as its headers give
// them. It is not safe for concurrent use.
type Object struct {
	// Arch is nil if the code cannot be unwound.
	Arch *unwind.Arch
	// NoLines, if it is set at once, spares the reading of source lines.
	NoLines bool
	// NoInlines does the same for inlined functions.
	NoInlines bool
	// Fetch, unless it is nil, is the last resort for the debug file of a build id. It may return nil.
	Fetch func(id []byte) *os.File

	source Source
	file   *File
	frames *unwind.Table
	golang *pclntab.Table
	info   *debugInfo
	stubs  map[uint64]string // by the address of their slots
	// names holds demangled symbols by address.
	names     map[uint64]string
	namesSize int
	// entriesSize counts the bytes of the sections that are kept for inlined functions.
	entriesSize int
}

// Open reads a file's headers and unwind tables. The rest is read when it is needed.
func Open(s Source) (*Object, error) {
	m, err := OpenFile(s)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.Path(), err)
	}
	o := &Object{Arch: unwind.ArchOf(m.Machine, m.Class), source: s, file: m, names: map[uint64]string{}}
	o.golang = m.GoTable()
	if o.Arch != nil {
		o.frames = m.EHFrame(o.Arch)
	}
	return o, nil
}

// Size estimates the bytes that o occupies so far.
func (o *Object) Size() int {
	size := o.frames.Size() + o.golang.Size() + o.namesSize + o.entriesSize + 96*len(o.stubs) + 256*len(o.file.Progs)
	for _, s := range o.file.Sections {
		size += 256 + len(s.Name)
	}
	if d := o.info; d != nil {
		size += d.symbols.size() + d.exported.size() + d.lines.Size() + d.frames.Size()
	}
	return size
}

// BuildID returns the GNU build id, or nil.
func (o *Object) BuildID() []byte { return o.file.BuildID() }

// Address returns the address at which an offset into the file is loaded.
func (o *Object) Address(offset uint64) (uint64, bool) {
	return o.file.Address(offset)
}

// Symbol returns the demangled name and the start of the symbol that covers addr, or "".
func (o *Object) Symbol(addr uint64) (name string, start uint64) {
	d := o.debug()
	raw, start := d.symbols.find(addr)
	if raw == nil {
		raw, start = d.exported.find(addr)
	}
	if raw == nil {
		raw, start = o.unsized(addr)
	}
	if raw == nil {
		return "", 0
	}
	name, ok := o.names[start]
	if !ok {
		name = Demangled(string(raw))
		o.names[start] = name
		o.namesSize += 48 + len(name)
	}
	return name, start
}

// unsized returns the symbol without a size that covers addr, as assembly has them, or a nil name.
func (o *Object) unsized(addr uint64) (name []byte, start uint64) {
	d := o.debug()
	if name, start = d.symbols.label(addr); name == nil {
		name, start = d.exported.label(addr)
	}
	// An unwind entry gives the bounds of a function.
	if first, size := o.frames.Range(addr); size != 0 && first == start {
		return name, start
	} else if _, own := o.frames.Range(start); size != 0 || own != 0 {
		return nil, 0
	}
	// Otherwise it reaches to the next symbol, but only in a table that has them all.
	inSection := func(s *elf.Section) bool {
		return s.Flags&elf.SHF_EXECINSTR != 0 && start-s.Addr < s.Size && addr-s.Addr < s.Size
	}
	if d.exported.symbols == nil && slices.ContainsFunc(o.file.Sections, inSection) {
		return name, start
	}
	return nil, 0
}

// Place is where an instruction is in the source. What is not known is empty.
type Place struct {
	Symbol string
	// Start is that of the symbol. Without one, it is that of the function if Bounded is set.
	Start   uint64
	Bounded bool
	File    string
	Line    int
	// Inlines has the functions that are inlined there, innermost first. File and Line are then the call of the last.
	Inlines []Inline
}

// Place describes the instruction at addr.
func (o *Object) Place(addr uint64) Place {
	if f, ok := o.golang.Lookup(addr); ok {
		p := Place{Symbol: f.Name, Start: f.Entry, File: f.File, Line: f.Line}
		o.addGoInlines(&p, addr)
		return p
	}
	var p Place
	if p.Symbol, p.Start = o.Symbol(addr); p.Symbol == "" {
		p.Symbol, p.Start = o.Stub(addr)
	}
	if p.Symbol == "" {
		start, size := o.frames.Range(addr)
		p.Start, p.Bounded = start, size != 0
	}
	p.File, p.Line = o.debug().lines.Find(addr)
	o.addInlines(&p, addr)
	return p
}
