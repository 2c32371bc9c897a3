package requests

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/decode/protocol/dns"
	"sysreel/internal/decode/protocol/http1"
	"sysreel/internal/decode/protocol/http2"
	"sysreel/internal/decode/protocol/postgres"
	"sysreel/internal/decode/protocol/redis"
	"sysreel/internal/event"
)

// protocols are those of streams. HTTP/2 comes before HTTP/1, whose form its preface has.
var protocols = [...]*protocol.Protocol{&http2.Protocol, &http1.Protocol, &redis.Protocol, &postgres.Protocol, &dns.Stream}

// direction says which way bytes went, as the traced program sees it.
type direction uint8

const (
	received direction = iota
	sent
)

// origin says who moved some bytes, and when.
type origin struct {
	task   event.Task
	cpu    uint16
	cgroup uint64
	stack  event.Stack
	// first and last are the times of the first byte and of the last.
	first, last uint64
}

// kept returns an origin that outlasts its event.
func (o *origin) kept() origin {
	kept := *o
	kept.stack = event.Stack{Frames: slices.Clone(o.stack.Frames), Cut: o.stack.Cut}
	return kept
}

// pending is a request that has yet to be shown.
type pending struct {
	protocol.Exchange
	origin
	link link[*pending]
	// losses is the tracker's count when the request began.
	losses uint64
}

// stream is one conversation: that of a connection, of a TLS session, or with one peer of a
// datagram socket. It is the protocol.Log of its parser.
type stream struct {
	tracker *Tracker
	tally   *tally
	// socket is nil for a TLS session that has not been tied to one.
	socket *socket
	tls    bool
	// peer is set for datagrams.
	peer string

	// parser is nil while the start of a request is looked for.
	parser   protocol.Parser
	protocol *protocol.Protocol
	// requests is the direction in which they go.
	requests direction
	// settled says that a request has been shown, so that the direction holds after a loss too.
	settled bool
	open    list[*pending]
	// at is the origin of the bytes that are being fed, and heard the time of the last ones.
	at    *origin
	heard uint64

	// fresh says that no byte has been missed or refused since the start of the connection.
	fresh bool
	// used says that there have been bytes, the last of which went in the direction last.
	used bool
	last direction
	// head has the bytes that may be the start of a request, and early those that a server
	// may have sent before it.
	head, early []byte
	headAt      *origin
	// opaque says that no more requests can be found. encrypted says that the bytes look like TLS.
	opaque, encrypted bool

	trial   trial
	watched bool
}

// trial is the first round of a connection that was joined in mid-stream. What looks like a
// request there may be part of a body, and what follows it may answer an earlier one. So the
// requests are held until each has had a response and no response is left over.
type trial struct {
	running bool
	// answering says that the server has begun.
	answering bool
	held      []*pending
	bytes     uint64
}

func (s *stream) side(d direction) protocol.Side {
	if d == s.requests {
		return protocol.Client
	}
	return protocol.Server
}

// feed takes the next bytes of one direction.
func (s *stream) feed(d direction, in protocol.Input, at *origin) {
	if in.Len() == 0 {
		return
	}
	// In mid-stream a request is looked for only where the other side has just stopped.
	turn := !s.used || d != s.last
	if s.trial.answering && d == s.requests {
		s.judge()
	}
	s.used, s.last, s.heard = true, d, at.last
	if s.parser == nil && !s.detect(d, &in, at, turn) {
		return
	}
	whole, firstAnswer := in, s.trial.running && !s.trial.answering && d != s.requests
	s.parse(d, &in, at)
	// If this is no response, what came before was no request, and this may be one.
	if firstAnswer && s.parser == nil && !s.fresh && !s.opaque {
		if s.tally.bytes -= whole.Len(); s.detect(d, &whole, at, true) {
			in = whole
			s.parse(d, &in, at)
		}
	}
	if in.Len() > 0 {
		s.feed(d, in, at)
	}
}

// parse leaves in the input only what follows a change of protocol.
func (s *stream) parse(d direction, in *protocol.Input, at *origin) {
	size := in.Len()
	if s.at = at; s.trial.running {
		s.trial.bytes += size
		s.trial.answering = s.trial.answering || d != s.requests
	}
	err := s.parser.Feed(s.side(d), in)
	switch s.at = nil; {
	case err == nil && s.tracker.open <= maxOpen:
	case errors.Is(err, protocol.ErrOpaque), errors.Is(err, protocol.ErrTunnel):
		s.judge()
		s.drop(event.Unfollowed, at.last, 0)
		s.opaque = errors.Is(err, protocol.ErrOpaque)
		s.fresh, s.used = !s.opaque, s.opaque
	default:
		if !s.trial.running {
			s.tally.bytes += size
		}
		s.lose()
		*in = protocol.Input{}
	}
}

