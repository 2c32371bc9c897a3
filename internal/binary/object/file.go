package object

import (
	"bufio"
	"debug/elf"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/pclntab"
	"sysreel/internal/binary/unwind"
)

const (
	maxSection = 256 << 20 // after decompression
	maxImage   = 512 << 20 // all that is read of one file
)

// File is an ELF file from which only so much can be read. Its methods read
// afresh each time.
type File struct {
	*elf.File
	raw       io.ReaderAt
	allowance uint64
}

// OpenFile reads a file's headers.
func OpenFile(r io.ReaderAt) (*File, error) {
	if err := checkHeaders(r); err != nil {
		return nil, err
	}
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, err
	}
	return &File{File: f, raw: r, allowance: maxImage}, nil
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
func (m *File) read(r io.Reader, size uint64) []byte {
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
func (m *File) contents(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	r := m.open(s) // which sets the size of a .zdebug section
	return m.read(r, s.Size)
}

// open is s.Open with a faster inflater, since inflating is most of the time that a first stack takes.
func (m *File) open(s *elf.Section) io.Reader {
	if s.Flags&elf.SHF_COMPRESSED == 0 {
		return s.Open()
	}
	r := bufio.NewReaderSize(io.NewSectionReader(m.raw, int64(s.Offset), int64(s.FileSize)), 64<<10)
	header := cursor.Cursor{Data: make([]byte, 3*wordSize(m.Class))}
	if _, err := io.ReadFull(r, header.Data); err == nil && elf.CompressionType(header.Uint(4)) == elf.COMPRESS_ZLIB {
		if inflater, err := zlib.NewReader(r); err == nil {
			return inflater
		}
	}
	return s.Open()
}

// debugSection returns the bytes of a section such as ".debug_line" for "line".
func (m *File) debugSection(name string) []byte {
	if s := m.Section(".debug_" + name); s != nil {
		return m.contents(s)
	}
	return m.contents(m.Section(".zdebug_" + name))
}

// Loads reports whether p is a loaded segment whose bytes in the file include addr.
func Loads(p *elf.Prog, addr uint64) bool { return p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz }

// Address returns the address at which an offset into the file is loaded.
func (m *File) Address(offset uint64) (uint64, bool) {
	for _, p := range m.Progs {
		if p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// segment returns the loaded segment whose bytes in the file include addr, or nil.
func (m *File) segment(addr uint64) *elf.Prog {
	for _, p := range m.Progs {
		if Loads(p, addr) {
			return p
		}
	}
	return nil
}

// memory returns the bytes that are loaded at addr, or nil.
func (m *File) memory(addr, size uint64) []byte {
	p := m.segment(addr)
	if p == nil || size > p.Filesz {
		return nil
	}
	return m.read(io.NewSectionReader(p, int64(addr-p.Vaddr), int64(size)), size)
}

func (m *File) prog(t elf.ProgType) *elf.Prog {
	for _, p := range m.Progs {
		if p.Type == t {
			return p
		}
	}
	return nil
}

// relocated returns a section's bytes as if the file had been loaded at its own
// addresses. Some linkers leave pointers zero and put their values in relocations.
func (m *File) relocated(s *elf.Section) []byte {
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

// GoTable returns the function table of a Go program, or nil.
func (m *File) GoTable() *pclntab.Table {
	for _, name := range []string{".go.module", ".noptrdata"} {
		if t := pclntab.Find(m.relocated(m.Section(name)), wordSize(m.Class), m.memory); t != nil {
			return t
		}
	}
	return nil
}

// EHFrame returns the unwind table that is loaded with the program, or nil.
func (m *File) EHFrame(arch *unwind.Arch) *unwind.Table {
	if s := m.Section(".eh_frame"); s != nil {
		return unwind.EHFrame(arch, m.contents(s), s.Addr)
	}
	// With no section headers, .eh_frame_hdr gives its start and a terminator its end.
	header := m.prog(elf.PT_GNU_EH_FRAME)
	if header == nil {
		return nil
	}
	addr, ok := unwind.EHFrameAddress(arch, m.memory(header.Vaddr, min(header.Filesz, 12)), header.Vaddr)
	p := m.segment(addr)
	if !ok || p == nil {
		return nil
	}
	return unwind.EHFrame(arch, m.memory(addr, p.Vaddr+p.Filesz-addr), addr)
}
