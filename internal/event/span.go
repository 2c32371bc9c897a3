package event

import (
	"net/netip"
	"strconv"

	"sysreel/internal/abi"
)

// Span says how a thread spent a stretch of its wall time. The spans of one thread follow
// one another without a gap. A span reaches a sink at or after its End, and is no event:
// the totals do not count it, and only the choice of threads and of time filters it.
type Span struct {
	Task
	CPU    uint16
	Cgroup uint64

	Start uint64
	// These add up to its length. They came in this order, unless Mixed is set. Unexplained
	// is time whose records were dropped.
	Unexplained, Blocked, Throttled, Runnable, Running uint64
	Mixed                                              bool
	// Last says that the thread has ended, or is no longer a target.
	Last bool

	// Waits counts the sleeps in Blocked, which are all as Wait says.
	Waits uint32
	Wait  Wait
	// Stack is where the thread left its CPU. Sampled, if it has frames, is where the thread
	// was running at the end of the span.
	Stack, Sampled Stack

	// Wakes, unless its ID is 0, is the thread whose long wait this one has ended at the end of
	// the span, or which it has started there if Starts is set. Only the trace of a launched
	// command has those.
	Wakes  Identity
	Starts bool
	// Command, unless it is empty, has the arguments of the program that the thread has just
	// begun to run, each with its NUL. The last lacks that if they are cut.
	Command []byte
}

// LongWait is the length, in nanoseconds, from which a wait has a span to itself.
const LongWait = 100_000

// Length returns the wall time of the span.
func (s *Span) Length() uint64 {
	return s.Unexplained + s.Blocked + s.Throttled + s.Runnable + s.Running
}

// End returns when the span ended.
func (s *Span) End() uint64 { return s.Start + s.Length() }

// Clip cuts the span down to the time from one moment to another, and reports whether any
// of it is left. The parts of a mixed span, which is short, are cut as if they were in order.
func (s *Span) Clip(from, to uint64) bool {
	at, end := s.Start, s.End()
	if end < from || at > to {
		return false
	}
	woken := at + s.Unexplained + s.Blocked
	for _, part := range [...]*uint64{&s.Unexplained, &s.Blocked, &s.Throttled, &s.Runnable, &s.Running} {
		first, last := max(at, from), min(at+*part, to)
		at, *part = at+*part, max(first, last)-first
	}
	s.Wait.Before = s.Wait.Before || s.Start < from
	if s.Start = max(s.Start, from); woken < from {
		s.Waits = 0
	} else if woken > to {
		s.Wait.Ending, s.Wait.Waker = NotWoken, Task{}
	}
	if end > to {
		s.Last, s.Starts, s.Wakes, s.Command, s.Sampled = false, false, Identity{}, nil, Stack{}
	}
	return true
}

// Beside returns the identity of another thread on the span's machine.
func (s *Span) Beside(id, birth uint32) Identity {
	other := s.Thread()
	other.ID, other.Birth = id, birth
	return other
}

// Cause says why a thread was blocked.
type Cause uint8

// The causes. Reels store these numbers. Those from CauseThrottled on are only in digests.
const (
	CauseNone   Cause = iota
	CauseCall         // it slept in a syscall
	CauseFault        // it slept outside any, which is nearly always for a page
	CauseStop         // a signal or a debugger had stopped it
	CauseFreeze       // its cgroup or the machine was frozen
	CauseKernel       // it is a thread of the kernel, which makes no calls
	CauseThrottled
	CauseUnexplained
	CauseFolded
)

func (c Cause) String() string {
	return [...]string{"unknown", "call", "page fault", "stopped", "frozen", "kernel", "throttled", "unexplained", "folded"}[c]
}

// Ending says what ended a wait.
type Ending uint8

// The endings. Reels store these numbers.
const (
	WokenSomehow     Ending = iota // the kernel does not tell a task from an interrupt
	WokenByTask                    // which is the Waker
	WokenByInterrupt               // as from a disk, a network card or a timer
	TimedOut
	NotWoken // the trace ended first
)

// Wait describes one or more sleeps that are alike.
type Wait struct {
	Cause Cause
	// ABI and Nr name the call. Polls says that it is a poll, a select or an epoll.
	ABI   abi.ID
	Nr    int32
	Polls bool

	// At most one of these three is the object. That of a call that polls is the descriptor
	// that became ready, or else the only one.
	FD      *FD
	Path    []byte
	Address uint64 // of a futex
	// Accepted says that FD is a socket that came from a listener, or is one.
	Accepted bool

	Ending Ending
	// Waker has no Workload. Its ids are 0 if it is outside the tracer's PID namespace.
	Waker Task
	// Before says that the wait began before the trace.
	Before bool
}

// Name returns that of the call, or words for another cause.
func (w *Wait) Name() string {
	if w.Cause != CauseCall {
		return w.Cause.String()
	}
	if name := w.ABI.Syscall(w.Nr); name != "" {
		return name
	}
	return "syscall_" + strconv.Itoa(int(w.Nr))
}

// AppendObject appends a name for what was waited for, if there is one. It has the traced
// program's bytes as they are. The clients of one listener differ only by their addresses.
func (w *Wait) AppendObject(b []byte) []byte {
	fd := w.FD
	switch {
	case w.Address != 0:
		return strconv.AppendUint(append(b, "0x"...), w.Address, 16)
	case fd == nil:
		return append(b, w.Path...)
	case fd.Kind == Pipe:
		return appendInode(append(b, "pipe"...), fd)
	case fd.Kind == Socket:
		return w.appendSocket(b)
	case fd.Kind == Anonymous:
		b = append(b, "anon_inode:"...)
	case fd.Cut:
		b = append(b, "..."...)
	}
	return append(b, fd.Name...)
}

func (w *Wait) appendSocket(b []byte) []byte {
	fd := w.FD
	if protocol := fd.Socket.ProtocolName(); protocol != "" {
		b = append(append(b, protocol...), ' ')
	}
	plain := func(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
	switch local, peer := fd.Socket.Endpoints(); {
	case peer.IsValid() && w.Accepted:
		return plain(local).AppendTo(append(peer.Addr().Unmap().AppendTo(b), " -> "...))
	case peer.IsValid():
		return plain(peer).AppendTo(b)
	case local.IsValid():
		return plain(local).AppendTo(append(b, "at "...))
	case len(fd.Name) == 0:
		return appendInode(append(b, "socket"...), fd)
	case fd.Name[0] == 0:
		return append(append(b, '@'), fd.Name[1:]...)
	}
	return append(b, fd.Name...)
}

func appendInode(b []byte, fd *FD) []byte {
	return append(strconv.AppendUint(append(b, ":["...), fd.Inode, 10), ']')
}