// detect looks for the start of a request, and starts a parser if it finds one. Otherwise it
// keeps or counts the input.
func (s *stream) detect(d direction, in *protocol.Input, at *origin, turn bool) bool {
	if turn && s.head != nil {
		s.refuse(d^1, protocol.Input{}, true)
	}
	first := s.head == nil
	if s.opaque || !s.fresh && (first && !turn || s.settled && d != s.requests) || len(in.Data) == 0 {
		s.refuse(d, *in, false)
		return false
	}
	head := in.Data[:min(len(in.Data), protocol.MaxHead-len(s.head))]
	if !first {
		head = slices.Concat(s.head, head)
	}
	best := tlsRecord(head)
	if best == protocol.Yes {
		if s.encrypted, s.opaque = true, s.fresh; len(s.tracker.hooks) == 0 {
			s.explain(&s.tracker.said.tls, "is under TLS, which --tls reads for OpenSSL and Go")
		}
		s.refuse(d, *in, false)
		return false
	}
	for _, p := range protocols {
		verdict := p.Detect(head, s.fresh)
		if verdict == protocol.Yes {
			return s.start(p, d, in, at)
		}
		best = max(best, verdict)
	}
	if best == protocol.Maybe && len(head) < protocol.MaxHead && in.Gap == 0 {
		if s.head = slices.Clone(head); first {
			s.headAt = new(at.kept())
		}
		return false
	}
	if first && !s.fresh && http2.Joined(in.Data) {
		s.explain(&s.tracker.said.http2, "has HTTP/2, which can be followed only from its start")
	}
	s.refuse(d, *in, true)
	return false
}

// explain says why a connection shows no requests, if it is the first for that reason.
func (s *stream) explain(said *bool, reason string) {
	if *said {
		return
	}
	r := event.Request{Peer: "a peer"}
	if *said = true; s.socket != nil {
		s.socket.describe(&r)
	}
	s.tracker.Note(&event.Note{Time: s.tracker.now, Text: fmt.Sprintf("the connection with %q %s: it and others like it are only counted", r.Peer, reason)})
}

// tlsRecord says whether head is the start of a record of TLS.
func tlsRecord(head []byte) protocol.Verdict {
	const firstType, lastType = 20, 23
	switch {
	case head[0] < firstType || head[0] > lastType || len(head) > 1 && head[1] != 3 || len(head) > 2 && head[2] > 4:
		return protocol.No
	case len(head) < 3:
		return protocol.Maybe
	}
	return protocol.Yes
}

// refuse counts the head and the input, which start no request. If the connection is fresh they may be the
// greeting of a server, and are then kept for the parser that the client's bytes will start.
func (s *stream) refuse(d direction, in protocol.Input, mayGreet bool) {
	if s.head != nil {
		in.Data = slices.Concat(s.head, in.Data)
	}
	s.head, s.headAt = nil, nil
	if s.fresh && mayGreet && in.Gap == 0 && len(s.early)+len(in.Data) <= protocol.MaxHead && (s.early == nil || d != s.requests) {
		s.early, s.requests = append(s.early, in.Data...), d^1
		return
	}
	s.discard(in.Len() + uint64(len(s.early)))
	s.fresh, s.early = false, nil
}

func (s *stream) discard(n uint64) {
	if s.encrypted {
		s.tally.encrypted += n
	} else {
		s.tally.bytes += n
	}
}

// start gives a new parser the bytes that were kept, and reports whether it can go on.
func (s *stream) start(p *protocol.Protocol, d direction, in *protocol.Input, at *origin) bool {
	head, headAt, early := s.head, s.headAt, s.early
	if early != nil && (!p.ServerFirst || d != s.requests) {
		s.discard(uint64(len(early)))
		s.fresh, early = false, nil
	}
	s.parser, s.protocol, s.requests = p.New(s, s.fresh), p, d
	s.trial = trial{running: !s.fresh && !p.Tagged}
	s.head, s.headAt, s.early, s.fresh, s.encrypted = nil, nil, nil, false, false
	if early != nil {
		s.parse(d^1, &protocol.Input{Data: early}, at)
	}
	if head != nil && s.parser != nil {
		s.parse(d, &protocol.Input{Data: head}, headAt)
	}
	if s.parser == nil {
		s.discard(in.Len())
	}
	return s.parser != nil
}

