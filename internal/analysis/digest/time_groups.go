package digest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// timeGroup sums up threads that behave alike.
type timeGroup struct {
	event.ThreadTime
	members       []*event.ThreadTime
	patient, idle uint64
	// rows and functions index Blocked and Sampled.
	rows, functions map[string]int
}

// groupAccounts returns the groups in the order of event.Times.
func groupAccounts(accounts []*entry[account]) (groups []*timeGroup) {
	byLikeness := map[string]*timeGroup{}
	for _, e := range accounts {
		t := e.row.summed()
		if t.Wall == 0 {
			continue
		}
		key := likeness(t)
		g := byLikeness[key]
		if g == nil {
			g = &timeGroup{ThreadTime: event.ThreadTime{Task: t.Task}, rows: map[string]int{}, functions: map[string]int{}}
			byLikeness[key], groups = g, append(groups, g)
		}
		g.members, g.patient, g.idle = append(g.members, t), g.patient+e.row.patient, g.idle+e.row.idle
	}
	for _, g := range groups {
		for _, t := range g.members {
			g.add(t)
		}
		// A pool that is woken only to end has been idle too. One such thread may have waited for a lock.
		nearlyAll := g.Wall - g.Runnable - g.Wall/20
		g.Idle = g.Running < g.Wall/100 && g.Runnable < g.Wall/2 && (g.idle >= nearlyAll || g.Threads > 2 && g.patient >= nearlyAll)
	}
	weight := func(g *timeGroup) uint64 {
		if g.Idle {
			return 0
		}
		return 1 + g.Wall - g.idle
	}
	slices.SortStableFunc(groups, func(a, b *timeGroup) int { return cmp.Compare(weight(b), weight(a)) })
	return groups
}

// likeness is the same for threads whose names differ only in their digits, and that have the
// same causes for at least a fifth of their time each. Having or wanting a CPU is one cause.
func likeness(t *event.ThreadTime) string {
	totals := map[string]uint64{"": t.Running + t.Runnable}
	for i := range t.Blocked {
		totals[rowLikeness(&t.Blocked[i], true)] += t.Blocked[i].Total
	}
	var causes []string
	for cause, total := range totals {
		if total >= t.Wall/5 {
			causes = append(causes, cause)
		}
	}
	slices.Sort(causes)
	name := strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, string(t.Name()))
	b := appendText(appendText(nil, t.Workload.Label()), name)
	for _, cause := range causes {
		b = appendText(b, cause)
	}
	return string(b)
}

// rowLikeness is the same for waits at one call site. Among several threads, the numbers of
// pipes, sockets and futexes do not count, since each thread may have its own.
func rowLikeness(row *event.BlockedTime, several bool) string {
	object := row.Object
	if nameless := row.FD != nil && row.FD.Kind != event.File; several && nameless {
		object, _, _ = strings.Cut(object, ":[")
	} else if several && strings.HasPrefix(row.Call, "futex") {
		object = ""
	}
	b := appendText(appendText(nil, row.Call), object)
	if site := row.Stack.Site(); len(site) > 0 {
		b = binary.AppendUvarint(appendFunctionKey(b, &site[0]), uint64(site[0].Line))
	}
	return string(b)
}

func (g *timeGroup) add(t *event.ThreadTime) {
	g.Threads, g.Wall, g.Partial = g.Threads+1, g.Wall+t.Wall, g.Partial || t.Partial
	g.Running, g.Runnable = g.Running+t.Running, g.Runnable+t.Runnable
	for i := range t.Blocked {
		row := &t.Blocked[i]
		key := rowLikeness(row, len(g.members) > 1)
		at, known := g.rows[key]
		if !known {
			at, g.rows[key] = len(g.Blocked), len(g.Blocked)
			g.Blocked = append(g.Blocked, event.BlockedTime{Cause: row.Cause, Call: row.Call, Object: row.Object, FD: row.FD, Stack: row.Stack})
		}
		mergeBlocked(&g.Blocked[at], row)
	}
	for _, s := range t.Sampled {
		key := string(appendFunctionKey(nil, &s.Frame))
		if at, known := g.functions[key]; known {
			g.Sampled[at].Total += s.Total
		} else {
			g.functions[key], g.Sampled = len(g.Sampled), append(g.Sampled, s)
		}
	}
}

func mergeBlocked(into, row *event.BlockedTime) {
	into.Various = into.Various || into.Object != row.Object
	into.Total, into.Count, into.OtherWakers = into.Total+row.Total, into.Count+row.Count, into.OtherWakers+row.OtherWakers
	into.TimedOut, into.Interrupted, into.Unfinished = into.TimedOut+row.TimedOut, into.Interrupted+row.Interrupted, into.Unfinished+row.Unfinished
	for _, w := range row.Wakers {
		addWaker(into, w)
	}
	for _, r := range row.Requests {
		addRequest(into, r)
	}
}
