package digest

import (
	"cmp"
	"maps"
	"slices"

	"sysreel/internal/event"
)

// subject is what a table is about. The fields that the grouping ignores are zero.
type subject struct {
	process, thread event.Identity
	cgroup          uint64
}

func (s *Summary) subjectOf(t *event.Task, cgroup uint64) subject {
	switch s.options.Grouping {
	case event.ByThread:
		return subject{process: t.Process(), thread: t.Thread()}
	case event.ByProcess:
		return subject{process: t.Process(), thread: t.Process()}
	case event.ByCgroup:
		return subject{cgroup: cgroup}
	default:
		return subject{}
	}
}

// naming holds the best name so far for a thread or process. The latest is best,
// but for a process the leader's name beats that of any other thread.
type naming struct {
	comm [16]byte
	time uint64
	own  bool
}

func (n *naming) offer(of subject, t *event.Task, time uint64) {
	if own := t.TID == of.thread.ID; own && !n.own || own == n.own && time >= n.time {
		*n = naming{t.Comm, time, own}
	}
}

type group struct {
	subject
	number        uint64 // how many groups were made before it
	name          naming
	rows, returns rows
	hits          counts[string]
	major, minor  uint64
	runtime       uint64
	// foldedSiteEvents counts the events of the call sites that were evicted.
	foldedSiteEvents uint64
}

// group returns the table of a task as it was at that time.
func (s *Summary) group(t *event.Task, cgroup, time uint64) *group {
	of, g := s.subjectOf(t, cgroup), s.recent
	if g == nil || g.subject != of {
		if g = s.groups[of]; g == nil {
			g = &group{subject: of, number: uint64(len(s.groups)), name: s.ended[of]}
			s.groups[of] = g
		}
		s.recent = g
	}
	g.name.offer(of, t, time)
	return g
}

// rename notes a name without making a table for it.
func (s *Summary) rename(t *event.Task, time uint64) {
	of := s.subjectOf(t, 0)
	if g := s.groups[of]; g != nil {
		g.name.offer(of, t, time)
	} else if name, known := s.ended[of]; known || s.options.Kernel != nil && len(s.ended) < maxEnded {
		name.offer(of, t, time)
		s.ended[of] = name
	}
}

func (g *group) hit(source *event.Source) {
	switch source.Kind {
	case event.MajorFault:
		g.major++
	case event.MinorFault:
		g.minor++
	default:
		g.hits.add(source.Name, 1)
	}
}

func (s *Summary) tables() *event.Summary {
	o := &s.options
	if o.Grouping == event.InTotal {
		s.group(&event.Task{}, 0, 0) // an empty trace has a total too
	}
	sum := &event.Summary{Grouping: o.Grouping, Runtimes: o.Runtimes, Histograms: o.Histograms}
	times := map[uint64]uint64{}
	var sites map[*group][]event.CallSite
	if s.sites != nil {
		sites = s.sites.take()
	}
	for _, g := range s.groups {
		table := g.table(o)
		for i := range table.Rows {
			times[g.cgroup] += table.Rows[i].Total
		}
		if o.MaxRows > 0 && len(table.Rows) > o.MaxRows {
			table.Rows, table.Omitted = table.Rows[:o.MaxRows], len(table.Rows)-o.MaxRows
		}
		var rest []event.CallSite
		table.Sites, rest = cut(sites[g], o.MaxRows)
		for i := range rest {
			table.FoldedSiteEvents += rest[i].Calls
		}
		sum.Events += table.Events
		sum.Groups = append(sum.Groups, table)
	}
	slices.SortFunc(sum.Groups, func(a, b event.Group) int {
		return cmp.Or(cmp.Compare(times[b.Cgroup], times[a.Cgroup]), cmp.Compare(a.Events, b.Events),
			cmp.Compare(a.TID, b.TID), cmp.Compare(a.PID, b.PID), cmp.Compare(a.Cgroup, b.Cgroup), cmp.Compare(a.ThreadBirth, b.ThreadBirth))
	})
	return sum
}

func (g *group) table(o *Options) event.Group {
	t := event.Group{Cgroup: g.cgroup, Events: g.major + g.minor, MajorFaults: g.major, MinorFaults: g.minor, Runtime: g.runtime}
	if o.Grouping == event.ByThread || o.Grouping == event.ByProcess {
		t.Task = event.Task{PID: g.process.ID, TID: g.thread.ID, Comm: g.name.comm, ThreadBirth: g.thread.Birth, ProcessBirth: g.process.Birth}
	}
	if g.cgroup != 0 && o.CgroupPath != nil {
		t.CgroupPath = o.CgroupPath(g.cgroup)
	}
	t.Rows, t.Returns, t.FoldedSiteEvents = g.rows.sorted(), g.returns.sorted(), g.foldedSiteEvents
	for _, r := range g.rows {
		t.Events += r.calls
	}
	for _, name := range slices.Sorted(maps.Keys(g.hits)) {
		t.Events += g.hits[name]
		t.Hits = append(t.Hits, event.Hits{Name: name, Count: g.hits[name]})
	}
	slices.SortStableFunc(t.Hits, func(a, b event.Hits) int { return cmp.Compare(b.Count, a.Count) })
	return t
}

func compareRows(a, b event.Row) int {
	if order := cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ABI, b.ABI)); order != 0 {
		return order
	}
	if a.Uring {
		return 1
	}
	return -1
}
