package probe

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
)

// splitOperands splits the arguments of a USDT note at the spaces outside brackets.
func splitOperands(text string) []string {
	depth := 0
	return strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case r == '[' || r == '(':
			depth++
		case r == ']' || r == ')':
			depth--
		case r == ' ' && depth > 0:
			return -1
		}
		return r
	}, text))
}

// operand reads an assembler's operand at pc, without its spaces: a constant, a register or memory.
func (b *Binary) operand(text string, pc uint64) (p Piece, ok bool) {
	if n, err := strconv.ParseInt(strings.TrimLeft(text, "$#"), 0, 64); err == nil && !b.isAbsolute(text) {
		return Piece{Offset: n}, true
	} else if text == "xzr" || text == "wzr" {
		return p, true
	}
	if p.Register, ok = b.arch.named(strings.TrimPrefix(text, "%")); ok && (b.arch != amd64 || text[0] == '%') {
		p.Base = FromRegister
		return p, true
	}
	if inner, found := strings.CutPrefix(text, "["); found {
		return b.armMemory(strings.Split(strings.TrimSuffix(inner, "]"), ","), pc)
	}
	if b.arch != amd64 {
		return p, false
	}
	if local, found := strings.CutPrefix(text, "%fs:"); found {
		return b.threadMemory(local, pc)
	}
	return b.x86Memory(text, pc)
}

// threadMemory is x86Memory for an address that is relative to the thread pointer.
func (b *Binary) threadMemory(text string, pc uint64) (p Piece, ok bool) {
	if before, after, found := strings.Cut(text, "@tpoff"); found {
		start := strings.LastIndexAny(before, "+-") + 1
		offset, known := b.threadLocal(before[start:])
		if !known {
			return p, false
		}
		text = before[:start] + strconv.FormatInt(offset, 10) + after
	}
	p, ok = b.x86Memory(text, pc)
	p.InThread = true
	return p, ok
}

// threadLocal returns how far a variable of an amd64 executable is from the thread pointer, if
// just one has the name. The executable's block of such variables ends at that pointer.
func (b *Binary) threadLocal(name string) (offset int64, ok bool) {
	block := slices.IndexFunc(b.file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS })
	if block < 0 || b.Shared {
		return 0, false
	}
	p, m := b.file.Progs[block], b.described()
	size := p.Memsz + (-p.Vaddr-p.Memsz)&(max(p.Align, 1)-1)
	table := cmp.Or(m.SectionByType(elf.SHT_SYMTAB), m.SectionByType(elf.SHT_DYNSYM))
	names, found := m.linked(table), 0
	for s := range object.Symbols(m.Class, m.contents(table)) {
		if s.Type == elf.STT_TLS && string(cursor.StringAt(names, uint64(s.Name))) == name {
			offset, found = int64(s.Addr-size), found+1
		}
	}
	return offset, found == 1
}

// isAbsolute reports whether a number is an address, as it is on x86 without a dollar sign.
func (b *Binary) isAbsolute(number string) bool { return b.arch == amd64 && number[0] != '$' }

// x86Memory reads OFFSET(BASE,INDEX,SCALE), of which any part may be missing, or the address $OFFSET.
func (b *Binary) x86Memory(text string, pc uint64) (p Piece, ok bool) {
	text, immediate := strings.CutPrefix(text, "$")
	offset, inner, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	parts := append(strings.Split(inner, ","), "", "")
	number, addr, ok := b.displacement(offset, pc)
	register := func(name string) Register {
		r, known := b.arch.named(strings.TrimPrefix(name, "%"))
		ok = ok && known && strings.HasPrefix(name, "%r")
		return r
	}
	switch base := parts[0]; {
	case base == "%rip" && addr == 0:
		return p, false
	case base == "%rip":
		p = b.global(addr, pc)
	case base != "":
		p.Base, p.Register = FromRegister, register(base)
		fallthrough
	default: // Only code that is not relocated has a symbol here.
		p.Offset = int64(addr)
	}
	if parts[1] != "" {
		scale, _ := strconv.Atoi(parts[2])
		p.Index = Index{Register: register(parts[1]), Scale: max(scale, 1)}
	}
	p.Offset, p.Memory = p.Offset+number, !immediate
	return p, ok
}

// armMemory reads what is in brackets: a register, and an offset or an index with its extension.
func (b *Binary) armMemory(parts []string, pc uint64) (p Piece, ok bool) {
	p.Base, p.Memory = FromRegister, true
	if p.Register, ok = b.arch.named(parts[0]); !ok || len(parts) == 1 {
		return p, ok
	}
	if index, isRegister := b.arch.named(parts[1]); isRegister {
		p.Index = Index{Register: index, Scale: 1, Narrow: parts[1][0] == 'w'}
		if len(parts) > 2 {
			how := strings.TrimRight(parts[2], "#01234")
			shift, _ := strconv.ParseUint(strings.TrimPrefix(parts[2][len(how):], "#"), 10, 3)
			p.Index.Scale, p.Index.Signed, ok = 1<<shift, how == "sxtw", slices.Contains([]string{"lsl", "uxtw", "sxtw", "sxtx"}, how)
		}
		return p, ok
	}
	offset, inPage := strings.CutPrefix(strings.TrimPrefix(parts[1], "#"), ":lo12:")
	number, addr, ok := b.displacement(offset, pc)
	if p.Offset = number + int64(addr); inPage {
		p.Offset &= 0xfff
	}
	return p, ok && inPage == (addr != 0)
}

// displacement reads a sum of numbers and at most one variable, whose address is otherwise 0.
func (b *Binary) displacement(text string, pc uint64) (number int64, addr uint64, ok bool) {
	for term := range strings.SplitSeq(strings.ReplaceAll(text, "-", "+-"), "+") {
		if n, err := strconv.ParseInt(term, 0, 64); err == nil {
			number += n
		} else if term != "" {
			if addr != 0 {
				return 0, 0, false
			}
			if addr, ok = b.variableSeenFrom(term, pc); !ok {
				return 0, 0, false
			}
		}
	}
	return number, addr, true
}

// variableSeenFrom is variableNamed for the code at pc. Of the static variables that several
// source files have under one name, it takes the one that the DWARF of that code's file describes.
func (b *Binary) variableSeenFrom(name string, pc uint64) (addr uint64, ok bool) {
	if addr, ok = b.variableNamed(name); ok {
		return addr, true
	}
	unit, candidates := b.dwarf().UnitAt(pc), map[uint64]bool{}
	if unit == nil {
		return 0, false
	}
	for _, s := range b.symbols() {
		if !s.isFunction() && string(s.name) == name {
			candidates[s.addr] = true
		}
	}
	for e := range unit.Root().Descendants() {
		if e.Tag() != dwarf.TagVariable {
			continue
		}
		var at uint64
		switch c := (cursor.Cursor{Data: e.Value(dwarf.AttrLocation).Block}); c.Byte() {
		case opAddr:
			at = c.Uint(8)
		case opAddrx, opGNUAddrx:
			at, _ = unit.Address(c.ULEB())
		}
		if candidates[at] && ok && at != addr {
			return 0, false
		} else if candidates[at] {
			addr, ok = at, true
		}
	}
	return addr, ok
}
