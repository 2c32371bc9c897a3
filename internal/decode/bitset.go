package decode

import (
	"math/bits"

	"sysreel/internal/decode/plan"
)

// bitsetBytes is how much of a bit set is captured: 8192 members.
const bitsetBytes = 1024

// bitset is a set of numbers, such as those of CPUs, in n bytes.
func bitset(n length) *kind {
	return blob(n, bitsetBytes, func(d *Decoder, v datum) { d.showBits(v, anyBit, showMember) })
}

func showMember(d *Decoder, n int) { d.w.Int(int64(n)) }

// showBits shows the members of the set v that are below end.
func (d *Decoder) showBits(v datum, end uint64, show func(d *Decoder, n int)) {
	d.w.BeginSet()
	for i, b := range v.b {
		for ; b != 0; b &= b - 1 {
			if n := 8*i + bits.TrailingZeros8(b); uint64(n) < end {
				show(d, n)
			}
		}
	}
	d.w.EndList(v.cut(), 0)
}

// fdSet is an fd_set of as many bits as the argument n says.
var fdSet = blob(by("n").inBits(), bitsetBytes, func(d *Decoder, v datum) {
	d.showBits(v, d.get("n"), func(d *Decoder, n int) { d.showFD(int32(n)) })
}).capturedBy(func(p *planner, at place) {
	if !p.live {
		return
	}
	// Naming a byte's descriptors takes about 60 steps, so select's three sets of 40 bytes
	// fit within a plan's limit. Later descriptors are shown without names.
	at.size = min(at.size, 40)
	first := p.Temp()
	p.Do(plan.Move, first, plan.Imm(0))
	p.each(at, 1, func(at place) {
		left, number, bit := p.raw(at), p.Temp(), p.Temp()
		p.Unless(plan.JumpEq, left, plan.Imm(0), func() {
			p.Do(plan.Move, number, first.Plus(0))
			next := p.Label()
			p.Place(next)
			p.Do(plan.Move, bit, plan.Imm(1))
			p.Do(plan.And, bit, left.Plus(0))
			p.Unless(plan.JumpEq, bit, plan.Imm(0), func() { p.Name(plan.FD, number) })
			p.Do(plan.Add, number, plan.Imm(1))
			p.Do(plan.Shr, left, plan.Imm(1))
			p.JumpIf(plan.JumpNe, left, plan.Imm(0), next)
		})
		p.Do(plan.Add, first, plan.Imm(8))
	})
})
