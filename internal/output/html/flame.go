package html

import (
	"cmp"
	"slices"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/event"
)

// These bound the wall-clock stacks: their bytes in memory, their frames on the page, and
// the processes that they tell apart. docs/page.md states the second.
const (
	stackBudget = 32 << 20
	maxFrames   = 100_000
	maxOwners   = 1 << 16
)

// wallStacks is a sink that also makes a profile of the spans that pass through it.
type wallStacks struct {
	event.Sink
	// profiler is nil until the first span.
	profiler  event.Sink
	profile   *profile.Profile
	hasStacks bool
	// The profile tells processes apart by PID, so each span's is replaced by an index into owners.
	owners  []event.Task
	indexes map[owner]uint32
}

type owner struct {
	process  event.Identity
	workload *event.Workload
}

func (w *wallStacks) Span(s *event.Span) {
	if w.profiler == nil {
		w.owners, w.indexes = make([]event.Task, 1), map[owner]uint32{}
		w.profiler = profile.FromSpans(profile.TraceOptions{
			Options: profile.Options{Keys: []profile.Key{profile.Comm, profile.PID}, Granularity: profile.Names, Budget: stackBudget},
			Done: func(p *profile.Profile, _ *event.Totals) error {
				w.profile = p
				return nil
			},
		})
	}
	w.hasStacks = w.hasStacks || len(s.Stack.Frames)+len(s.Sampled.Frames) > 0
	o, numbered := owner{s.Process(), s.Workload}, *s
	if numbered.PID = w.indexes[o]; numbered.PID == 0 && len(w.owners) < maxOwners {
		numbered.PID, w.owners = uint32(len(w.owners)), append(w.owners, s.Task)
		w.indexes[o] = numbered.PID
	}
	w.profiler.Span(&numbered)
	w.Sink.Span(s)
}

func (w *wallStacks) End(t *event.Totals) error {
	if w.hasStacks {
		if err := w.profiler.End(t); err != nil {
			return err
		}
	}
	return w.Sink.End(t)
}

// addFlame adds the heaviest stacks, if the spans had any. Each is its process, its workload,
// its time, and its labels from the outermost on.
func (p *tracePage) addFlame(r object) {
	from := p.wall.profile
	if from == nil {
		return
	}
	type label struct{ name, kind string }
	var labels [][2]string
	indexes := map[label]int{}
	index := func(name, kind string) int {
		l := label{name, kind}
		if _, known := indexes[l]; !known {
			indexes[l], labels = len(labels), append(labels, [2]string{visible(name), kind})
		}
		return indexes[l]
	}
	stacks, narrow, room := [][]int{}, map[[3]int]int{}, maxFrames
	for _, s := range slices.SortedStableFunc(slices.Values(from.Events[0].Stacks), func(a, b profile.Stack) int { return cmp.Compare(b.Weight, a.Weight) }) {
		g, task := &from.Groups[s.Group()], &event.Task{}
		if int(g.PID) < len(p.wall.owners) {
			task = &p.wall.owners[g.PID]
		}
		process, workload := p.ownerOf(task)
		stack := []int{process, workload, int(s.Weight), index(g.Comm, "group")}
		if room -= s.Depth(); room >= 0 {
			for i := s.Depth() - 1; i >= 0; i-- {
				l := &from.Locations[s.Frame(i)]
				stack = append(stack, index(l.Name(), kindOf(l, i)))
			}
		} else if at, known := narrow[[3]int{process, workload, stack[3]}]; known {
			stacks[at][2] += int(s.Weight)
			continue
		} else {
			narrow[[3]int{process, workload, stack[3]}], stack = len(stacks), append(stack, index("[narrow stacks]", "group"))
		}
		stacks = append(stacks, stack)
	}
	r["flame"] = object{"labels": labels, "stacks": stacks, "notes": each(from.Notes, func(note *string) string { return visible(*note) })}
}

// kindOf returns what decides the colour of a frame. The innermost is the cause.
func kindOf(l *profile.Location, frame int) string {
	switch {
	case frame > 0 && l.Kernel:
		return "kernel"
	case frame > 0:
		return cmp.Or(l.Language.String(), "native")
	case l.Symbol == "running" || l.Symbol == "waiting for a CPU":
		return l.Symbol
	}
	return "blocked"
}
