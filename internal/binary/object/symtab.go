package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"iter"
	"slices"
	"sort"

	"github.com/ianlancetaylor/demangle"

	"sysreel/internal/binary/cursor"
)

// A symtab is a .symtab or .dynsym. Unlike with debug/elf, a name costs nothing until it is asked for.
type symtab struct {
	symbols []symbol // by address
	labels  []symbol // those without a size, by address
	names   []byte
}

type symbol struct {
	addr, size uint64
	name       uint32
}

// Symbol is an entry of an ELF symbol table.
type Symbol struct {
	Addr, Size uint64
	// Name is an offset into the table's strings. Index is the entry's place in the table.
	Name, Index uint32
	Type        elf.SymType
}

// Symbols yields the entries of a .symtab or .dynsym that have an address in the file.
func Symbols(class elf.Class, table []byte) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		c := cursor.Cursor{Data: table}
		for index := uint32(0); c.More(); index++ {
			s := Symbol{Name: uint32(c.Uint(4)), Index: index}
			if class == elf.ELFCLASS32 {
				s.Addr, s.Size = c.Uint(4), c.Uint(4)
			}
			info, _, section := c.Byte(), c.Byte(), elf.SectionIndex(c.Uint(2))
			if s.Type = elf.ST_TYPE(info); class != elf.ELFCLASS32 {
				s.Addr, s.Size = c.Uint(8), c.Uint(8)
			}
			if !c.Bad && section != elf.SHN_UNDEF && section != elf.SHN_ABS && !yield(s) {
				return
			}
		}
	}
}

func (m *File) symtab(kind elf.SectionType) symtab {
	s := m.SectionByType(kind)
	if s == nil || int(s.Link) >= len(m.Sections) {
		return symtab{}
	}
	t := symtab{names: m.contents(m.Sections[s.Link])}
	for sym := range Symbols(m.Class, m.contents(s)) {
		// Names such as $x mark where Arm's code and data alternate.
		unsized := sym.Size == 0 && sym.Type != elf.STT_OBJECT && int(sym.Name) < len(t.names) && t.names[sym.Name] != '$'
		switch sym.Type {
		case elf.STT_FUNC, elf.STT_GNU_IFUNC:
			if m.Machine == elf.EM_ARM {
				sym.Addr &^= 1 // the mark of Thumb code
			}
			// Assembly may give no size; then only the first byte is surely its own.
			sym.Size = max(sym.Size, 1)
		case elf.STT_OBJECT, elf.STT_NOTYPE:
		default:
			continue
		}
		if unsized {
			t.labels = append(t.labels, symbol{addr: sym.Addr, name: sym.Name})
		}
		if sym.Size != 0 {
			t.symbols = append(t.symbols, symbol{sym.Addr, sym.Size, sym.Name})
		}
	}
	for _, list := range [][]symbol{t.symbols, t.labels} {
		slices.SortFunc(list, func(a, b symbol) int { return cmp.Compare(a.addr, b.addr) })
	}
	return t
}

func (t *symtab) size() int { return len(t.names) + 24*(cap(t.symbols)+cap(t.labels)) }

// find returns the innermost symbol that covers addr, or a nil name.
func (t *symtab) find(addr uint64) (name []byte, start uint64) {
	// Aliases and nested symbols may lie between addr and the one that covers it.
	const maxBetween = 64
	end := upTo(t.symbols, addr)
	for _, s := range slices.Backward(t.symbols[max(end-maxBetween, 0):end]) {
		if name != nil && s.addr != start {
			break
		}
		if addr-s.addr >= s.size {
			continue
		}
		alias, _, _ := bytes.Cut(cursor.StringAt(t.names, uint64(s.name)), []byte("@"))
		if len(alias) > 0 && (name == nil || Plainer(alias, name)) {
			name, start = alias, s.addr
		}
	}
	return name, start
}

// upTo counts the symbols that start at or below addr.
func upTo(list []symbol, addr uint64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].addr > addr })
}

// label returns the last symbol at or below addr if that has no size, or else a nil name.
func (t *symtab) label(addr uint64) (name []byte, start uint64) {
	n := upTo(t.labels, addr)
	if n == 0 {
		return nil, 0
	}
	start = t.labels[n-1].addr
	if i := upTo(t.symbols, addr) - 1; i >= 0 && (t.symbols[i].addr > start || t.symbols[i].addr == start && t.symbols[i].size > 1) {
		return nil, 0
	}
	if name, _ = t.find(start); name == nil {
		name = cursor.StringAt(t.names, uint64(t.labels[n-1].name))
	}
	return name, start
}

// Plainer reports whether a is more likely than its alias b to be what a
// programmer calls: "read", and not "__read" or "__GI___libc_read".
func Plainer(a, b []byte) bool {
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	return cmp.Or(
		cmp.Compare(underscores(a), underscores(b)),
		cmp.Compare(len(a), len(b)),
		bytes.Compare(b, a), // lower case first
	) < 0
}

// Demangled returns a C++ or Rust name as in the source, without parameters,
// and any other name as it is.
func Demangled(name string) (plain string) {
	// Back references let a short name stand for an exponentially long one.
	const maxMangled, maxLengthLog2 = 4096, 12
	if len(name) > maxMangled {
		return name
	}
	defer func() {
		if recover() != nil {
			plain = name
		}
	}()
	return demangle.Filter(name, demangle.NoParams, demangle.MaxLength(maxLengthLog2))
}
