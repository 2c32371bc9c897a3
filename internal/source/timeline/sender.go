package timeline

import (
	"encoding/binary"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

const (
	sigkill = 9
	// firstQueued is the first signal of which several can be pending.
	firstQueued = 32
	// maxInbox bounds the signals that are remembered for one process.
	maxInbox = 256
	// maxInboxes bounds those of processes whose end is not in the trace.
	maxInboxes = 1 << 16
)

// senders pairs the sending of signals with their delivery. A signal that is taken by
// sigwait or a signalfd has no delivery, so its sending stays behind. That is why the
// siginfo must match too.
type senders struct {
	inboxes map[uint32]*inbox
}

// inbox has the signals that were sent to one process.
type inbox struct {
	birth   uint32
	pending []wire.Sending // oldest first
	// overflowed says that a queued signal was forgotten, so that a match proves nothing.
	overflowed bool
	// last has the sender of each signal's latest delivery. SIGKILL is never delivered,
	// and counts from when it is sent.
	last map[int32]event.Sender
}

func (s *senders) inboxOf(process event.Identity) *inbox {
	if in := s.inboxes[process.ID]; in != nil && in.birth == process.Birth {
		return in
	}
	return nil
}

func (s *senders) sent(sending wire.Sending) {
	in := s.inboxOf(sending.To)
	if in == nil {
		if s.inboxes == nil || len(s.inboxes) == maxInboxes {
			s.inboxes = map[uint32]*inbox{}
		}
		in = &inbox{birth: sending.To.Birth, last: map[int32]event.Sender{}}
		s.inboxes[sending.To.ID] = in
	}
	switch {
	case sending.Signal == sigkill:
		if _, dying := in.last[sigkill]; !dying {
			in.last[sigkill] = sending.Sender
		}
		return
	case sending.Signal < firstQueued:
		// The kernel took this one, so the one before it is no longer pending.
		in.pending = slices.DeleteFunc(in.pending, func(old wire.Sending) bool {
			return old.Signal == sending.Signal && old.Thread == sending.Thread
		})
	}
	delete(in.last, sending.Signal)
	if len(in.pending) == maxInbox {
		in.overflowed = in.overflowed || in.pending[0].Signal >= firstQueued
		in.pending = slices.Delete(in.pending, 0, 1)
	}
	in.pending = append(in.pending, sending)
}

// delivered gives a signal its sender, unless it could be from more than one.
func (s *senders) delivered(signal *event.Signal) {
	in := s.inboxOf(signal.Process())
	if in == nil {
		return
	}
	code, pid := int32(binary.LittleEndian.Uint32(signal.Info[8:])), binary.LittleEndian.Uint32(signal.Info[16:])
	oldest, certain := -1, !in.overflowed || signal.Number < firstQueued
	for i := range in.pending {
		p := &in.pending[i]
		switch {
		case p.Signal != signal.Number || p.Code != code || p.PID != pid || p.Thread != 0 && p.Thread != signal.TID:
		case oldest < 0:
			oldest = i
		case p.Sender != in.pending[oldest].Sender:
			// A siginfo tells two senders apart only if it has their pids.
			certain = false
		}
	}
	if oldest >= 0 && certain {
		signal.Sender = in.pending[oldest].Sender
		in.pending = slices.Delete(in.pending, oldest, oldest+1)
	}
	in.last[signal.Number] = signal.Sender
}

// ended gives the end of a process the sender of the signal that killed it.
func (s *senders) ended(e *event.Exit, oomVictim bool) {
	in := s.inboxOf(e.Task.Process())
	if in == nil || !e.Process {
		return
	}
	delete(s.inboxes, e.PID)
	signal := int32(e.Status & 0x7f)
	// The OOM killer also marks a process that is dying already.
	if e.Sender = in.last[signal]; oomVictim && signal == sigkill && e.Sender.Kind == event.KernelSender {
		e.Sender.Kind = event.OOMKiller
	}
}
