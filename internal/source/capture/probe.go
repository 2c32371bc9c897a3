package capture

import (
	"fmt"
	"slices"

	"sysreel/internal/probe"
	"sysreel/internal/probe/fetch"
)

// Probes are the places in code to trap for one trace.
type Probes struct {
	Sites []Site
	// Note is told what the user should know of setting them.
	Note func(text string)
}

// Site is a place whose hits are shown.
type Site struct {
	*probe.Site
	Plan fetch.Plan
	// Source is its index among the probes of Header.Sources, which come last.
	Source int
	// AtRET says that a Return site is a RET instruction, as all of Go are.
	AtRET bool
	// PerProcess sets the trap in each target process, and not in all that run the file.
	PerProcess bool
	// Optional says that if the kernel refuses it, the trace goes on without.
	Optional bool
}

func (p *Probes) perProcess() bool {
	return slices.ContainsFunc(p.Sites, func(s Site) bool { return s.PerProcess })
}

// The flags of struct site.
const (
	siteShown = 1 << iota
	siteOpens
	siteCloses
	siteGo
	siteByRET
)

// trap is a probe as the kernel sets it: a Site, or the entry that times one.
type trap struct {
	*Site
	index  int // in the sites map
	offset uint64
	// returns makes it a uretprobe or a kretprobe.
	returns bool
	row     probeSite
}

func (t *trap) String() string { return fmt.Sprintf("%s (%s)", t.Name(), t.Point) }

// traps lays the sites out for the kernel side. The entry of a function whose
// return is probed costs no second run of the program if it is probed anyway.
func (p *Probes) traps() (traps []*trap, steps []fetch.Step) {
	type place struct {
		path, symbol string
		offset       uint64
	}
	type call struct {
		place
		name string
	}
	entries, functions := map[place]*trap{}, map[call]uint32{}
	add := func(t *trap) *trap {
		t.index, traps = len(traps), append(traps, t)
		return t
	}
	for i := range p.Sites {
		s := &p.Sites[i]
		t := add(&trap{Site: s, offset: s.Offset, returns: s.Return && !s.AtRET, row: probeSite{
			Source: uint32(s.Source), FirstFetch: uint32(len(steps)), Fetches: uint32(len(s.Plan.Steps)), Flags: siteShown,
		}})
		if steps = append(steps, s.Plan.Steps...); !s.Return {
			entries[place{s.Path, s.Symbol, s.Offset}] = t
		}
	}
	for _, t := range traps[:len(p.Sites)] {
		// The two probes of a function that is only a RET would run in no set order.
		if !t.Return || t.AtRET && t.Offset == t.Entry {
			continue
		}
		c := call{place{t.Path, t.Symbol, t.Entry}, t.Name()}
		if functions[c] == 0 {
			functions[c] = uint32(len(functions) + 1)
			entry := entries[c.place]
			if delete(entries, c.place); entry == nil {
				entry = add(&trap{Site: t.Site, offset: t.Entry})
			}
			entry.times(siteOpens, functions[c], t.Site)
		}
		t.times(siteCloses, functions[c], t.Site)
	}
	return traps, steps
}

// times makes t one end of the calls that return at a site.
func (t *trap) times(end uint16, function uint32, at *Site) {
	t.row.Flags |= end
	t.row.Function = function
	if at.AtRET {
		t.row.Flags |= siteByRET
	}
	if at.Go {
		t.row.Flags |= siteGo
		t.row.Goroutine = uint16(at.Goroutine.Offset)
	}
}
