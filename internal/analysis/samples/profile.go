package samples

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/file/perfdata"
)

// Selection picks samples. An empty list picks all.
type Selection struct {
	// Events has names, which may leave out their modifiers.
	Events, Comms []string
	PIDs, TIDs    []int
}

// EachOf is Each for the samples of a selection.
func (f *File) EachOf(s *Selection, visit func(*Resolved) error) error {
	events := slices.Repeat([]bool{len(s.Events) == 0}, len(f.Events))
	for _, wanted := range s.Events {
		var names []string
		found := false
		for i, e := range f.Events {
			rest, ok := strings.CutPrefix(e.Name, wanted)
			if ok && (rest == "" || rest[0] == ':' || rest[0] == '/') {
				events[i], found = true, true
			}
			names = append(names, e.Name)
		}
		if !found {
			return fmt.Errorf("%s has no event %q, but %s", f.Name, wanted, strings.Join(names, ", "))
		}
	}
	f.named = true
	return f.Each(func(r *Resolved) error {
		if events[r.Event.Index] && among(s.Comms, r.Comm) && among(s.PIDs, int(r.PID)) && among(s.TIDs, int(r.TID)) {
			return visit(r)
		}
		return nil
	})
}

func among[T comparable](list []T, v T) bool { return len(list) == 0 || slices.Contains(list, v) }

// Profile reads the file to its end. Of each stack it keeps the innermost maxFrames frames.
func (f *File) Profile(s *Selection, o profile.Options, maxFrames int) (*profile.Profile, error) {
	p, byCgroup := profile.New(o), slices.Contains(o.Keys, profile.Cgroup)
	for _, e := range f.Events {
		p.AddEvent(e.Name, e.Nanoseconds())
	}
	paths := newPathCache(p, maxFrames)
	var first, last uint64
	err := f.EachOf(s, func(r *Resolved) error {
		e := p.Events[r.Event.Index]
		if e.Total.Samples == 0 {
			if err := checkKeys(r.Event, o.Keys); err != nil {
				return err
			}
		}
		g := profile.Group{Comm: r.Comm, PID: r.PID, TID: r.TID, CPU: r.CPU}
		if byCgroup {
			g.Cgroup = r.CgroupPath()
		}
		p.Add(e, &g, r.Period, paths.of(r))
		first, last = cmp.Or(first, r.Time), r.Time
		return nil
	})
	if err != nil {
		return nil, err
	}
	if p.Finish(); len(p.Events) == 0 {
		if slices.ContainsFunc(f.Events, func(e *perfdata.Event) bool { return e.Samples > 0 }) {
			return nil, fmt.Errorf("no sample of %s is selected", f.Name)
		}
		return nil, fmt.Errorf("%s has no samples", f.Name)
	}
	f.notes = p.Notes
	p.Command, p.Notes, p.Lost, p.Filtered = f.Command, f.Warnings(), f.Totals.Lost, f.Totals.Filtered
	if p.Duration = int64(max(last, first) - first); f.WallClock {
		p.Start = int64(first) + f.UnixZero
	}
	return p, nil
}

// checkKeys refuses a key for which the samples of an event have no field.
func checkKeys(e *perfdata.Event, keys []profile.Key) error {
	for _, need := range []struct {
		key   profile.Key
		field uint64
		flag  string
	}{{profile.CPU, unix.PERF_SAMPLE_CPU, "--sample-cpu"}, {profile.Cgroup, unix.PERF_SAMPLE_CGROUP, "--all-cgroups"}} {
		if slices.Contains(keys, need.key) && !e.Has(need.field) {
			return fmt.Errorf("the samples of %s have no %s: record with %s", e.Name, need.key, need.flag)
		}
	}
	return nil
}
