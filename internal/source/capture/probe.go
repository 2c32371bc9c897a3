package capture

import (
	"cmp"
	"fmt"
	"maps"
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
	// PerProcess sets the trap in each target process, and not in all that run the file.
	PerProcess bool
	// Optional says that if the kernel refuses it, the trace goes on without.
	Optional bool
}

func (p *Probes) perProcess() bool {
	return slices.ContainsFunc(p.Sites, func(s Site) bool { return s.PerProcess })
}

// The flags of struct site, which go on from those of probe.Waypoint.
const (
	siteOpens = uint16(probe.OwnCode) << (iota + 1)
	siteCloses
	siteShown
	siteGo
	siteHijacks
	siteReturned
	siteFrameless
	siteKeeps
)

// trap is a probe as the kernel sets it: a Site, or a place that pairs one with its entry.
type trap struct {
	*Site
	index  int // in the sites map
	offset uint64
	// returns makes it a uretprobe or a kretprobe.
	returns bool
	row     probeSite
}

func (t *trap) String() string { return fmt.Sprintf("%s (%s)", t.Name(), t.Point) }

// dispensable reports whether a trap only guards against calls that never returned.
func (t *trap) dispensable() bool { return t.row.Flags&^uint16(probe.Arrives|probe.Stays) == 0 }

// turn orders the traps at one instruction: entries first, and then returns from the innermost out.
func (t *trap) turn() int {
	switch {
	case t.row.Flags&siteCloses != 0:
		return 2 + t.TailCalls
	case t.row.Flags&(siteShown|siteOpens) == 0:
		return 1
	}
	return 0
}

// traps lays the sites out for the kernel side, in the order in which to set them.
func (p *Probes) traps() (traps []*trap, steps []fetch.Step) {
	type place struct {
		path, symbol string
		offset       uint64
		perProcess   bool
	}
	var calls []*probe.Call
	exits, entries := map[*probe.Call][]*trap{}, map[place]*trap{}
	for i := range p.Sites {
		s := &p.Sites[i]
		t := &trap{Site: s, offset: s.Offset, returns: s.Return && !s.AtRET, row: probeSite{
			Source: uint32(s.Source), FirstFetch: uint32(len(steps)), Fetches: uint32(len(s.Plan.Steps)), Flags: siteShown,
			ReturnOffset: uint32(s.ReturnOffset),
		}}
		if s.Frameless {
			t.row.Flags |= siteFrameless
		}
		traps, steps = append(traps, t), append(steps, s.Plan.Steps...)
		if !s.Return {
			entries[place{s.Path, s.Symbol, s.Offset, s.PerProcess}] = t
		} else if exits[s.Call] = append(exits[s.Call], t); len(exits[s.Call]) == 1 {
			calls = append(calls, s.Call)
		}
	}
	for i, c := range calls {
		// An entry that is probed anyway needs no second trap.
		s := exits[c][0].Site
		entry := place{s.Path, s.Symbol, c.Entry, s.PerProcess}
		traps = append(traps, pair(uint32(i), entries[entry], exits[c])...)
		delete(entries, entry)
	}
	// At one instruction, the kernel runs first the probe that was set last. This
	// order also means that no call is opened before its exits have their traps.
	slices.SortStableFunc(traps, func(a, b *trap) int { return cmp.Compare(b.turn(), a.turn()) })
	for i, t := range traps {
		t.index = i
	}
	return traps, steps
}

// pair sets up the traps of one function to pair its entries and returns. It
// returns those that it has to add. entry is nil if that has no trap yet.
func pair(function uint32, entry *trap, exits []*trap) (added []*trap) {
	site, byOffset := exits[0].Site, map[uint64]*trap{}
	c := site.Call
	if c.Endless {
		exits[0].row.Flags = 0
		return nil
	}
	give := func(t *trap, flags uint16) {
		if c.Shared && !t.returns {
			flags &^= uint16(probe.OwnCode)
		}
		if t.row.Function, t.row.Flags = function, t.row.Flags|flags; c.Go {
			t.row.Goroutine, t.row.Flags = uint16(c.Goroutine.Offset), t.row.Flags|siteGo
		}
	}
	at := func(offset uint64) *trap {
		if byOffset[offset] == nil {
			byOffset[offset] = &trap{Site: site, offset: offset}
			added = append(added, byOffset[offset])
		}
		return byOffset[offset]
	}
	if entry != nil {
		byOffset[c.Entry] = entry
	}
	var keeps uint16
	if slices.ContainsFunc(exits, func(t *trap) bool { return t.Plan.UsesEntry() }) {
		keeps = siteKeeps
	}
	give(at(c.Entry), siteOpens|keeps)
	for _, t := range exits {
		if give(t, siteCloses|keeps); t.TailCalls == 0 {
			give(t, uint16(probe.OwnCode))
		}
		if t.returns {
			give(t, siteReturned)
			give(at(t.offset), siteHijacks)
		} else if t.offset != c.Entry {
			byOffset[t.offset] = t
		}
	}
	for _, offset := range slices.Sorted(maps.Keys(c.Waypoints)) {
		give(at(offset), uint16(c.Waypoints[offset]))
	}
	return added
}
