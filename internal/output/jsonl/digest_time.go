package jsonl

import (
	"fmt"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// Span has nothing to write: only digests show spans.
func (*sink) Span(*event.Span) {}

func (s *sink) times(t *event.Times) {
	threads := t.Threads
	for group := range t.Groups {
		n := t.Groups[group].Threads
		for i := range threads[:n] {
			th := &threads[i]
			b := fmt.Appendf(appendAccount(s.appendTask(s.row(`{"type":"time"`), &th.Task), th), `,"group":%d`, group)
			s.endRow(appendPartial(appendFlag(b, `,"idle":true`, th.Idle), th.Partial))
		}
		threads = threads[n:]
	}
	if t.Other.Threads > 0 {
		s.endRow(appendAccount(output.AppendUint(s.row(`{"type":"folded","of":"time","count":`), t.Other.Threads), &t.Other))
	}
	for i := range t.Path {
		step := &t.Path[i]
		b := s.row(`{"type":"folded","of":"critical_path"`)
		if step.TID != 0 {
			b = s.appendTask(s.begin(`{"type":"critical_path"`, step.Start), &step.Task)
		}
		if len(step.Argv) > 0 {
			b = appendFlag(appendStrings(b, `,"argv":[`, step.Argv), `,"argv_cut":true`, step.Cut)
		}
		b = fmt.Appendf(b, `,"total_ns":%d,"running_ns":%d,"runnable_ns":%d,"blocked_ns":%d`, step.Total(), step.Running, step.Runnable, step.Blocked)
		s.endRow(appendUnlessEmpty(appendUnlessEmpty(b, `,"call":`, step.Call), `,"object":`, step.Object))
	}
}

func appendAccount(b []byte, t *event.ThreadTime) []byte {
	b = fmt.Appendf(b, `,"wall_ns":%d,"running_ns":%d,"runnable_ns":%d`, t.Wall, t.Running, t.Runnable)
	if b = appendEach(b, `,"blocked":[`, t.Blocked, appendBlocked, ']'); len(t.Sampled) == 0 {
		return b
	}
	return appendEach(b, `,"sampled":[`, t.Sampled, func(b []byte, s *event.SampledTime) []byte {
		return append(output.AppendUint(append(appendFrame(append(b, `{"frame":`...), &s.Frame), `,"total_ns":`...), s.Total), '}')
	}, ']')
}

func appendBlocked(b []byte, w *event.BlockedTime) []byte {
	var call string
	if w.Cause == event.CauseCall {
		call = w.Call
	}
	b = appendOrNull(appendOrNull(b, `{"call":`, call), `,"object":`, w.Object)
	b = fmt.Appendf(b, `,"total_ns":%d,"count":%d`, w.Total, w.Count)
	b = appendEach(b, `,"wakers":[`, w.Wakers, func(b []byte, waker *event.Waker) []byte {
		b = appendComm(fmt.Appendf(b, `{"pid":%d,"tid":%d`, waker.PID, waker.TID), waker.Name())
		return fmt.Appendf(b, `,"total_ns":%d,"count":%d}`, waker.Total, waker.Count)
	}, ']')
	b = appendWord(append(b, `,"cause":`...), strings.ReplaceAll(w.Cause.String(), " ", "_"))
	b = appendUnlessZero(appendUnlessZero(b, `,"other_wakers_ns":`, w.OtherWakers), `,"timed_out_ns":`, w.TimedOut)
	b = appendUnlessZero(appendUnlessZero(b, `,"interrupt_ns":`, w.Interrupted), `,"unfinished_ns":`, w.Unfinished)
	if w.FD != nil {
		b = appendDescriptor(append(output.AppendInt(append(b, `,"fd":`...), int64(w.FD.Number)), `,"refers_to":`...), w.FD)
	}
	if len(w.Requests) > 0 {
		b = appendEach(b, `,"requests":[`, w.Requests, func(b []byte, r *event.AwaitedRequest) []byte {
			b = appendString(append(appendString(append(b, `{"protocol":`...), r.Protocol), `,"operation":`...), r.Operation)
			return fmt.Appendf(b, `,"total_ns":%d}`, r.Total)
		}, ']')
	}
	return append(appendStack(b, &w.Stack), '}')
}
