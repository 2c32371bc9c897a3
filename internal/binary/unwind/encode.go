package unwind

import (
	varint "encoding/binary"

	"sysreel/internal/binary/cursor"
)

// The first byte of an encoded rule.
const (
	encodedNil = iota
	encodedOutermost
	encodedPlain
	encodedSignal
)

// Append appends r, which may be nil, in the form that ReadRule takes.
func (r *Rule) Append(b []byte) []byte {
	switch {
	case r == nil:
		return append(b, encodedNil)
	case r.outermost:
		return append(b, encodedOutermost)
	case r.Signal:
		b = append(b, encodedSignal)
	default:
		b = append(b, encodedPlain)
	}
	b = r.cfa.append(append(b, r.ra, byte(len(r.saved))))
	for i := range r.saved {
		b = r.saved[i].append(b)
	}
	return b
}

func (l *location) append(b []byte) []byte {
	b = varint.AppendUvarint(append(b, l.reg, byte(l.how), l.base), uint64(l.offset<<1^l.offset>>63))
	return append(varint.AppendUvarint(b, uint64(len(l.expr))), l.expr...)
}

// ReadRule reads what Append wrote. It fails the cursor on a rule that Step could not run.
func ReadRule(c *cursor.Cursor) *Rule {
	kind := c.Byte()
	switch kind {
	case encodedNil:
		return nil
	case encodedOutermost:
		return Outermost
	}
	r := &Rule{Signal: kind == encodedSignal, ra: c.Byte()}
	count := int(c.Byte())
	r.cfa = readLocation(c)
	for len(r.saved) < count && !c.Bad {
		r.saved = append(r.saved, readLocation(c))
	}
	if c.Bad || kind > encodedSignal || r.ra >= registers || count > registers || r.cfa.how == atCFA || r.cfa.how == isCFA {
		c.Fail()
		return nil
	}
	return r
}

func readLocation(c *cursor.Cursor) location {
	l := location{reg: c.Byte(), how: method(c.Byte()), base: c.Byte()}
	zigzag := c.ULEB()
	l.offset, l.expr = int64(zigzag>>1)^-int64(zigzag&1), string(c.Bytes(c.ULEB()))
	if l.reg >= registers {
		c.Fail()
	}
	return l
}

// FrameRecord is the rule for 64-bit code whose frame pointer leads to its caller's, and to
// the return address above that. Such code may have changed any other register.
func (a *Arch) FrameRecord() *Rule {
	r := &Rule{cfa: location{how: inRegister, base: a.fp, offset: 16}, ra: a.link}
	for reg := range a.pc {
		if reg != a.sp && reg != a.fp && reg != a.link {
			r.saved = append(r.saved, location{reg: reg, how: undefined})
		}
	}
	r.saved = append(r.saved, location{reg: a.fp, how: atCFA, offset: -16}, location{reg: a.link, how: atCFA, offset: -8})
	return r
}
