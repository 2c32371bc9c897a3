package decode

import (
	"bytes"

	"sysreel/internal/event"
)

// pathMax is the kernel's limit for a path, with its NUL.
const pathMax = 4096

// Pointers to strings that the kernel reads.
var (
	// path is the name of a file. It is never cut.
	path = cstring(groupFile, func(*Options) int { return pathMax })
	// label is any other name that is never cut, such as that of an extended attribute.
	label = cstring(0, func(*Options) int { return pathMax })
	// text is shown up to the string limit.
	text = cstring(0, func(o *Options) int { return o.StringLimit })
)

func cstring(groups group, limit func(*Options) int) *kind {
	return &kind{
		measure: measureWord, scalar: true, groups: groups | groupString,
		show: func(d *Decoder, v datum) { d.showString(v.n, limit(&d.opts)) },
		capture: func(p *planner, at place) {
			if p.live {
				addr := p.raw(at)
				p.String(addr, limit(&p.opts))
				if groups&groupFile != 0 && p.opts.WorkingDirectory {
					p.workingDirectory(addr)
				}
			}
		},
	}
}

func (d *Decoder) showString(addr uint64, limit int) {
	r := d.mem.Region(event.String, addr)
	switch {
	case addr == 0:
		d.w.Pointer(0)
	case r == nil || r.Fault && len(r.Data) == 0:
		d.w.Unreadable(addr)
	default:
		d.w.String(r.Data[:min(len(r.Data), limit)], r.Cut || r.Fault || len(r.Data) > limit)
	}
}

// chars is a string in an array of n bytes, which it may fill.
func chars(n int) *kind {
	return octets(n).shownBy(func(d *Decoder, v datum) {
		s, _, _ := bytes.Cut(v.b, []byte{0})
		d.w.String(s, false)
	})
}
