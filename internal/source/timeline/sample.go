package timeline

import (
	"fmt"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// samples is the timeline's state for the records of perf events.
type samples struct {
	body   wire.SampleBody
	sample event.Sample
	shown  []int // for each source
	// threads has those of each process, so as to know when that ends.
	threads map[uint32]map[uint32]struct{}
	// loading has the processes that have begun an exec and mapped nothing since.
	loading map[uint32]bool
	// mappingsLost is set between a MappingsLost and a MappingsRestored.
	mappingsLost bool
}

func newSamples(h *event.Header) *samples {
	return &samples{shown: make([]int, len(h.Sources)), threads: map[uint32]map[uint32]struct{}{}, loading: map[uint32]bool{}}
}

// record takes the types from wire.Sample on.
func (s *samples) record(t *timeline, r wire.Record) error {
	switch r.Type() {
	case wire.Sample:
		return s.show(t, r)
	case wire.SamplesLost:
		t.loss.Events += r.SamplesLost()
		t.loss.MaybeMissed = t.loss.MaybeMissed || r.Has(wire.Uncounted)
		t.loss.Time = max(r.Time(), t.now, t.loss.Time)
		return nil
	case wire.MappingsLost:
		s.loseMappings(t, r.Time())
		return nil
	}
	s.watchExec(t, r)
	if t.resolver != nil {
		s.changeMappings(t.resolver, r)
	}
	return nil
}

func (s *samples) show(t *timeline, r wire.Record) error {
	b, e := &s.body, &s.sample
	if r.Sample(b); int(b.Source) >= len(s.shown) {
		return wire.ErrMalformed
	}
	task, wanted := t.target(r.TID())
	source := &t.header.Sources[b.Source]
	if !wanted || source.Limit > 0 && s.shown[b.Source] == source.Limit {
		return nil
	}
	s.shown[b.Source]++

	e.Task, e.Time, e.CPU, e.Source, e.Raw = task, r.Time(), r.CPU(), source, b.Raw
	e.Code, e.Data, e.Cgroup = event.Frame{Addr: b.Code}, event.Frame{Addr: b.Data}, b.Cgroup
	b.Stack(&e.Stack)
	if t.resolver != nil {
		if source.Kind != event.Tracepoint {
			e.Code = t.resolver.Locate(b.PID, b.Code)
		}
		if source.Kind == event.MajorFault || source.Kind == event.MinorFault {
			e.Data = t.resolver.Locate(b.PID, b.Data)
		}
		if source.MaxFrames > 0 {
			e.Stack.MaxFrames, e.Stack.Compat, e.Stack.Time = source.MaxFrames, r.Has(wire.Compat), e.Time
			t.resolver.Resolve(b.PID, &e.Stack)
			e.Stack.Cut = e.Stack.Cut || r.Has(wire.ChainCut)
		}
	}
	t.reportLoss()
	t.totals.Events++
	t.sink.Sample(e)
	return nil
}

// loseMappings forgets every process, and reports the start of a gap.
func (s *samples) loseMappings(t *timeline, time uint64) {
	clear(s.threads)
	clear(s.loading)
	if t.resolver == nil {
		return
	}
	t.resolver.Map(&event.Mapping{Kind: event.MappingsLost})
	if !s.mappingsLost {
		s.mappingsLost, t.totals.LostMappings = true, true
		t.sink.Loss(&event.Loss{Time: max(time, t.now), Mappings: true})
	}
}

func (s *samples) changeMappings(resolver event.Resolver, r wire.Record) {
	pid, parent := r.Processes()
	threads := s.threads[pid]
	switch r.Type() {
	case wire.Mapped:
		m := r.Mapping()
		resolver.Map(&m)
	case wire.MappingsRestored:
		s.mappingsLost = false
		resolver.Map(&event.Mapping{Kind: event.MappingsRestored})
	case wire.Forked:
		if pid != parent {
			resolver.Map(&event.Mapping{Kind: event.Forked, PID: pid, Parent: parent})
		}
		if threads == nil || pid != parent {
			threads = map[uint32]struct{}{}
			s.threads[pid] = threads
		}
		threads[r.TID()] = struct{}{}
	case wire.Execed:
		s.threads[pid] = map[uint32]struct{}{pid: {}}
		resolver.Map(&event.Mapping{Kind: event.Execed, PID: pid})
	case wire.Left:
		if delete(threads, r.TID()); len(threads) == 0 {
			delete(s.threads, pid)
			resolver.Map(&event.Mapping{Kind: event.Ended, PID: pid})
		}
	}
}

// watchExec tells of a thread from which the kernel has taken its inherited
// events, as it does in the exec of a set-id program. That looks like an exit, but
// comes before anything of the program is mapped.
func (s *samples) watchExec(t *timeline, r wire.Record) {
	pid, _ := r.Processes()
	loading := s.loading[pid]
	if r.Type() == wire.Execed {
		s.loading[pid] = true
		return
	}
	delete(s.loading, pid)
	if !loading || r.Type() != wire.Left || !r.Has(wire.Inherited) {
		return
	}
	if task, wanted := t.target(r.TID()); wanted {
		t.sink.Note(&event.Note{Time: r.Time(), Text: fmt.Sprintf(
			"%q (pid %d) is a set-id program: the kernel keeps its tracepoints, faults and mappings from all but machine-wide traces",
			task.Name(), pid)})
		if len(s.shown) > 0 {
			t.loss.MaybeMissed, t.loss.Time = true, r.Time()
		}
	}
}
