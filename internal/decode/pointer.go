package decode

import (
	"bytes"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// in points to a k that the kernel reads.
func in(k *kind) *kind {
	return pointer(k, k.written,
		func(d *Decoder, v datum) { d.showAt(&d.call.In, k, v.n) },
		func(p *planner, at place) { p.deref(k, at, !p.exit) })
}

// follow is a field that points to a k, which is read when the field is.
func follow(k *kind) *kind {
	return pointer(k, k.written,
		func(d *Decoder, v datum) { d.showAt(d.mem, k, v.n) },
		func(p *planner, at place) { p.deref(k, at, p.live) })
}

// out points to a k that the kernel writes if the call succeeds.
func out(k *kind) *kind { return outIf(k, (*Decoder).succeeded, (*planner).onSuccess) }

// outIf points to a k that the kernel writes in some cases: wrote reports whether it did
// so in a given call, and guard plans its body to run in at least those cases.
func outIf(k *kind, wrote func(*Decoder) bool, guard func(*planner, func())) *kind {
	return pointer(k, true,
		func(d *Decoder, v datum) {
			if wrote(d) {
				d.showAt(&d.call.Out, k, v.n)
			} else {
				d.w.Pointer(v.n)
			}
		},
		func(p *planner, at place) {
			if p.exit {
				guard(p, func() { p.deref(k, at, true) })
			}
		}).with(func(k *kind) { k.wrote = wrote })
}

// inout points to a k that the kernel reads and, if the call succeeds, writes.
// Both values are shown if they differ.
func inout(k *kind) *kind {
	return pointer(k, true,
		func(d *Decoder, v datum) { d.showChange(k, v.n) },
		func(p *planner, at place) {
			if p.exit {
				p.onSuccess(func() { p.deref(k, at, true) })
			} else {
				p.deref(k, at, true)
			}
		})
}

// updated is like inout, but shows only the new value if the call succeeded.
func updated(k *kind) *kind {
	return inout(k).shownBy(func(d *Decoder, v datum) {
		if d.succeeded() {
			d.showAt(&d.call.Out, k, v.n)
		} else {
			d.showAt(&d.call.In, k, v.n)
		}
	})
}

// reported is like inout, but a brief format shows only the given value here. The row's
// aside shows the new value after the result.
func reported(k *kind) *kind {
	return inout(k).with(func(r *kind) {
		r.waits = func(d *Decoder) bool { return !d.w.Brief() }
		r.show = func(d *Decoder, v datum) {
			if d.w.Brief() {
				d.showAt(&d.call.In, k, v.n)
			} else {
				d.showChange(k, v.n)
			}
		}
	})
}

// outIfPositive points to a k that the kernel writes if it returns more than 0.
func outIfPositive(k *kind) *kind { return outIf(k, foundSome, (*planner).onSuccess) }

// outWhen points to a k that the kernel writes if the call succeeds and wrote holds.
func outWhen(k *kind, wrote func(*Decoder) bool) *kind {
	return outIf(k, func(d *Decoder) bool { return d.succeeded() && wrote(d) }, (*planner).onSuccess)
}

// ifLength is the pointer k, shown as an address unless the length n lies
// between least and most.
func (k *kind) ifLength(n length, least, most uint64) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		outer := d.mem
		if k.written {
			d.mem = &d.call.Out
		}
		size, known := n.read(d, v.n, 1)
		d.mem = outer
		if known && (size < least || size > most) {
			d.w.Pointer(v.n)
		} else {
			k.show(d, v)
		}
	})
}

func foundSome(d *Decoder) bool { return d.succeeded() && d.call.Ret > 0 }

func pointer(k *kind, written bool, show func(*Decoder, datum), capture func(*planner, place)) *kind {
	return &kind{measure: measureWord, scalar: true, groups: k.groups, written: written, show: show, capture: capture}
}

// extent is the size of a kind that varies from call to call.
type extent struct {
	length
	// limit is the most bytes to capture, given the size of an element.
	limit   func(o *Options, unit int) int
	payload bool // see payload
}

// bytesAt returns what mem has of the n bytes at addr.
func bytesAt(mem *event.Snapshot, addr uint64, n int) []byte {
	r := mem.Region(event.Bytes, addr)
	if r == nil {
		return nil
	}
	return r.Data[:min(n, len(r.Data))]
}

// fetch returns the k at addr, unless too little of it was captured.
func (d *Decoder) fetch(mem *event.Snapshot, k *kind, addr uint64) (v datum, ok bool) {
	unit := k.size(d.abi)
	if k.extent == nil {
		b := bytesAt(mem, addr, unit)
		return datumOf(b), len(b) == unit
	}
	outer := d.mem
	d.mem = mem
	n, known := k.extent.read(d, addr, unit)
	d.mem = outer
	limit := k.extent.limit(&d.opts, unit)
	if k.extent.payload && n > uint64(limit) {
		limit = d.payloadLimit()
	}
	want := int(min(n, uint64(limit)))
	b := bytesAt(mem, addr, want)
	return datum{word(b), b, n}, known && (len(b) > 0 || want == 0)
}

