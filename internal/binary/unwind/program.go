package unwind

import "sysreel/internal/binary/cursor"

// The DW_CFA instructions. The last three carry an operand in their low six bits.
const (
	cfaNop = iota
	cfaSetLoc
	cfaAdvanceLoc1
	cfaAdvanceLoc2
	cfaAdvanceLoc4
	cfaOffsetExtended
	cfaRestoreExtended
	cfaUndefined
	cfaSameValue
	cfaRegister
	cfaRememberState
	cfaRestoreState
	cfaDefCFA
	cfaDefCFARegister
	cfaDefCFAOffset
	cfaDefCFAExpression
	cfaExpression
	cfaOffsetExtendedSF
	cfaDefCFASF
	cfaDefCFAOffsetSF
	cfaValOffset
	cfaValOffsetSF
	cfaValExpression

	cfaNegateRAStateWithPC = 0x2c
	cfaNegateRAState       = 0x2d
	cfaArgsSize            = 0x2e

	cfaAdvanceLoc = 0x40
	cfaOffset     = 0x80
	cfaRestore    = 0xc0
)

const maxRemembered = 16

// A row holds the locations at one address. Its last slot absorbs those of the
// registers that are not tracked.
type row struct {
	cfa  location
	regs [registers + 1]location
}

// A machine runs call frame instructions up to an address.
type machine struct {
	table        *Table
	cie          *cie
	addr, target uint64
	row          row
	initial      row
	remembered   []row
}

func (t *Table) run(f *fde, addr uint64) *Rule {
	m := machine{table: t, cie: &f.cie, addr: f.start, target: addr}
	if !m.run(f.cie.program) {
		return nil
	}
	m.initial = m.row
	if !m.run(f.program) {
		return nil
	}
	if m.row.regs[f.cie.ra].how == undefined {
		return Outermost
	}
	r := &Rule{Signal: f.cie.signal, cfa: m.row.cfa, ra: uint8(f.cie.ra)}
	for reg, l := range m.row.regs[:registers] {
		// x86 compilers do not say when an epilogue has popped a register.
		popped := l.pushed && m.stackBased() && -l.offset > m.row.cfa.offset && uint8(reg) != r.ra
		if l.how != unchanged && !popped {
			l.reg = uint8(reg)
			r.saved = append(r.saved, l)
		}
	}
	return r
}

func (m *machine) run(c cursor.Cursor) bool {
	for c.More() && m.addr <= m.target {
		op := c.Byte()
		switch operand := uint64(op & 0x3f); op &^ 0x3f {
		case cfaAdvanceLoc:
			m.addr += operand * m.cie.codeAlign
		case cfaOffset:
			l := location{how: atCFA, offset: m.factored(&c, false)}
			l.pushed = m.stackBased() && -l.offset <= m.row.cfa.offset
			m.row.regs[slot(operand)] = l
		case cfaRestore:
			m.row.regs[slot(operand)] = m.initial.regs[slot(operand)]
		default:
			m.extended(op, &c)
		}
	}
	return !c.Bad
}

// stackBased reports whether the CFA's offset is the size of the frame.
func (m *machine) stackBased() bool {
	return m.row.cfa.how == inRegister && m.row.cfa.base == m.table.arch.sp
}

func slot(reg uint64) uint8 { return uint8(min(reg, registers)) }

func (m *machine) factored(c *cursor.Cursor, signed bool) int64 {
	if signed {
		return c.SLEB() * m.cie.dataAlign
	}
	return int64(c.ULEB()) * m.cie.dataAlign
}

func (m *machine) extended(op byte, c *cursor.Cursor) {
	cfa := &m.row.cfa
	switch op {
	case cfaNop:
	case cfaNegateRAState, cfaNegateRAStateWithPC:
		// Return addresses are stripped whether or not they are signed.
	case cfaArgsSize:
		c.ULEB()
	case cfaSetLoc:
		m.addr = m.table.pointer(c, m.cie.encoding)
	case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
		m.addr += c.Uint(1<<(op-cfaAdvanceLoc1)) * m.cie.codeAlign
	case cfaRememberState:
		if len(m.remembered) == maxRemembered {
			c.Fail()
		}
		m.remembered = append(m.remembered, m.row)
	case cfaRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			c.Fail()
			return
		}
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	case cfaDefCFA:
		*cfa = location{how: inRegister, base: slot(c.ULEB()), offset: int64(c.ULEB())}
	case cfaDefCFASF:
		*cfa = location{how: inRegister, base: slot(c.ULEB()), offset: m.factored(c, true)}
	case cfaDefCFARegister:
		cfa.how, cfa.base = inRegister, slot(c.ULEB())
	case cfaDefCFAOffset:
		cfa.offset = int64(c.ULEB())
	case cfaDefCFAOffsetSF:
		cfa.offset = m.factored(c, true)
	case cfaDefCFAExpression:
		// The offset stays: assembly goes back to it with a bare def_cfa_register.
		cfa.how, cfa.expr = isExpr, expression(c)
	default:
		reg := slot(c.ULEB())
		m.row.regs[reg] = m.register(op, reg, c)
	}
}

// register reads the rest of an instruction that gives a register a location.
func (m *machine) register(op byte, reg uint8, c *cursor.Cursor) location {
	switch op {
	case cfaOffsetExtended, cfaOffsetExtendedSF:
		return location{how: atCFA, offset: m.factored(c, op == cfaOffsetExtendedSF)}
	case cfaValOffset, cfaValOffsetSF:
		return location{how: isCFA, offset: m.factored(c, op == cfaValOffsetSF)}
	case cfaRestoreExtended:
		return m.initial.regs[reg]
	case cfaUndefined:
		return location{how: undefined}
	case cfaSameValue:
		return location{how: unchanged}
	case cfaRegister:
		return location{how: inRegister, base: slot(c.ULEB())}
	case cfaExpression:
		return location{how: atExpr, expr: expression(c)}
	case cfaValExpression:
		return location{how: isExpr, expr: expression(c)}
	}
	c.Fail()
	return location{}
}

func expression(c *cursor.Cursor) string {
	code := c.Bytes(c.ULEB())
	if len(code) > maxExpr {
		c.Fail()
		return ""
	}
	return string(code)
}
