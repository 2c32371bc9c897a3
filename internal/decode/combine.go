package decode

// alsoCapturing is k, capturing what other does as well.
func (k *kind) alsoCapturing(other *kind) *kind {
	return k.capturedBy(func(p *planner, at place) {
		p.visit(k, at)
		p.visit(other, at)
	})
}

// isFull is for what a brief format shows in another place.
func isFull(d *Decoder) bool { return !d.w.Brief() }

// briefly is k, but brief for a brief format: where strace shows less than is known.
func (k *kind) briefly(brief *kind) *kind {
	return k.alsoCapturing(brief).shownBy(func(d *Decoder, v datum) {
		if d.w.Brief() {
			brief.show(d, v)
		} else {
			k.show(d, v)
		}
	})
}

// answered points to a question, which the kernel completes to an answer if the
// call succeeds.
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

// explained makes the result a k of 32 bits. A brief format shows it as plain
// does and then, after the word if there is one, as k does.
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
