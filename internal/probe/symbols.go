package probe

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
)

// A symbol is a function or a variable that a file defines. Its bytes are the file's.
type symbol struct {
	name, version []byte
	addr, size    uint64
	kind          elf.SymType
	// outdated says that only programs that were linked with an older version get it.
	outdated bool

	isGo, assembly bool
	argSize        int32 // of a Go function
}

func (s *symbol) isFunction() bool { return s.kind != elf.STT_OBJECT }

// display returns the function's name as in the source.
func (s *symbol) display() string {
	if s.isGo {
		return string(s.name)
	}
	base, _ := splitClone(string(s.name))
	return object.Demangled(base)
}

func (b *Binary) readSymbols() []symbol {
	// Go's own table is there even when the program is stripped, and tells its functions from C's.
	var all []symbol
	inGo := map[uint64]bool{}
	for f := range b.golang().Functions() {
		if _, ok := b.golang().Lookup(f.Entry); ok {
			all = append(all, symbol{name: f.Name, addr: f.Entry, size: f.End - f.Entry, kind: elf.STT_FUNC, isGo: true, assembly: f.Assembly, argSize: int32(f.ArgSize)})
			inGo[f.Entry] = true
		}
	}
	full := b.described()
	if full.SectionByType(elf.SHT_SYMTAB) == nil {
		full = b.file
		if mini, err := newImage(b.file.MiniDebugInfo()); err == nil {
			full = mini
		}
	}
	all = b.file.appendSymbols(full.appendSymbols(all, elf.SHT_SYMTAB), elf.SHT_DYNSYM)
	return slices.DeleteFunc(all, func(s symbol) bool { return !s.isGo && inGo[s.addr] })
}

const symbolSize = 24

func (m *image) appendSymbols(all []symbol, kind elf.SectionType) []symbol {
	table := m.SectionByType(kind)
	entries, names := m.contents(table), m.linked(table)
	var indexes []byte
	var versions map[uint64][]byte
	if kind == elf.SHT_DYNSYM {
		indexes, versions = m.contents(m.SectionByType(elf.SHT_GNU_VERSYM)), m.versions()
	}
	all = slices.Grow(all, len(entries)/symbolSize)
	for entry := range object.Symbols(m.Class, entries) {
		if entry.Type != elf.STT_FUNC && entry.Type != elf.STT_GNU_IFUNC && entry.Type != elf.STT_OBJECT {
			continue
		}
		const hidden = 0x8000
		index := cursor.At(indexes, 2*uint64(entry.Index))
		version := index.Uint(2)
		s := symbol{
			name: cursor.StringAt(names, uint64(entry.Name)), addr: entry.Addr, size: entry.Size, kind: entry.Type,
			version: versions[version&^hidden], outdated: version&hidden != 0,
		}
		// .symtab spells versions out: name@OLD and name@@DEFAULT.
		if name, version, ok := bytes.Cut(s.name, []byte("@")); ok {
			version, isDefault := bytes.CutPrefix(version, []byte("@"))
			s.name, s.version, s.outdated = name, version, !isDefault
		}
		if len(s.name) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// versions returns the names of the symbol versions that a file defines, by index.
func (m *image) versions() map[uint64][]byte {
	section := m.SectionByType(elf.SHT_GNU_VERDEF)
	data, names, versions := m.contents(section), m.linked(section), map[uint64][]byte{}
	for at, next := uint64(0), uint64(1); next != 0; at += next {
		c := cursor.At(data, at+4)
		index, _, aux := c.Uint(2), c.Bytes(6), c.Uint(4)
		if next = c.Uint(4); index > 1 {
			name := cursor.At(data, at+aux)
			versions[index] = cursor.StringAt(names, name.Uint(4))
		}
	}
	return versions
}

// dynamic returns a value for each tag of the dynamic segment.
func (m *image) dynamic() map[elf.DynTag]uint64 {
	const maxSize = 64 << 10
	tags := map[elf.DynTag]uint64{}
	if i := slices.IndexFunc(m.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_DYNAMIC }); i >= 0 {
		for c := (cursor.Cursor{Data: m.at(m.Progs[i].Off, min(m.Progs[i].Filesz, maxSize))}); c.More(); {
			tag := elf.DynTag(c.Uint(8))
			tags[tag] = c.Uint(8)
		}
	}
	return tags
}

// A slot is a word that the loader fills with an address in the file itself.
type slot struct {
	addr, target uint64
	// bound says that another file's definition of the symbol takes precedence.
	bound bool
}

// slots returns the slots that wanted accepts.
func (m *image) slots(wanted func(slot) bool) (found []slot) {
	relative, global := uint64(elf.R_X86_64_RELATIVE), uint64(elf.R_X86_64_GLOB_DAT)
	if m.Machine == elf.EM_AARCH64 {
		relative, global = uint64(elf.R_AARCH64_RELATIVE), uint64(elf.R_AARCH64_GLOB_DAT)
	}
	table := m.Section(".rela.dyn")
	symbols := m.linked(table)
	for c := (cursor.Cursor{Data: m.contents(table)}); c.More(); {
		addr, kind, index, addend := c.Uint(8), c.Uint(4), c.Uint(4), c.Uint(8)
		s := slot{addr, addend, kind == global}
		if s.bound {
			value := cursor.At(symbols, index*symbolSize+8)
			s.target += value.Uint(8)
		}
		if (s.bound || kind == relative) && wanted(s) {
			found = append(found, s)
		}
	}
	return found
}

func (b *Binary) sortSymbols() (functions []*symbol) {
	for i, all := 0, b.symbols(); i < len(all); i++ {
		if all[i].isFunction() {
			functions = append(functions, &all[i])
		}
	}
	slices.SortStableFunc(functions, func(a, b *symbol) int { return cmp.Compare(a.addr, b.addr) })
	return functions
}

// symbolAt returns the function that covers addr, by the plainest of its names, or nil.
func (b *Binary) symbolAt(addr uint64) (best *symbol) {
	const maxAliases = 64
	all := b.byAddress()
	end := sort.Search(len(all), func(i int) bool { return all[i].addr > addr })
	for _, s := range all[max(end-maxAliases, 0):end] {
		if addr-s.addr < max(s.size, 1) && (best == nil || s.addr > best.addr || object.Plainer(s.name, best.name)) {
			best = s
		}
	}
	return best
}

// variableNamed returns the address of a global variable, if just one has the name.
func (b *Binary) variableNamed(name string) (addr uint64, ok bool) {
	for _, s := range b.symbols() {
		if !s.isFunction() && string(s.name) == name {
			if ok && addr != s.addr {
				return 0, false
			}
			addr, ok = s.addr, true
		}
	}
	return addr, ok
}

// global returns the address of a global variable as seen from the instruction at pc.
func (b *Binary) global(addr, pc uint64) Piece {
	p := b.arch.in(b.arch.ip, 8)
	p.Offset = int64(addr - pc)
	// An executable keeps its own copy of a library's variable, and the library uses that.
	if b.Shared {
		if slots := b.file.slots(func(s slot) bool { return s.bound && s.target == addr }); slots != nil {
			p.Loads, p.Offset = []int64{int64(slots[0].addr - pc)}, 0
		}
	}
	return p
}

// Defines reports whether the file has a function with exactly that name.
func (b *Binary) Defines(function string) (found bool) {
	_ = b.guarded(func() error { // A file that has changed has none.
		found = slices.ContainsFunc(b.symbols(), func(s symbol) bool { return string(s.name) == function && s.isFunction() })
		return nil
	})
	return found
}
