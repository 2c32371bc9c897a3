package digest

import (
	"cmp"
	"encoding/binary"
	"slices"

	"sysreel/internal/event"
)

// These limit a summary. docs/trace.md states them.
const (
	maxGroups      = 1 << 18
	maxSummaryRows = 1 << 20
	// rowSize is what a row counts as text, which makes the keys' bytes negligible.
	rowSize = 1 << 10
	// maxEnded bounds groups.ended, as most of a machine's threads may make no
	// selected call. Past it, a subject keeps the name of its latest tally.
	maxEnded = 1 << 14
)

// groups holds the tables of a summary.
type groups struct {
	options *Options
	table   *table[group]
	recent  *entry[group]
	made    uint64
	key     []byte
	// other sums up the groups that were evicted. It is nil if there are none.
	other *group
	// ended has the last names of subjects that the kernel may yet report.
	ended map[subject]naming
	sites *sites // or nil
}

func newGroups(o *Options, l limits) *groups {
	gs := &groups{options: o, ended: map[subject]naming{}}
	gs.table = newTable(l, func(g *group) { gs.folded().merge(g) },
		(*group).events, (*group).time, func(g *group) uint64 { return g.runtime })
	if o.CallSites {
		gs.sites = newSites(gs.foldSite)
	}
	return gs
}

func (gs *groups) folded() *group {
	if gs.other == nil {
		gs.other = &group{}
	}
	return gs.other
}

func (gs *groups) foldSite(s *site) {
	if s.group.removed {
		gs.folded().foldedSiteEvents += s.calls
	} else {
		s.group.row.foldedSiteEvents += s.calls
	}
}

func (gs *groups) subjectOf(t *event.Task, cgroup uint64) subject {
	switch gs.options.Grouping {
	case event.ByThread:
		return subject{process: t.Process(), thread: t.Thread(), workload: t.Workload}
	case event.ByProcess:
		return subject{process: t.Process(), thread: t.Process(), workload: t.Workload}
	case event.ByCgroup:
		return subject{cgroup: cgroup, workload: t.Workload}
	default:
		return subject{}
	}
}

// keyOf returns bytes that are valid until its next call.
func (gs *groups) keyOf(of subject) []byte {
	gs.key = binary.AppendUvarint(gs.key[:0], of.cgroup)
	for _, n := range [...]uint32{of.process.ID, of.process.Birth, of.thread.ID, of.thread.Birth} {
		gs.key = binary.LittleEndian.AppendUint32(gs.key, n)
	}
	if w := of.workload; w != nil {
		gs.key = append(binary.AppendUvarint(gs.key, uint64(w.Machine)), w.ContainerID...)
	}
	return gs.key
}

// of returns the group of a task as it was at that time. It may evict others.
func (gs *groups) of(t *event.Task, cgroup, time uint64) *entry[group] {
	of, e := gs.subjectOf(t, cgroup), gs.recent
	if e == nil || e.removed || e.row.subject != of {
		var isNew bool
		if e, isNew = gs.table.get(gs.keyOf(of)); isNew {
			e.row = group{subject: of, number: gs.made, name: gs.ended[of]}
			gs.made++
		}
		gs.recent = e
	}
	e.row.name.offer(of, t, time)
	return e
}

// row returns the row of a syscall in a group.
func (gs *groups) row(e *entry[group], name rowKey) *row {
	before := len(e.row.rows)
	r := e.row.rows.row(name)
	gs.table.grow(e, (len(e.row.rows)-before)*rowSize)
	return r
}

// rename notes a name without making a group for it.
func (gs *groups) rename(t *event.Task, time uint64) {
	of := gs.subjectOf(t, 0)
	if e := gs.table.entries[string(gs.keyOf(of))]; e != nil {
		e.row.name.offer(of, t, time)
	} else if name, known := gs.ended[of]; known || gs.options.Kernel != nil && len(gs.ended) < maxEnded {
		name.offer(of, t, time)
		gs.ended[of] = name
	}
}

// take returns the summary, and starts anew.
func (gs *groups) take() *event.Summary {
	o := gs.options
	if o.Grouping == event.InTotal {
		gs.of(&event.Task{}, 0, 0) // An empty trace has a total too.
	}
	var sites map[*entry[group]][]event.CallSite
	if gs.sites != nil {
		sites = gs.sites.take()
	}
	sum := &event.Summary{Grouping: o.Grouping, Runtimes: o.Runtimes, Histograms: o.Histograms}
	// Each machine numbers its own cgroups.
	cgroupOf := func(g *event.Group) [2]uint64 { return [2]uint64{uint64(g.Machine()), g.Cgroup} }
	times := map[[2]uint64]uint64{}
	for _, e := range gs.table.entries {
		table := e.row.table(o, sites[e])
		table.Partial = e.partial
		times[cgroupOf(&table)] += e.row.time()
		sum.Groups = append(sum.Groups, table)
	}
	byTime := func(a, b *event.Group) int {
		if o.Grouping != event.ByCgroup {
			return 0
		}
		return cmp.Compare(times[cgroupOf(b)], times[cgroupOf(a)])
	}
	slices.SortFunc(sum.Groups, func(a, b event.Group) int {
		return cmp.Or(byTime(&a, &b), cmp.Compare(a.Events, b.Events),
			cmp.Compare(a.TID, b.TID), cmp.Compare(a.PID, b.PID), cmp.Compare(a.Cgroup, b.Cgroup), cmp.Compare(a.ThreadBirth, b.ThreadBirth),
			cmp.Compare(a.Workload.Label(), b.Workload.Label()), cmp.Compare(a.Machine(), b.Machine()))
	})
	if gs.other != nil {
		table := gs.other.table(o, nil)
		table.Folded = true
		sum.Groups = append(sum.Groups, table)
	}
	for i := range sum.Groups {
		sum.Events += sum.Groups[i].Events
	}
	gs.table.reset()
	gs.other, gs.ended = nil, map[subject]naming{}
	return sum
}
