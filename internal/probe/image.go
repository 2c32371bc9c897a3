package probe

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
)

// An image is a mapped ELF file, of which only the pages that are needed get read.
type image struct {
	*object.File
	data []byte
	// debug holds the DWARF sections that were asked for; allowance is how much more may be decompressed.
	debug     map[string][]byte
	allowance uint64
}

func mapImage(f *os.File) (*image, error) {
	st, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(st.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", f.Name(), err)
	}
	m, err := newImage(data)
	if err != nil {
		_ = unix.Munmap(data)
		return nil, fmt.Errorf("read %s: %w", f.Name(), err)
	}
	return m, nil
}

func newImage(data []byte) (*image, error) {
	// DWARF compresses to about a quarter. A file that claims a far higher ratio could exhaust our memory.
	const slack, ratio, most = 16 << 20, 24, 4 << 30
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New("not an ELF file")
	}
	f, err := object.OpenFile(bytes.NewReader(data))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the ELF file is truncated")
	} else if err != nil {
		return nil, err
	}
	return &image{File: f, data: data, debug: map[string][]byte{}, allowance: min(slack+ratio*uint64(len(data)), most)}, nil
}

func (m *image) close() error { return unix.Munmap(m.data) }

// at returns the bytes at an offset into the file, or nil if not all are there.
func (m *image) at(offset, size uint64) []byte {
	if offset > uint64(len(m.data)) || size > uint64(len(m.data))-offset {
		return nil
	}
	return m.data[offset : offset+size]
}

// contents returns the bytes of a section. It returns nil if s is nil or compressed.
func (m *image) contents(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS || s.Flags&elf.SHF_COMPRESSED != 0 {
		return nil
	}
	return m.at(s.Offset, s.FileSize)
}

// linked returns the bytes of the section that s links to, or nil. s may be nil.
func (m *image) linked(s *elf.Section) []byte {
	if s == nil || int(s.Link) >= len(m.Sections) {
		return nil
	}
	return m.contents(m.Sections[s.Link])
}

// debugSection returns the bytes of a section such as ".debug_line" for "line", or nil.
func (m *image) debugSection(name string) []byte {
	data, ok := m.debug[name]
	if ok {
		return data
	}
	for _, s := range m.Sections {
		if s.Name != ".debug_"+name && s.Name != ".zdebug_"+name {
			continue
		}
		// A .dwo file has a section of the same name for each type unit.
		if data == nil {
			data = m.expanded(s)
		} else if more := m.expanded(s); strings.HasSuffix(name, ".dwo") && uint64(len(data)+len(more)) <= m.allowance {
			data = append(data, more...)
		}
	}
	m.debug[name] = data
	return data
}

// expanded returns the bytes of a section that may be compressed, or nil. Appending to them copies them.
func (m *image) expanded(s *elf.Section) []byte {
	if data := m.contents(s); data != nil && !strings.HasPrefix(s.Name, ".zdebug_") || s.Type == elf.SHT_NOBITS {
		return slices.Clip(data)
	}
	r := s.Open() // which sets the size of a .zdebug section
	if s.Size > m.allowance {
		return nil
	}
	m.allowance -= s.Size
	data := make([]byte, s.Size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil
	}
	return data
}

// offset returns where in the file an address is, if its segment has all of flags.
func (m *image) offset(addr uint64, flags elf.ProgFlag) (uint64, bool) {
	for _, p := range m.Progs {
		if offset := addr - p.Vaddr + p.Off; object.Loads(p, addr) && p.Flags&flags == flags && offset < uint64(len(m.data)) {
			return offset, true
		}
	}
	return 0, false
}

// isCode reports whether addr is an instruction's. An executable segment may hold constants too, which a trap would change.
func (m *image) isCode(addr uint64) bool {
	_, ok := m.offset(addr, elf.PF_X)
	for _, s := range m.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && addr-s.Addr < s.Size {
			return ok
		}
	}
	return ok && len(m.Sections) == 0
}
