package decode

import (
	"cmp"
	"math"
	"math/bits"

	"sysreel/internal/decode/plan"
)

// length says how many elements a pointer leads to.
type length struct {
	source lengthSource
	n      uint64
	name   string
	bound  string
	bytes  bool
	shift  uint64 // a byte stands for 1<<shift of what is counted
	excess uint64 // the value is that much more than the count
	extra  uint64 // so many more elements come first
	offset int    // of the field that holds the length
}

type lengthSource uint8

const (
	fromConstant lengthSource = iota
	fromValue
	fromResult
	fromPointer
	fromOwnField
	fromStruct
	fromField
)

// fixed is a length known beforehand.
func fixed(n uint64) length { return length{n: n} }

// wholeStruct is the size of the struct itself. A struct that is sized by it
// still shows its first fields where an older recording lacks the later ones.
var wholeStruct = length{source: fromStruct}

// by is the named value.
func by(name string) length { return length{source: fromValue, name: name} }

// byResult is what the call returned.
var byResult = length{source: fromResult}

// behind is the socklen_t to which the named value, an inout, points: the room
// that the kernel is given, and then the size of what it had to put there.
func behind(name string) length { return length{source: fromPointer, name: name} }

// memberOf is the 32-bit field at that offset of the struct, captured at the entry, to which the
// named value points.
func memberOf(name string, offset int) length {
	return length{source: fromField, name: name, offset: offset}
}

// ownSize is the 32-bit field at that offset of the struct whose size it gives.
// A size of 0 stands for ifZero.
func ownSize(offset int, ifZero uint64) length {
	return length{source: fromOwnField, offset: offset, n: ifZero}
}

// lessOne says that the kernel takes one from l.
func (l length) lessOne() length {
	l.excess = 1
	return l
}

// atMost bounds l by the named value, for calls that report more than they wrote.
func (l length) atMost(name string) length {
	l.bound = name
	return l
}

// inBytes says that l counts bytes, whatever the size of an element.
func (l length) inBytes() length {
	l.bytes = true
	return l
}

// inBits says that l counts bits.
func (l length) inBits() length { return l.bytePer(3) }

// bytePer says that one byte stands for 1<<shift of the units that l counts. The length is
// rounded up.
func (l length) bytePer(shift uint64) length {
	l.bytes, l.shift = true, shift
	return l
}

// lengthSize is the size of a length in memory: a socklen_t, or a struct's own size.
const lengthSize = 4

// negative reports whether l is a signed value below 0. The kernel refuses such
// a length without reading the memory.
func (l *length) negative(d *Decoder) bool {
	if l.source != fromValue {
		return false
	}
	f, b := d.lookUp(l.name)
	return b != nil && f.signed && int8(b[len(b)-1]) < 0
}

// read returns the length in bytes of the elements of that size at addr, if it is known.
func (l *length) read(d *Decoder, addr uint64, unit int) (n uint64, known bool) {
	switch l.source {
	case fromConstant:
		n = l.n
	case fromValue:
		if n = d.get(l.name); n > math.MaxInt32 && l.negative(d) {
			return 0, false
		}
	case fromStruct:
		return uint64(unit), true
	case fromOwnField:
		end := l.offset + lengthSize
		b := bytesAt(d.mem, addr, end)
		if len(b) < end {
			return 0, false
		}
		return max(cmp.Or(word(b[l.offset:]), l.n), uint64(end)), true
	case fromField:
		b := bytesAt(&d.call.In, d.get(l.name), l.offset+lengthSize)
		if len(b) < l.offset+lengthSize {
			return 0, false
		}
		n = word(b[l.offset:])
	case fromResult:
		n = uint64(max(d.call.Ret, 0))
	case fromPointer:
		at := d.get(l.name)
		room, now := bytesAt(&d.call.In, at, lengthSize), bytesAt(d.mem, at, lengthSize)
		if len(room) < lengthSize || len(now) < lengthSize {
			return 0, false
		}
		n = min(word(room), word(now))
	}
	n += l.extra
	if l.bound != "" {
		n = min(n, d.get(l.bound))
	}
	if l.shift > 0 {
		n = (min(n, longestCount) + l.rounding()) >> l.shift
	}
	if l.bytes {
		return n, true
	}
	if over, n := bits.Mul64(n, uint64(unit)); over == 0 {
		return n, true
	}
	return math.MaxUint64, true
}

// longestCount is far past the limit of any copy, and can be rounded up without wrapping.
const longestCount = 1 << 62

// rounding is what is added to a count of bits or pages before the shift.
func (l *length) rounding() uint64 { return 1<<l.shift - 1 - l.excess }

// plan adds the steps that compute the length in the kernel. A length beyond the limit of
// any copy may come out smaller than read gives it, but still beyond that limit.
func (l *length) plan(p *planner, addr plan.Reg, unit int) plan.Operand {
	if l.source == fromStruct {
		return plan.Imm(uint64(unit))
	}
	if l.bytes {
		unit = 1
	}
	var n plan.Reg
	switch l.source {
	case fromConstant:
		if l.bound == "" {
			return plan.Imm(l.n * uint64(unit))
		}
		n = p.Temp()
		p.Do(plan.Move, n, plan.Imm(l.n))
	case fromValue:
		n = p.value(p.find(l.name))
	case fromResult:
		n = plan.Ret
	case fromPointer, fromField:
		at := p.raw(p.find(l.name))
		n = p.spare(at)
		p.Load(n, at.Plus(uint64(l.offset)), lengthSize)
	case fromOwnField:
		n = p.Temp()
		done := p.Label()
		p.Load(n, addr.Plus(uint64(l.offset)), lengthSize)
		p.JumpIf(plan.JumpGe, n, plan.Imm(l.n), done)
		p.Do(plan.Move, n, plan.Imm(l.n))
		p.Place(done)
	}
	if l.extra > 0 {
		n = p.own(n)
		p.Do(plan.Add, n, plan.Imm(l.extra))
	}
	if l.bound != "" {
		n = p.own(n)
		p.Do(plan.Min, n, p.value(p.find(l.bound)).Plus(0))
	}
	if l.shift > 0 {
		n = p.own(n)
		p.Do(plan.Min, n, plan.Imm(longestCount))
		p.Do(plan.Add, n, plan.Imm(l.rounding()))
		p.Do(plan.Shr, n, plan.Imm(l.shift))
	}
	if unit > 1 {
		n = p.own(n)
		p.Do(plan.Min, n, plan.Imm(plan.MaxCopy)) // The product could wrap otherwise.
		p.Do(plan.Mul, n, plan.Imm(uint64(unit)))
	}
	return n.Plus(0)
}
