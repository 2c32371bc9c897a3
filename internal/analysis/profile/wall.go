package profile

import (
	"strings"

	"sysreel/internal/event"
)

// FromSpans returns a sink that makes a profile of the threads' wall time. The innermost frame of
// each stack is the cause: a call with its object, the lack of a CPU, or running.
func FromSpans(o TraceOptions) event.Sink {
	o.ByTime = true
	s := &wallSink{traceSink: FromTrace(o).(*traceSink), unsampled: map[event.Identity]*event.Span{}}
	s.events.Name = "wall"
	return s
}

type wallSink struct {
	*traceSink
	// unsampled has each thread's running time since its last sample.
	unsampled map[event.Identity]*event.Span
	label     []byte
}

func (*wallSink) Finish(*event.Call)   {}
func (*wallSink) Sample(*event.Sample) {}

func (s *wallSink) charge(span *event.Span, ns uint64, cause string, stack *event.Stack) {
	if ns > 0 {
		leaf := event.Frame{Kind: event.KernelFrame, Symbol: cause, Object: "[time]"}
		s.add(s.events, &span.Task, span.CPU, max(span.End(), s.start), ns, true, &leaf, stack.Frames, stack.Cut)
	}
}

func (s *wallSink) Span(span *event.Span) {
	if span.Blocked > 0 {
		s.label = span.Wait.AppendObject(append(append(s.label[:0], span.Wait.Name()...), ' '))
		s.charge(span, span.Blocked, strings.TrimSuffix(string(s.label), " "), &span.Stack)
	}
	s.charge(span, span.Unexplained, event.CauseUnexplained.String(), &event.Stack{})
	s.charge(span, span.Throttled, event.CauseThrottled.String(), &span.Stack)
	s.charge(span, span.Runnable, "waiting for a CPU", &span.Stack)

	owed := s.unsampled[span.Thread()]
	if owed == nil {
		if len(s.unsampled) == maxUnsampled {
			s.chargeUnsampled()
		}
		owed = &event.Span{}
		s.unsampled[span.Thread()] = owed
	}
	if owed.Task, owed.Running = span.Task, owed.Running+span.Running; len(span.Sampled.Frames) > 0 || span.Last {
		s.charge(span, owed.Running, "running", &span.Sampled)
		owed.Running = 0
	}
	if span.Last {
		delete(s.unsampled, span.Thread())
	}
}

// maxUnsampled bounds the threads whose running time waits for a sample.
const maxUnsampled = 1 << 16

func (s *wallSink) chargeUnsampled() {
	for _, owed := range s.unsampled {
		s.charge(owed, owed.Running, "running", &owed.Sampled)
	}
	clear(s.unsampled)
}

func (s *wallSink) End(t *event.Totals) error {
	s.chargeUnsampled()
	return s.traceSink.End(t)
}
