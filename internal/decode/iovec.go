package decode

import "sysreel/internal/decode/plan"

var iovec = structure(fields{{"iov_base", follow(vectorPayload(by("iov_len")))}, {"iov_len", ulong}})

// iovecs is an array of n struct iovec whose data the kernel reads.
func iovecs(n length) *kind {
	return array(iovec, n).shownBy(func(d *Decoder, v datum) {
		d.netlink.midMessage = false
		d.showList(iovec, v)
	})
}

// filledIovecs is an array of n struct iovec over which the kernel spread total bytes.
func filledIovecs(n, total length) *kind {
	return iovecs(n).shownBy(func(d *Decoder, v datum) {
		d.unassigned, _ = total.read(d, 0, 1)
		d.netlink.midMessage = false
		d.showList(filledIovec, v)
	}).capturedBy(func(p *planner, at place) {
		if !p.live {
			return
		}
		size, left := p.abi.WordSize(), p.own(total.plan(p, plan.Zero, 1).Reg)
		p.each(at, 2*size, func(at place) {
			base, n := p.raw(at.field(0, size)), p.raw(at.field(size, size))
			p.Do(plan.Min, n, left.Plus(0))
			p.Do(plan.Sub, left, n.Plus(0))
			p.Message(base, n.Plus(0), p.opts.StringLimit)
		})
	})
}

var filledIovec = structure(fields{{"iov_base", ptr.shownBy(showFilled)}, {"iov_len", ulong}})

func showFilled(d *Decoder, base datum) {
	n := min(d.get("iov_len"), d.unassigned)
	d.unassigned -= n
	want := int(min(n, uint64(d.payloadLimit())))
	switch b := bytesAt(d.mem, base.n, want); {
	case base.n == 0:
		d.w.Pointer(0)
	case len(b) == 0 && want > 0:
		d.w.Unreadable(base.n)
	default:
		d.showPayload(datum{b: b, size: n})
	}
}
