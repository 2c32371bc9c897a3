package timeline

import (
	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// hit shows the hit of a probe. Unlike a perf event's, it is known to be a target's.
func (t *timeline) hit(r wire.Record) error {
	if uint(r.Number()) >= uint(len(t.probes)) {
		return wire.ErrMalformed
	}
	e, source := &t.hitSample, &t.probes[r.Number()]
	cgroup, raw, stacks := r.Hit()
	e.Task, e.Time, e.CPU, e.Source, e.Cgroup, e.Raw = t.task(r, cgroup), r.Time(), r.CPU(), source, cgroup, raw
	e.Stack = event.Stack{}
	if len(stacks) > 0 && t.resolver != nil {
		b := &t.orphan.Builder
		b.Reset()
		b.Call.Stack.Kernel = b.Call.Stack.Kernel[:0]
		if err := b.Add(stacks, false, t.paths(r)); err != nil {
			return err
		}
		b.Call.Stack.MaxFrames, b.Call.Stack.Frames = source.MaxFrames, b.Call.Stack.Frames[:0]
		b.Call.Stack.Time = e.Time
		t.resolver.Resolve(e.PID, &b.Call.Stack)
		e.Stack = b.Call.Stack
	}
	t.totals.Events++
	t.sink.Sample(e)
	return nil
}
