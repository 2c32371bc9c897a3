package wire

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// Span is a stretch of a thread's wall time. It has a Comm. capture/bpf/clock.h has its layout.
const Span Type = 12

// Flags of a Span. The first four say what its items are.
const (
	SpanDescribes  = 0x01 // the object and the stacks of the waits that follow
	SpanNamesReady = 0x02 // the descriptor that ended the next wait
	SpanSampled    = 0x04 // the stacks of the running thread
	SpanExeced     = 0x08 // the arguments of its new program
	SpanMixed      = 0x10
	SpanLast       = 0x20
	spanStarts     = 0x40
)

// Where the parts of a Span are.
const (
	spanCgroup = entryArgs
	spanStart  = spanCgroup + 8
	spanFrom   = spanStart + 8
	spanTimes  = spanFrom + 8
	spanWaits  = spanTimes + 5*8
	spanWaker  = spanWaits + 8
	spanWakes  = spanWaker + 32
	spanNext   = spanWakes + 8
	// SpanSize is that of a Span without items.
	SpanSize = spanNext + 16
)

func (r Record) validSpan() bool {
	return len(r) >= SpanSize && event.Ending(r[spanWaits+4]) <= event.NotWoken && event.Cause(r[spanNext+12]) <= event.CauseKernel
}

// Span reads all of a Span but its thread, the cause of its waits and its items. from is the
// time before which nothing is selected. onReady says that the waits were for the descriptor
// that was last named as ready.
func (r Record) Span(s *event.Span) (from uint64, onReady bool) {
	s.CPU, s.Cgroup, s.Start = r.CPU(), le.Uint64(r[spanCgroup:]), le.Uint64(r[spanStart:])
	for i, part := range [...]*uint64{&s.Blocked, &s.Throttled, &s.Runnable, &s.Running, &s.Unexplained} {
		*part = le.Uint64(r[spanTimes+8*i:])
	}
	s.Mixed, s.Last, s.Starts = r.Has(SpanMixed), r.Has(SpanLast), r.Has(spanStarts)
	if id := le.Uint32(r[spanWakes:]); id != 0 {
		s.Wakes = event.Identity{ID: id, Birth: le.Uint32(r[spanWakes+4:])}
	}
	if s.Waits = le.Uint32(r[spanWaits:]); s.Waits > 0 {
		w, waker := &s.Wait, r[spanWaker:]
		if w.Ending, w.Before = event.Ending(r[spanWaits+4]), r[spanWaits+6] != 0; w.Ending == event.WokenByTask {
			w.Waker = event.Task{
				Comm: [16]byte(waker), PID: le.Uint32(waker[16:]), TID: le.Uint32(waker[20:]),
				ThreadBirth: le.Uint32(waker[24:]), ProcessBirth: le.Uint32(waker[28:]),
			}
		}
	}
	return le.Uint64(r[spanFrom:]), r[spanWaits+5] != 0
}

// NextWait describes the waits that follow a Span with SpanDescribes, but for their items.
// With SpanNamesReady, only its Accepted counts.
func (r Record) NextWait() event.Wait {
	d := r[spanNext:]
	return event.Wait{
		Address: le.Uint64(d), Nr: int32(le.Uint32(d[8:])), Cause: event.Cause(d[12]), ABI: abi.ID(d[13] & abiMask),
		Polls: plan.Wait(d[14]) >= plan.WaitPoll, Accepted: d[15] != 0,
	}
}

// SpanItems are for a Builder.
func (r Record) SpanItems() []byte { return r[SpanSize:] }
