package decode

import (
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
}

type lengthSource uint8

const (
	fromConstant lengthSource = iota
	fromValue
	fromResult
	fromPointer
)

// fixed is a length known beforehand.
func fixed(n uint64) length { return length{n: n} }

// by is the named value.
func by(name string) length { return length{source: fromValue, name: name} }

// byResult is what the call returned.
var byResult = length{source: fromResult}

// behind is the socklen_t to which the named value, an inout, points: the room
// that the kernel is given, and then the size of what it had to put there.
func behind(name string) length { return length{source: fromPointer, name: name} }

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

// bytePer says that there is a byte for each 1<<shift that l counts, and for the rest.
func (l length) bytePer(shift uint64) length {
	l.bytes, l.shift = true, shift
	return l
}

const socklenSize = 4

// read returns the length in bytes of elements of that size, if it is known.
func (l *length) read(d *Decoder, unit int) (n uint64, known bool) {
	switch l.source {
	case fromConstant:
		n = l.n
	case fromValue:
		n = d.get(l.name)
	case fromResult:
		n = uint64(max(d.call.Ret, 0))
	case fromPointer:
		addr := d.get(l.name)
		room, now := bytesAt(&d.call.In, addr, socklenSize), bytesAt(d.mem, addr, socklenSize)
		if len(room) < socklenSize || len(now) < socklenSize {
			return 0, false
		}
		n = min(word(room), word(now))
	}
	if l.bound != "" {
		n = min(n, d.get(l.bound))
	}
	n = (n + 1<<l.shift - 1) >> l.shift
	if l.bytes {
		return n, true
	}
	if over, n := bits.Mul64(n, uint64(unit)); over == 0 {
		return n, true
	}
	return math.MaxUint64, true
}

// plan computes what read returns, or enough of it to reach any copy's limit.
func (l *length) plan(p *planner, unit int) plan.Operand {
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
	case fromPointer:
		addr := p.raw(p.find(l.name))
		n = p.spare(addr)
		p.Load(n, addr.Plus(0), socklenSize)
	}
	if l.bound != "" {
		n = p.own(n)
		p.Do(plan.Min, n, p.value(p.find(l.bound)).Plus(0))
	}
	if l.shift > 0 {
		n = p.own(n)
		p.Do(plan.Add, n, plan.Imm(1<<l.shift-1))
		p.Do(plan.Shr, n, plan.Imm(l.shift))
	}
	if unit > 1 {
		n = p.own(n)
		p.Do(plan.Min, n, plan.Imm(plan.MaxCopy)) // or the product could wrap
		p.Do(plan.Mul, n, plan.Imm(uint64(unit)))
	}
	return n.Plus(0)
}
