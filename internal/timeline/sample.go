package timeline

import (
	"fmt"
	"maps"

	"sysreel/internal/event"
	"sysreel/internal/record"
)

// leftFor is how long, in nanoseconds, it is remembered that perf events have
// left a thread.
const leftFor = 10e9

// samples is the timeline's state for the records of perf events.
type samples struct {
	body   record.SampleBody
	sample event.Sample
	shown  []int // for each source
	// threads has those of each process, so as to know when that ends.
	threads map[uint32]map[uint32]struct{}
	// left has the time at which perf events ceased to follow a target.
	left     map[uint32]uint64
	nextTidy uint64
}

func newSamples(h *event.Header) *samples {
	return &samples{shown: make([]int, len(h.Sources)), threads: map[uint32]map[uint32]struct{}{}, left: map[uint32]uint64{}}
}

// record takes the types from record.Sample on.
func (s *samples) record(t *timeline, r record.Record) error {
	switch r.Type() {
	case record.Sample:
		return s.show(t, r)
	case record.SamplesLost:
		t.loss.Events += r.SamplesLost()
		t.loss.MaybeMissed = t.loss.MaybeMissed || r.Has(record.Uncounted)
		t.loss.Time = max(r.Time(), t.now, t.loss.Time)
		return nil
	case record.Forked:
		delete(s.left, r.TID())
	case record.Left:
		s.leave(t, r)
	}
	if t.resolver != nil {
		s.changeMappings(t.resolver, r)
	}
	return nil
}

func (s *samples) show(t *timeline, r record.Record) error {
	b, e := &s.body, &s.sample
	if r.Sample(b); int(b.Source) >= len(s.shown) {
		return record.ErrMalformed
	}
	task, wanted := t.target(r.TID())
	source := &t.header.Sources[b.Source]
	if !wanted || source.Limit > 0 && s.shown[b.Source] == source.Limit {
		return nil
	}
	s.shown[b.Source]++

	e.Task, e.Time, e.CPU, e.Source, e.Raw = task, r.Time(), r.CPU(), source, b.Raw
	e.Code, e.Data = event.Frame{Addr: b.Code}, event.Frame{Addr: b.Data}
	b.Stack(&e.Stack)
	if t.resolver != nil {
		if source.Kind != event.Tracepoint {
			e.Code = t.resolver.Locate(b.PID, b.Code)
		}
		if source.Kind == event.MajorFault || source.Kind == event.MinorFault {
			e.Data = t.resolver.Locate(b.PID, b.Data)
		}
		if source.MaxFrames > 0 {
			e.Stack.MaxFrames, e.Stack.Compat = source.MaxFrames, r.Has(record.Compat)
			t.resolver.Resolve(b.PID, &e.Stack)
			e.Stack.Cut = e.Stack.Cut || r.Has(record.ChainCut)
		}
	}
	t.reportLoss()
	t.totals.Events++
	t.sink.Sample(e)
	return nil
}

func (s *samples) changeMappings(resolver event.Resolver, r record.Record) {
	pid, parent := r.Processes()
	threads := s.threads[pid]
	switch r.Type() {
	case record.Mapped:
		m := r.Mapping()
		resolver.Map(&m)
	case record.Forked:
		if pid != parent {
			resolver.Map(&event.Mapping{Kind: event.Forked, PID: pid, Parent: parent})
		}
		if threads == nil || pid != parent {
			threads = map[uint32]struct{}{}
			s.threads[pid] = threads
		}
		threads[r.TID()] = struct{}{}
	case record.Execed:
		s.threads[pid] = map[uint32]struct{}{pid: {}}
		resolver.Map(&event.Mapping{Kind: event.Execed, PID: pid})
	case record.Left:
		if delete(threads, r.TID()); len(threads) == 0 {
			delete(s.threads, pid)
			resolver.Map(&event.Mapping{Kind: event.Ended, PID: pid})
		}
	}
}

func (s *samples) leave(t *timeline, r record.Record) {
	now := r.Time()
	if now >= s.nextTidy {
		maps.DeleteFunc(s.left, func(_ uint32, since uint64) bool { return since+leftFor < now })
		s.nextTidy = now + leftFor
	}
	if _, wanted := t.target(r.TID()); wanted && r.Has(record.Inherited) {
		s.left[r.TID()] = now
	}
}

// noteTask takes a Task record before the timeline does. The kernel takes
// inherited events from a thread that gains privileges by an exec, and tells of
// that as of an exit; but the exec goes on to rename the thread.
func (s *samples) noteTask(t *timeline, r record.Record) {
	if _, left := s.left[r.TID()]; !left {
		return
	}
	delete(s.left, r.TID())
	if r.Has(record.TaskGone) {
		return
	}
	renamed := task(r)
	t.sink.Note(&event.Note{Time: r.Time(), Text: fmt.Sprintf(
		"%q (pid %d) is a set-id program, from which the kernel takes perf events: its tracepoints, faults and mappings are missing; -a keeps them",
		renamed.Name(), renamed.PID)})
	if len(s.shown) > 0 {
		t.loss.MaybeMissed, t.loss.Time = true, r.Time()
	}
}
