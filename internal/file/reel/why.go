package reel

import (
	"math"

	"sysreel/internal/event"
)

// These records add to the one that follows them in their chunk, apart from definitions.
const (
	kindReasons kind = iota + 30 // to a Finish or a Whole
	kindSender                   // to a Signal or an Exit
)

// maxReasons is more than any call has.
const maxReasons = 1024

// causes holds what those records have said, until the record that they add to.
type causes struct {
	why    []event.Reason
	sender event.Sender
}

func (c *causes) takeSender() (s event.Sender) {
	s, c.sender = c.sender, event.Sender{}
	return s
}

func (e *encoder) reasons(why []event.Reason) {
	b := appendUint(e.body[:0], uint64(len(why)))
	for _, r := range why {
		b = appendUint(appendBytes(appendBytes(b, r.Kind), r.Text), bit(0, r.Afterwards))
	}
	e.record(kindReasons, e.time, b)
}

func readReasons(f *fields) (why []event.Reason) {
	for range f.upTo(maxReasons) {
		why = append(why, event.Reason{Kind: string(f.bytes()), Text: string(f.bytes()), Afterwards: f.uint()&1 != 0})
	}
	return why
}

// sender adds nothing if that is not known.
func (e *encoder) sender(s *event.Sender) {
	if s.Kind == event.UnknownSender {
		return
	}
	b := appendUint(e.body[:0], uint64(s.Kind))
	for _, p := range [...]*event.Party{&s.Process, &s.Parent} {
		b = appendBytes(appendUint(b, uint64(p.PID)), p.Name())
	}
	e.record(kindSender, e.time, b)
}

func readSender(f *fields) (s event.Sender) {
	if s.Kind = event.SenderKind(f.upTo(math.MaxUint8)); s.Kind > event.OOMKiller {
		return event.Sender{}
	}
	for _, p := range [...]*event.Party{&s.Process, &s.Parent} {
		p.PID = f.uint32()
		copy(p.Comm[:], f.bytes())
	}
	return s
}
