package object

import (
	"debug/elf"
	"errors"
	"io"

	"sysreel/internal/symbol/cursor"
)

const (
	maxSection = 256 << 20 // after decompression
	maxImage   = 512 << 20 // all that is read of one file
)

// An image is an ELF file from which only so much can be read.
type image struct {
	*elf.File
	allowance uint64
}

func openImage(r io.ReaderAt) (*image, error) {
	if err := checkHeaders(r); err != nil {
		return nil, err
	}
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, err
	}
	return &image{File: f, allowance: maxImage}, nil
}

// checkHeaders refuses what would have debug/elf allocate without bound: it
// decompresses the section names, and copies one for each section.
func checkHeaders(r io.ReaderAt) error {
	const maxHeaders, maxNames = 1024, 64 << 10
	var buf [64]byte
	if _, err := r.ReadAt(buf[:], 0); err != nil {
		return err
	}
	if string(buf[:4]) != elf.ELFMAG || elf.Data(buf[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return errors.New("not a little-endian ELF file")
	}
	word := wordSize(elf.Class(buf[elf.EI_CLASS]))
	c := cursor.At(buf[:], uint64(24+2*word))
	table := c.Uint(word)
	c.Bytes(6)
	progSize, progs, sectionSize, sections, names := c.Uint(2), c.Uint(2), c.Uint(2), c.Uint(2), c.Uint(2)
	if max(progs, sections, progSize, sectionSize) > maxHeaders || table != 0 && names >= sections {
		return errors.New("too many ELF headers")
	}
	if table == 0 {
		return nil
	}
	if _, err := r.ReadAt(buf[:8+4*word], int64(table+names*sectionSize)); err != nil {
		return err
	}
	c = cursor.At(buf[:], 8)
	flags, _, _, size := c.Uint(word), c.Uint(word), c.Uint(word), c.Uint(word)
	if elf.SectionFlag(flags)&elf.SHF_COMPRESSED != 0 || size > maxNames {
		return errors.New("oversized ELF section names")
	}
	return nil
}

func wordSize(class elf.Class) int {
	if class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

// read returns size bytes of r, or nil.
func (m *image) read(r io.Reader, size uint64) []byte {
	if size > min(maxSection, m.allowance) {
		return nil
	}
	m.allowance -= size
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil
	}
	return data
}

// contents returns the bytes of a section, which may be nil, or nil.
func (m *image) contents(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	r := s.Open() // which sets the size of a .zdebug section
	return m.read(r, s.Size)
}

// debugSection returns the bytes of a section such as ".debug_line" for "line".
func (m *image) debugSection(name string) []byte {
	if s := m.Section(".debug_" + name); s != nil {
		return m.contents(s)
	}
	return m.contents(m.Section(".zdebug_" + name))
}

// segment returns the loaded segment whose bytes in the file include addr, or nil.
func (m *image) segment(addr uint64) *elf.Prog {
	for _, p := range m.Progs {
		if p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

// memory returns the bytes that are loaded at addr, or nil.
func (m *image) memory(addr, size uint64) []byte {
	p := m.segment(addr)
	if p == nil || size > p.Filesz {
		return nil
	}
	return m.read(io.NewSectionReader(p, int64(addr-p.Vaddr), int64(size)), size)
}

func (m *image) prog(t elf.ProgType) *elf.Prog {
	for _, p := range m.Progs {
		if p.Type == t {
			return p
		}
	}
	return nil
}

// relocated returns a section's bytes as if the file had been loaded at its own
// addresses. Some linkers leave pointers zero and put their values in relocations.
func (m *image) relocated(s *elf.Section) []byte {
	data := m.contents(s)
	if data == nil || m.Type != elf.ET_DYN || m.Class != elf.ELFCLASS64 {
		return data
	}
	relative := uint64(elf.R_X86_64_RELATIVE)
	if m.Machine == elf.EM_AARCH64 {
		relative = uint64(elf.R_AARCH64_RELATIVE)
	}
	for _, table := range m.Sections {
		if table.Type != elf.SHT_RELA {
			continue
		}
		for c := (cursor.Cursor{Data: m.contents(table)}); c.More(); {
			at, kind, addend := c.Uint(8)-s.Addr, c.Uint(8), c.Bytes(8)
			if kind == relative && at < uint64(len(data)) {
				copy(data[at:], addend)
			}
		}
	}
	return data
}
