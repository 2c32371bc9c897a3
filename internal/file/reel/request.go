package reel

import (
	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// The kinds of record that a trace of requests has.
const (
	kindRequest kind = iota + 34
	kindUnparsed
)

func (e *encoder) request(s *event.Sample) {
	r := s.Request
	b := appendUint(e.appendThread(e.body[:0], &s.Task, s.Cgroup), uint64(s.CPU))
	b = appendUint(b, bit(0, r.Server)|bit(1, r.TLS)|bit(2, r.Cut)|bit(3, r.Error)|bit(4, r.MidStream))
	for _, n := range [...]uint64{uint64(r.Outcome), uint64(r.Errno), s.Time - r.End, r.End - r.Start, r.Socket, r.Sent, r.Received} {
		b = appendUint(b, n)
	}
	for _, text := range [...]string{r.Protocol, r.Peer, r.Local, r.Operation, r.Status} {
		b = appendBytes(b, text)
	}
	b = appendUint(b, uint64(len(r.Details)))
	for _, d := range r.Details {
		b = appendBytes(appendBytes(appendUint(b, bit(0, d.Response)|bit(1, d.Cut)), d.Name), d.Value)
	}
	e.record(kindRequest, s.Time, e.appendStack(b, &s.Stack))
}

func (p *player) request(time uint64, f *fields) {
	t, cpu, flags := refer(f, p.threads), f.uint16(), f.uint()
	r := event.Request{
		Server: flags&1 != 0, TLS: flags&2 != 0, Cut: flags&4 != 0, Error: flags&8 != 0, MidStream: flags&16 != 0,
		Outcome: event.RequestOutcome(f.upTo(uint64(event.Unfollowed))), Errno: int(f.upTo(abi.MaxErrno)),
	}
	r.End = time - f.upTo(time)
	r.Start = r.End - f.upTo(r.End)
	r.Socket, r.Sent, r.Received = f.uint(), f.uint(), f.uint()
	for _, text := range [...]*string{&r.Protocol, &r.Peer, &r.Local, &r.Operation, &r.Status} {
		*text = string(f.bytes())
	}
	for range f.count() {
		flags := f.uint()
		r.Details = append(r.Details, event.RequestDetail{Response: flags&1 != 0, Cut: flags&2 != 0, Name: string(f.bytes()), Value: string(f.bytes())})
	}
	s := event.Sample{Task: t.Task, Time: time, CPU: cpu, Cgroup: t.cgroup, Source: &p.requests, Request: &r}
	if p.readStack(f, &s.Stack); !f.bad {
		p.at.Events++
		p.totals.Events++
		p.sink.Sample(&s)
	}
}

func unparsedCounts(u *event.Unparsed) [6]*uint64 {
	return [...]*uint64{
		&u.Skipped.Connections, &u.Skipped.Bytes, &u.Unrecognised.Connections, &u.Unrecognised.Bytes, &u.Encrypted.Connections, &u.Encrypted.Bytes,
	}
}

// unparsed records the counts that end a trace of requests, unless they are zero.
func (r *recorder) unparsed(u *event.Unparsed) {
	if *u == (event.Unparsed{}) {
		return
	}
	r.prepare()
	b := r.body[:0]
	for _, n := range unparsedCounts(u) {
		b = appendUint(b, *n)
	}
	r.record(kindUnparsed, r.now, b)
}

func (p *player) unparsed(f *fields) {
	for _, n := range unparsedCounts(&p.totals.Unparsed) {
		*n = f.uint()
	}
}