// Begin implements protocol.Log.
func (s *stream) Begin() *protocol.Exchange {
	t := s.tracker
	p := t.newPending()
	p.origin, p.losses = s.at.kept(), t.losses
	p.Owner, p.Detailed, p.Protocol, p.Start, p.MidStream = p, t.options.Details, s.protocol.Name, s.at.first, s.trial.running
	s.open.push(&p.link, p)
	t.open++
	return &p.Exchange
}

// Finish implements protocol.Log.
func (s *stream) Finish(x *protocol.Exchange) {
	p := x.Owner.(*pending)
	s.open.remove(&p.link)
	if p.End = max(p.Start, s.at.last); s.trial.running {
		s.trial.held = append(s.trial.held, p)
		s.watch()
	} else {
		s.show(p)
	}
}

func (s *stream) show(p *pending) {
	t := s.tracker
	defer t.retire(p)
	if t.open--; p.Operation == "" {
		return
	}
	// The response may be among the events that were lost.
	if p.Outcome != event.Answered && p.losses != t.losses {
		p.Outcome, p.Errno = event.Unfollowed, 0
	}
	p.Server, p.TLS = s.requests == received, s.tls
	p.Sent, p.Received = p.Bytes[s.side(sent)], p.Bytes[s.side(received)]
	if s.socket != nil {
		s.socket.describe(&p.Request)
	}
	if s.tally.known, s.settled = true, true; s.peer != "" {
		p.Peer = s.peer
	}
	t.show(p)
}

// judge ends a trial, if one is running.
func (s *stream) judge() {
	if s.trial.running && s.open.len > 0 {
		s.lose()
		return
	}
	for _, p := range s.trial.held {
		s.show(p)
	}
	s.trial = trial{}
}

// lose gives up the parser, and looks for the next request.
func (s *stream) lose() {
	if s.trial.running {
		s.tally.bytes += s.trial.bytes
		s.tracker.open -= len(s.trial.held) + s.open.len
		s.trial, s.open = trial{}, list[*pending]{}
	}
	s.drop(event.Unfollowed, s.tracker.now, 0)
}

// drop ends the parser and its open requests.
func (s *stream) drop(outcome event.RequestOutcome, when uint64, errno int) {
	for s.open.len > 0 {
		p := s.open.first.owner
		if s.open.remove(&p.link); p.Operation == "" {
			s.tally.bytes += max(1, p.Bytes[protocol.Client])
		}
		p.Outcome, p.End, p.Errno = outcome, max(p.Start, when), errno
		s.show(p)
	}
	s.discard(uint64(len(s.head) + len(s.early)))
	s.parser, s.fresh, s.head, s.headAt, s.early = nil, false, nil, nil, nil
}

// miss is for bytes of unknown number and direction that went unseen. The next bytes may then
// be from anywhere in a message.
func (s *stream) miss(next direction) {
	s.lose()
	s.used, s.last = true, next
}

// end ends the conversation. whole says that all that the server sent has been fed.
func (s *stream) end(outcome event.RequestOutcome, when uint64, errno int, whole bool) {
	if s.parser != nil && whole {
		s.at = &origin{last: when}
		s.parser.Close()
		s.at = nil
	}
	// A lone request that still waits has nothing to be confused with.
	if t := &s.trial; t.running && len(t.held) == 0 && s.open.len == 1 {
		*t = trial{}
	}
	s.judge()
	s.drop(outcome, when, errno)
}

// body returns how many of a direction's next bytes will not be read.
func (s *stream) body(d direction) uint64 {
	switch {
	case s.opaque:
		return math.MaxUint64
	case s.parser == nil || s.trial.running:
		return 0
	}
	return s.parser.Body(s.side(d))
}

func (s *stream) watch() {
	if !s.watched {
		s.watched, s.tracker.watched = true, append(s.tracker.watched, s)
	}
}

// tick does what has become due, and reports whether more may be.
func (s *stream) tick() bool {
	now, k := s.tracker.now, s.socket
	if len(s.trial.held) > 0 && s.open.len == 0 && now >= s.heard+quietFor {
		s.judge()
	}
	if k != nil && k.closed != 0 && now >= k.closed+linger {
		k.end(event.Unanswered)
	}
	if k != nil && k.datagrams && s == &k.plain {
		k.expire()
	}
	return len(s.trial.held) > 0 && s.open.len == 0 || k != nil && !k.ended && s == &k.plain && (k.closed != 0 || len(k.flows) > 0)
}