// showAt shows the k at addr as mem has it.
func (d *Decoder) showAt(mem *event.Snapshot, k *kind, addr uint64) {
	if addr == 0 {
		d.w.Pointer(0)
		return
	}
	v, ok := d.fetch(mem, k, addr)
	switch {
	case !ok && k.extent != nil && k.extent.negative(d):
		d.w.Pointer(addr)
	case !ok:
		d.w.Unreadable(addr)
	case k.scalar:
		d.w.BeginRef()
		d.showFrom(mem, k, v)
		d.w.EndRef()
	default:
		d.showFrom(mem, k, v)
	}
}

// showFrom shows v, looking in mem for what it refers to.
func (d *Decoder) showFrom(mem *event.Snapshot, k *kind, v datum) {
	outer := d.mem
	d.mem = mem
	k.show(d, v)
	d.mem = outer
}

// showUnchanged shows the k at addr, to which the kernel has written nothing.
func (d *Decoder) showUnchanged(k *kind, addr uint64) {
	if addr == 0 || !d.w.Uniform() {
		d.showAt(&d.call.In, k, addr)
		return
	}
	d.w.BeginChange()
	d.showAt(&d.call.In, k, addr)
	d.w.EndChange()
}

func (d *Decoder) showChange(k *kind, addr uint64) {
	entry, exit := &d.call.In, &d.call.Out
	if addr == 0 || !d.succeeded() {
		d.showUnchanged(k, addr)
		return
	}
	before, had := d.fetch(entry, k, addr)
	after, has := d.fetch(exit, k, addr)
	if d.part == Written || !d.w.Uniform() && had == has && bytes.Equal(before.b, after.b) {
		d.showAt(exit, k, addr)
		return
	}
	side := func(mem *event.Snapshot, v datum, ok bool) {
		if ok {
			d.showFrom(mem, k, v)
		} else {
			d.w.Unreadable(addr)
		}
	}
	if k.scalar {
		d.w.BeginRef()
	}
	d.w.BeginChange()
	side(entry, before, had)
	d.w.Changed()
	side(exit, after, has)
	d.w.EndChange()
	if k.scalar {
		d.w.EndRef()
	}
}

// deref plans the capture of the k that the given pointer leads to. If live is false, the
// k itself is not copied, but the pointers in it that belong to this phase are still
// followed.
func (p *planner) deref(k *kind, at place, live bool) {
	addr, unit := p.raw(at), k.size(p.abi)
	target := place{reg: addr, size: unit, memory: true, bytes: plan.Imm(uint64(unit))}
	if k.extent != nil {
		target.bytes, target.size = k.extent.plan(p, addr, unit), k.extent.limit(&p.opts, unit)
	}
	switch {
	case !live || target.size == 0:
	case k.extent != nil && k.extent.payload:
		p.Message(addr, target.bytes, target.size)
	default:
		p.Copy(addr, target.bytes, target.size)
	}
	outer := p.live
	p.live = live
	p.Unless(plan.JumpEq, addr, plan.Imm(0), func() { p.visit(k, target) })
	p.live = outer
}

// blob is n raw bytes that show prints. At most limit bytes are captured.
func blob(n length, limit int, show func(d *Decoder, v datum)) *kind {
	return &kind{measure: measured(1, 1), show: show,
		extent: &extent{length: n, limit: func(*Options, int) int { return limit }}}
}

// buffer is n bytes of data, shown up to the string limit.
func buffer(n length) *kind {
	return &kind{measure: measured(1, 1),
		extent: &extent{length: n, limit: func(o *Options, _ int) int { return o.StringLimit }},
		show: func(d *Decoder, v datum) {
			v.b = v.b[:min(len(v.b), d.opts.StringLimit)]
			d.w.Buffer(v.b, v.cut())
		}}
}

// binary is a buffer that is never text.
func binary(n length) *kind {
	return buffer(n).shownBy(func(d *Decoder, v datum) { d.w.Binary(v.b, v.cut()) })
}

// array is n of k.
func array(k *kind, n length) *kind {
	return &kind{
		measure: k.measure, groups: k.groups, written: k.written,
		extent:  &extent{length: n, limit: func(o *Options, unit int) int { return min(o.elements(), plan.MaxCopy/unit) * unit }},
		show:    func(d *Decoder, v datum) { d.showList(k, v) },
		capture: func(p *planner, at place) { p.each(at, k.size(p.abi), func(at place) { p.visit(k, at) }) },
	}
}

// inline is an array within a struct.
func inline(k *kind, n int) *kind {
	return array(k, length{}).with(func(a *kind) {
		a.extent = nil
		a.measure = func(id abi.ID) (int, int) {
			size, align := k.measure(id)
			return n * size, align
		}
	})
}

func (d *Decoder) showList(k *kind, v datum) {
	unit := k.size(d.abi)
	d.w.BeginList()
	for b := v.b; len(b) >= unit; b = b[unit:] {
		k.show(d, datumOf(b[:unit]))
	}
	total := v.size / uint64(unit)
	d.w.EndList(uint64(len(v.b)/unit) < total, total)
}

// pad is n bytes that are not shown.
func pad(n int) *kind { return octets(n).hidden() }

// octets is n bytes within a struct that are never text.
func octets(n int) *kind {
	return &kind{measure: measured(n, 1), show: func(d *Decoder, v datum) { d.w.Binary(v.b, false) }}
}
