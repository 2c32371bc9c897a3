package decode

import (
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// alsoCapturing is k, capturing what other does as well.
func (k *kind) alsoCapturing(other *kind) *kind {
	return k.capturedBy(func(p *planner, at place) {
		p.visit(k, at)
		p.visit(other, at)
	})
}

// isFull reports whether the format is not brief. It hides a value that a brief format
// shows elsewhere.
func isFull(d *Decoder) bool { return !d.w.Brief() }

// briefly returns a kind that a brief format shows as brief, and any other format as k. It
// is for values of which strace shows less than is known.
func (k *kind) briefly(brief *kind) *kind {
	return k.alsoCapturing(brief).shownBy(func(d *Decoder, v datum) {
		if d.w.Brief() {
			brief.show(d, v)
		} else {
			k.show(d, v)
		}
	})
}

// answered points to a struct that the caller fills in part and the kernel completes. It
// is shown as answer if the call succeeds, and as question otherwise.
func answered(question, answer *kind) *kind {
	given, filled := in(question), out(answer)
	return filled.alsoCapturing(given).shownBy(func(d *Decoder, v datum) {
		if d.succeeded() {
			filled.show(d, v)
		} else {
			given.show(d, v)
		}
	})
}

// The errors that decoders look for. All three ABIs number errors alike.
const (
	errAgain   = 11
	errInvalid = 22
)

// refused reports whether the call failed for a reason that may lie in its arguments.
func (d *Decoder) refused() bool {
	const errInterrupted, firstRestartCode = 4, 512
	errno := d.call.Errno()
	return d.returned() && errno != 0 && errno != errAgain && errno != errInterrupted && errno < firstRestartCode
}

// orRefused is the pointer k to memory that the kernel first reads and then
// fills. If the call is refused, the memory is shown as a given, since that may
// hold the cause. The kernel has not changed it then, so it is captured at the
// exit, and a call that succeeds pays nothing.
func (k *kind) orRefused(given *kind) *kind {
	return k.showingRefused(given, func(c *event.Call) *event.Snapshot { return &c.Out }).capturedBy(func(p *planner, at place) {
		if p.visit(k, at); p.exit {
			p.Unless(plan.JumpLt, plan.Ret, plan.Imm(1<<64-maxErrno), func() {
				p.Unless(plan.JumpEq, plan.Ret, plan.Imm(1<<64-errAgain), func() { p.deref(given, at, true) })
			})
		}
	})
}

// orRefusedAtEntry is orRefused for a k that captures the given at the entry anyway.
func (k *kind) orRefusedAtEntry(given *kind) *kind {
	return k.showingRefused(given, func(c *event.Call) *event.Snapshot { return &c.In })
}

// showingRefused keeps to k where the given was not captured, as in an older
// recording, and in a brief format if the given is verbose.
func (k *kind) showingRefused(given *kind, snapshot func(*event.Call) *event.Snapshot) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		if mem := snapshot(d.call); d.refused() && (!given.detail || !d.w.Brief()) {
			if _, ok := d.fetch(mem, given, v.n); ok {
				d.showAt(mem, given, v.n)
				return
			}
		}
		k.show(d, v)
	})
}

// explained declares that the result is a 32-bit k. A brief format shows it twice, as
// strace does: first as plain, and then in parentheses as k, after the word if there is
// one.
func (r *record) explained(plain *kind, word string, k *kind) *record {
	return r.returns(k.briefly(plain)).reports(func(d *Decoder) {
		if word != "" {
			d.w.Label(word)
		}
		le.PutUint64(d.result[:], uint64(d.call.Ret))
		k.show(d, datumOf(d.result[:4]))
	})
}

// ifNonzero leaves out the aside for a result of 0, which has no name.
func (r *record) ifNonzero() *record {
	aside := r.aside
	return r.reports(func(d *Decoder) {
		if d.call.Ret != 0 {
			aside(d)
		}
	})
}
