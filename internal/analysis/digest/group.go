package digest

import (
	"cmp"
	"maps"
	"slices"

	"sysreel/internal/event"
)

// group is one table of a summary.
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

// subject is what a group is about. The fields that the grouping ignores are zero.
type subject struct {
	process, thread event.Identity
	cgroup          uint64
	// workload is not set for a total.
	workload *event.Workload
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

func (g *group) events() uint64 {
	n := g.major + g.minor
	for _, r := range g.rows {
		n += r.calls
	}
	for _, hits := range g.hits {
		n += hits
	}
	return n
}

// time returns how long its calls took.
func (g *group) time() (ns uint64) {
	for _, r := range g.rows {
		ns += r.total
	}
	return ns
}

func (g *group) merge(other *group) {
	g.rows.merge(other.rows)
	g.returns.merge(other.returns)
	g.hits.merge(other.hits)
	g.major += other.major
	g.minor += other.minor
	g.runtime += other.runtime
	g.foldedSiteEvents += other.foldedSiteEvents
}

// table returns the group as the formats take it, with those of its call sites.
func (g *group) table(o *Options, sites []event.CallSite) event.Group {
	t := event.Group{
		Cgroup: g.cgroup, Events: g.events(), MajorFaults: g.major, MinorFaults: g.minor, Runtime: g.runtime,
		Returns: g.returns.sorted(), FoldedSiteEvents: g.foldedSiteEvents,
	}
	if o.Grouping == event.ByThread || o.Grouping == event.ByProcess {
		t.Task = event.Task{PID: g.process.ID, TID: g.thread.ID, Comm: g.name.comm, ThreadBirth: g.thread.Birth, ProcessBirth: g.process.Birth}
	}
	if t.Workload = g.workload; g.cgroup != 0 && o.CgroupPath != nil {
		t.CgroupPath = o.CgroupPath(t.Machine(), g.cgroup)
	}
	t.Rows, _ = cut(g.rows.sorted(), o.MaxRows)
	t.Omitted = len(g.rows) - len(t.Rows)
	t.Sites, sites = cut(sites, o.MaxRows)
	for i := range sites {
		t.FoldedSiteEvents += sites[i].Calls
	}
	for _, name := range slices.Sorted(maps.Keys(g.hits)) {
		t.Hits = append(t.Hits, event.Hits{Name: name, Count: g.hits[name]})
	}
	slices.SortStableFunc(t.Hits, func(a, b event.Hits) int { return cmp.Compare(b.Count, a.Count) })
	return t
}
