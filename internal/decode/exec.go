package decode

import (
	"bytes"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

var (
	argv = stringArray(func(*Options) bool { return true })
	envp = stringArray(func(o *Options) bool { return o.Env })
)

// stringArray points to a NULL-terminated array of strings, which are shown if
// wanted says so and else only counted.
func stringArray(wanted func(*Options) bool) *kind {
	return ptr.capturedBy(func(p *planner, at place) {
		limit := 0
		if wanted(&p.opts) {
			limit = plan.MaxCopy
		}
		if p.live {
			p.Strings(p.raw(at), p.abi.WordSize(), limit)
		}
	}).shownBy(func(d *Decoder, v datum) {
		r := d.mem.Region(event.Strings, v.n)
		switch {
		case v.n == 0:
			d.w.Pointer(0)
		case r == nil || r.Fault && r.Count == 0:
			d.w.Unreadable(v.n)
		case wanted(&d.opts):
			d.showStrings(r)
		case r.Uncounted || r.Fault:
			d.w.Pointer(v.n)
		default:
			d.w.Elided(v.n, uint64(r.Count), "vars")
		}
	})
}

func (d *Decoder) showStrings(r *event.Region) {
	most, longest := int(r.Count), plan.MaxCopy
	if d.opts.Strace {
		most, longest = min(most, d.opts.elements()), d.opts.StringLimit
	}
	shown := 0
	d.w.BeginList()
	for rest := r.Data; len(rest) > 0 && shown < most; shown++ {
		var s []byte
		var whole bool
		s, rest, whole = bytes.Cut(rest, []byte{0})
		d.w.String(s[:min(len(s), longest)], !whole || len(s) > longest)
	}
	if r.Uncounted {
		d.w.EndList(true, 0)
	} else {
		d.w.EndList(shown < int(r.Count) || r.Fault, uint64(r.Count))
	}
}
