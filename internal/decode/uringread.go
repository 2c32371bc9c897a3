package decode

import (
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// readInto is the named buffer, of that size, which an io_uring operation fills. It stays an
// address unless the completion has its data. A receive has flags that can discard that.
func readInto(name, size string, receives bool) *kind {
	return ptr.capturedBy(func(p *planner, at place) {
		if p.live && p.opts.StringLimit > 0 {
			p.unlessElsewhere(receives, func() { p.Expect(p.raw(at), p.value(p.find(size)).Plus(0), p.opts.StringLimit) })
		}
	}).shownBy(func(d *Decoder, v datum) {
		var data []byte
		if d.hasRead() {
			data = bytesAt(&d.call.Out, v.n, d.opts.StringLimit)
		}
		if data == nil || d.w.Uniform() {
			d.w.Pointer(v.n)
		}
		if data != nil {
			d.showDecoded(name, anyBuffer, datum{b: data, size: min(uint64(d.call.Ret), d.get(size))})
		}
	})
}

var anyBuffer = buffer(length{})

// readIntoVector is n iovecs that an operation fills. The data of the first is captured.
func readIntoVector(n length, receives bool) *kind {
	element := structure(fields{{"iov_base", readInto("iov_base", "iov_len", receives)}, {"iov_len", ulong}})
	return array(element, n).capturedBy(func(p *planner, at place) {
		p.Unless(plan.JumpEq, at.bytes.Reg, plan.Imm(0), func() { p.visit(element, at.field(0, element.size(p.abi))) })
	})
}

// unlessElsewhere plans body for an operation that puts its data into the buffer that it names.
func (p *planner) unlessElsewhere(receives bool, body func()) {
	const bufferSelect, truncate = 0x20, 0x20
	done := p.Label()
	p.Scope(func() {
		bits := p.masked(p.find("sqe_flags"), bufferSelect)
		p.JumpIf(plan.JumpNe, bits, plan.Imm(0), done)
		if receives {
			p.Do(plan.Move, bits, p.regs[event.UringOpFlags].Plus(0))
			p.Do(plan.And, bits, plan.Imm(truncate))
			p.JumpIf(plan.JumpNe, bits, plan.Imm(0), done)
		}
		body()
		p.Place(done)
	})
}

// hasRead reports whether the operation has ended with data that is wanted.
func (d *Decoder) hasRead() bool {
	return d.call.Outcome == event.Returned && d.part != Given && d.call.Ret > 0 && len(d.call.Out.Regions) > 0
}

// filledLater is the operand k, which leads to the data that the operation reads.
func (k *kind) filledLater() *kind {
	return k.with(func(k *kind) {
		k.written, k.wrote = true, (*Decoder).hasRead
		k.waits = func(d *Decoder) bool { return !d.call.Silent() }
	})
}
