package perfetto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

const (
	eventFlow    field = 47
	eventFlowEnd field = 48
	// maxGone is how many threads that have ended are remembered.
	maxGone = 1 << 14
)

// states is what the sink keeps for the threads' states.
type states struct {
	flows uint64
	// gone has the tracks of the threads that have ended, since they wake their parents later.
	gone map[event.Identity]uint64
}

// Span writes a slice for each part of the span, and an arrow from its waker to the part after the wait.
func (s *sink) Span(span *event.Span) {
	track, at := s.takeLane(&span.Task, stateLane, span.Start), span.Start
	var flow uint64
	slice := func(length uint64, name string, annotate func()) {
		if length == 0 {
			return
		}
		if s.beginEvent(sliceBegin, track, at, "state", name); flow != 0 {
			s.flow(eventFlowEnd, flow)
		}
		annotate()
		s.flag("mixed", span.Mixed)
		s.end()
		at, flow = at+length, 0
		s.endSlice(track, s.at(at))
	}
	plain := func() {}
	slice(span.Unexplained, "unexplained", plain)
	slice(span.Blocked, "blocked: "+span.Wait.Name(), func() { s.wait(span) })
	if span.Waits == 1 && span.Wait.Ending == event.WokenByTask && !span.Mixed && at < span.End() {
		flow = s.wake(span, at)
	}
	slice(span.Throttled, "throttled", plain)
	slice(span.Runnable, "waiting for a CPU", plain)
	slice(span.Running, "running", func() {
		s.number("cpu", uint64(span.CPU))
		s.stack(&span.Sampled)
	})
	if s.freeLane(&span.Task, stateLane, lane{track, 0}); span.Last {
		if s.states.gone == nil || len(s.states.gone) == maxGone {
			s.states.gone = map[event.Identity]uint64{}
		}
		s.states.gone[span.Thread()] = s.of(&span.Task, at)
	}
}

func (s *sink) flow(f field, id uint64) {
	s.b = protowire.AppendFixed64(protowire.AppendTag(s.b, f, protowire.Fixed64Type), id)
}

var endings = [...]string{event.WokenByTask: "task", event.WokenByInterrupt: "interrupt", event.TimedOut: "timeout", event.NotWoken: "unfinished"}

func (s *sink) wait(span *event.Span) {
	w := &span.Wait
	if object := w.AppendObject(nil); len(object) > 0 {
		s.text("object", output.Names.Append(nil, object))
	}
	if s.word("ending", endings[w.Ending]); w.Ending == event.WokenByTask {
		s.word("waker", output.TaskName(&w.Waker))
	}
	s.stack(&span.Stack)
}

// wake writes the start of an arrow on the track of a span's waker, and returns the arrow's id.
func (s *sink) wake(span *event.Span, at uint64) uint64 {
	waker := span.Wait.Waker
	waker.Workload = span.Workload
	track, gone := s.states.gone[waker.Thread()]
	if th := s.threads[waker.Key(waker.TID)]; th != nil && th.task.Thread() == waker.Thread() {
		track = th.track
	} else if !gone && th == nil && span.Machine() == 0 {
		track = s.of(&span.Wait.Waker, at)
	} else if !gone {
		track = s.named("other wakers", at)
	}
	s.states.flows++
	s.beginEvent(instant, track, at, "wake", "wakes")
	s.flow(eventFlow, s.states.flows)
	s.word("woken", output.TaskName(&span.Task))
	s.end()
	return s.states.flows
}
