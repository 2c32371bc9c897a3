package reel

import (
	"math"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

const kindSpan kind = 24

// maxSpanPart keeps the sums of a crafted file from overflowing. It is about two years.
const maxSpanPart = 1 << 56

func partsOf(s *event.Span) [5]*uint64 {
	return [...]*uint64{&s.Unexplained, &s.Blocked, &s.Throttled, &s.Runnable, &s.Running}
}

func (r *recorder) Span(s *event.Span) {
	r.prepare()
	r.nameCgroup(s.Cgroup)
	r.span(s)
}

func (e *encoder) span(s *event.Span) {
	w := &s.Wait
	b := appendUint(e.appendThread(e.body[:0], &s.Task, s.Cgroup), uint64(s.CPU))
	b = appendUint(b, bit(0, s.Mixed)|bit(1, s.Last)|bit(2, s.Starts)|bit(3, w.Polls)|bit(4, w.Accepted)|bit(5, w.Before)|bit(6, w.FD != nil))
	for _, part := range partsOf(s) {
		b = appendUint(b, *part)
	}
	if b = appendUint(b, uint64(s.Waits)); s.Waits > 0 {
		b = appendInt(appendUint(appendUint(b, uint64(w.Cause)), uint64(w.ABI)), int64(w.Nr))
		if b = appendUint(appendBytes(appendUint(b, w.Address), w.Path), uint64(w.Ending)); w.FD != nil {
			b = e.appendFD(b, w.FD)
		}
		if w.Ending == event.WokenByTask {
			b = e.appendThread(b, &w.Waker, 0)
		}
	}
	b = e.appendStack(e.appendStack(b, &s.Stack), &s.Sampled)
	e.record(kindSpan, s.End(), appendBytes(appendUint(appendUint(b, uint64(s.Wakes.ID)), uint64(s.Wakes.Birth)), s.Command))
}

func (p *player) span(time uint64, f *fields) {
	s := &p.lastSpan
	t, cpu, flags := refer(f, p.threads), f.uint16(), f.uint()
	*s = event.Span{
		Task: t.Task, Cgroup: t.cgroup, CPU: cpu, Mixed: flags&1 != 0, Last: flags&2 != 0, Starts: flags&4 != 0,
		Stack: s.Stack, Sampled: s.Sampled,
	}
	for _, part := range partsOf(s) {
		*part = f.upTo(maxSpanPart)
	}
	s.Start = time - f.within(s.Length(), time)
	if s.Waits = f.uint32(); s.Waits > 0 {
		w := &s.Wait
		w.Polls, w.Accepted, w.Before = flags&8 != 0, flags&16 != 0, flags&32 != 0
		w.Cause, w.ABI, w.Nr = event.Cause(f.upTo(uint64(event.CauseKernel))), abi.ID(min(f.uint(), uint64(abi.Foreign))), int32(f.int())
		w.Address, w.Path = f.uint(), f.take(f.upTo(math.MaxUint16))
		if w.Ending = event.Ending(f.upTo(uint64(event.NotWoken))); flags&64 != 0 {
			w.FD = refer(f, p.descriptors)
		}
		if w.Ending == event.WokenByTask {
			w.Waker = refer(f, p.threads).Task
		}
	}
	p.readStack(f, &s.Stack)
	p.readStack(f, &s.Sampled)
	s.Wakes = event.Identity{ID: f.uint32(), Birth: f.uint32()}
	if s.Command = f.take(f.upTo(math.MaxUint16)); !f.bad {
		p.sink.Span(s)
	}
}
