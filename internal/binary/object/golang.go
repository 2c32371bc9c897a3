package object

import (
	"debug/elf"
	"slices"
	"strings"
	"sync"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/gotype"
	"sysreel/internal/binary/pclntab"
)

// The releases of Go whose runtime structures are known.
const OldestGo, NewestGo = 18, 26

// GoVersion returns the version of Go that built the file, such as "go1.26.2", and whether
// that is one whose runtime is known. The version is "" if the file has no Go code.
func (m *File) GoVersion() (version string, known bool) {
	const magic, flagInline, headerSize, longest = "\xff Go buildinf:", 2, 32, 100
	s := m.Section(".go.buildinfo")
	if s == nil {
		return "", false
	}
	header := m.memory(s.Addr, min(s.Size, headerSize+1+longest))
	if len(header) < headerSize || string(header[:len(magic)]) != magic {
		return "", false
	}
	if header[len(magic)+1]&flagInline == 0 {
		return "go1.17 or older", false
	}
	c := cursor.At(header, headerSize)
	if version = string(c.Bytes(c.ULEB())); version == "" {
		return "an unnamed version", false
	}
	rest, isRelease := strings.CutPrefix(version, "go1.")
	minor := 0
	for i := 0; i < min(len(rest), 4) && '0' <= rest[i] && rest[i] <= '9'; i++ {
		minor = 10*minor + int(rest[i]-'0')
	}
	return version, isRelease && OldestGo <= minor && minor <= NewestGo
}

// GoTypes returns the type descriptors of a 64-bit program whose version of Go is known, or nil.
func (m *File) GoTypes(table *pclntab.Table) *gotype.Types {
	version, known := m.GoVersion()
	if !known || table == nil || m.Class != elf.ELFCLASS64 {
		return nil
	}
	start, end := table.Types()
	for _, s := range m.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type == elf.SHT_PROGBITS && start-s.Addr < s.Size && start < end {
			if data := m.relocated(s); uint64(len(data)) == s.Size {
				return &gotype.Types{Start: start, Data: data[start-s.Addr : min(end-s.Addr, s.Size)], Shifted: strings.HasPrefix(version, "go1.18")}
			}
		}
	}
	return nil
}

// Code returns the bytes that are loaded from start to end, or nil.
func (m *File) Code(start, end uint64) []byte { return m.memory(start, end-start) }

// Variables returns a function that names the global variable which covers an address, or
// returns "". It reads the symbols when it is first asked about an address of the file.
func (m *File) Variables() func(addr uint64) (name string, start uint64) {
	symbols := sync.OnceValue(func() symtab { return m.symtab(elf.SHT_SYMTAB) })
	return func(addr uint64) (string, uint64) {
		if !slices.ContainsFunc(m.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Memsz }) {
			return "", 0
		}
		table := symbols()
		name, start := table.find(addr)
		return string(name), start
	}
}
