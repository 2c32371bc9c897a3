package object

import (
	"debug/elf"
	"encoding/binary"
	"strings"

	"sysreel/internal/binary/cursor"
)

// Stub returns the name, such as "read@plt", and the start of the entry of a
// procedure linkage table that covers addr, or "". No symbol covers those.
func (o *Object) Stub(addr uint64) (name string, start uint64) {
	m := o.file
	for _, s := range m.Sections {
		if addr-s.Addr >= s.Size || !strings.HasPrefix(s.Name, ".plt") || m.Class != elf.ELFCLASS64 {
			continue
		}
		size := uint64(16)
		if s.Entsize == 8 {
			size = 8
		}
		start = addr - (addr-s.Addr)%size
		if o.stubs == nil {
			o.stubs = m.slots()
		}
		if name = o.stubs[slotOf(m.Machine, start, m.memory(start, size))]; name != "" {
			return Demangled(name) + "@plt", start
		}
	}
	return "", 0
}

// Imports returns a function that names the symbol to which the stub at an address jumps, or gives "".
func (m *File) Imports() func(stub uint64) string {
	const longest = 12 // as far as slotOf reads
	slots := m.slots()
	return func(stub uint64) string { return slots[slotOf(m.Machine, stub, m.memory(stub, longest))] }
}

// slotOf returns the address of the pointer through which the stub at addr jumps, or 0.
func slotOf(machine elf.Machine, addr uint64, code []byte) uint64 {
	switch machine {
	case elf.EM_X86_64:
		const endbr, bnd, jump = "\xf3\x0f\x1e\xfa", "\xf2", "\xff\x25"
		rest, ok := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(string(code), endbr), bnd), jump)
		if ok && len(rest) >= 4 {
			next := addr + uint64(len(code)-len(rest)) + 4
			return next + uint64(int32(binary.LittleEndian.Uint32([]byte(rest))))
		}
	case elf.EM_AARCH64:
		const adrpX16, ldrX17 = 0x90000010, 0xf9400211
		c := cursor.Cursor{Data: code}
		if adrp, ldr := c.Uint(4), c.Uint(4); adrp&0x9f00001f == adrpX16 && ldr&0xffc003ff == ldrX17 {
			pages := int64(adrp>>3&0x1ffffc|adrp>>29&3) << 43 >> 43
			return addr&^0xfff + uint64(pages<<12) + ldr>>10&0xfff*8
		}
	}
	return 0
}

// slots returns the names of the symbols whose addresses the loader fills in, by where it puts them.
func (m *File) slots() map[uint64]string {
	const symbolSize, maxSlots, maxName = 24, 1 << 16, 1024
	slots := map[uint64]string{}
	dynamic := m.SectionByType(elf.SHT_DYNSYM)
	if dynamic == nil || int(dynamic.Link) >= len(m.Sections) {
		return slots
	}
	symbols, names := m.contents(dynamic), m.contents(m.Sections[dynamic.Link])
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for c := (cursor.Cursor{Data: m.contents(m.Section(name))}); c.More() && len(slots) < maxSlots; {
			slot, index, _ := c.Uint(8), c.Uint(8)>>32, c.Uint(8)
			symbol := cursor.At(symbols, index*symbolSize)
			if name := cursor.StringAt(names, symbol.Uint(4)); index != 0 && slot != 0 && len(name) <= maxName {
				slots[slot] = string(name)
			}
		}
	}
	return slots
}
