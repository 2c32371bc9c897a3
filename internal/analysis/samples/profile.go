package samples

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/file/perfdata"
)

// Profile reads the file to its end. Of each stack it keeps the innermost maxFrames frames.
func (f *File) Profile(s *Selection, o profile.Options, maxFrames int) (*profile.Profile, error) {
	selector, err := f.newSelector(s)
	if err != nil {
		return nil, err
	}
	f.named = true
	p, byCgroup := profile.New(o), slices.Contains(o.Keys, profile.Cgroup)
	for _, e := range f.Events {
		p.AddEvent(e.Name, e.Nanoseconds())
	}
	paths := newPathCache(p, maxFrames)
	var first, last uint64
	err = f.Each(func(r *Resolved) error {
		e := p.Events[r.Event.Index]
		if v := selector.judge(r); v != selected {
			if s.Shares.counts(v) {
				e.Hidden.Add(profile.Cost{Samples: 1, Weight: r.Period})
			}
			return nil
		}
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
	if !slices.ContainsFunc(f.Events, func(e *perfdata.Event) bool { return e.Samples > 0 }) {
		return nil, fmt.Errorf("%s has no samples", f.Name)
	}
	all := p.Events
	if p.Finish(); len(p.Events) == 0 {
		first := slices.IndexFunc(f.Events, func(e *perfdata.Event) bool { return selector.events[e.Index] && !e.Dummy() })
		p.Events, p.Notes = []*profile.Event{all[max(first, 0)]}, append(p.Notes, fmt.Sprintf("no sample of %s is selected", f.Name))
	}
	f.notes = append(f.notes, p.Notes...)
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
