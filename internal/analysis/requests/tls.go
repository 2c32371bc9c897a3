package requests

import (
	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// Hook is a function of a TLS library that is probed.
type Hook struct {
	// Definition is that of the probe. Its first argument is the session. For a transfer, a
	// buffer follows, and then the result if checked is set. Go's hooks end with descriptors.
	Definition string
	action     hookAction
	checked    bool
	golang     bool
}

type hookAction uint8

const (
	reads hookAction = iota
	writes
	begins
	ends
)

// HookBytes is how much of a buffer a hook must take.
const HookBytes = 64 << 10

// OpenSSL has the hooks of OpenSSL and of the libraries with its interface. A file may lack any of them.
var OpenSSL = []Hook{
	{Definition: "SSL_read%return arg1 arg2:bytes[$retval:s32]", action: reads},
	{Definition: "SSL_write%return arg1 arg2:bytes[$retval:s32]", action: writes},
	{Definition: "SSL_read_ex%return arg1 arg2:bytes[+0($arg4)] $retval:s32", action: reads, checked: true},
	{Definition: "SSL_write_ex%return arg1 arg2:bytes[+0($arg4)] $retval:s32", action: writes, checked: true},
	// The return of SSL_new would take a probe that replaces the return address, in some versions.
	{Definition: "SSL_set_fd arg1", action: begins},
	{Definition: "SSL_set_bio arg1", action: begins},
	{Definition: "SSL_set0_rbio arg1", action: begins},
	{Definition: "SSL_free arg1", action: ends},
}

// goDescriptors lead from a tls.Conn to the number of its descriptor: through the net.Conn with
// which it starts, to the netFD with which a TCPConn or UnixConn starts, to its Sysfd. The second
// way is for a net.Conn that is wrapped in a struct which starts with it.
const goDescriptors = " plain=+16(+0(+8($arg1))) wrapped=+16(+0(+8(+8($arg1))))"

// GoTLS has the hooks of Go's crypto/tls. Write is taken at its entry, since another goroutine
// can read the response before it returns. It writes all its bytes, or breaks the connection.
var GoTLS = []Hook{
	{Definition: "crypto/tls.(*Conn).Read%return arg1 arg2:bytes[$retval:s64]" + goDescriptors, action: reads, golang: true},
	{Definition: "crypto/tls.(*Conn).Write arg1 arg2:bytes[arg3]" + goDescriptors, action: writes, golang: true},
	{Definition: "crypto/tls.(*Conn).Close arg1" + goDescriptors, action: ends, golang: true},
}

// session is one connection of a TLS library, known by its address in its process.
type session struct {
	stream
	counts  tally
	link    link[*session]
	process *process
	address uint64
	// losses and blind are the counts of the tracker and of the process when it was last used.
	losses, blind uint64
	// returned is when a transfer last did.
	returned uint64
}

// tlsState is what a Tracker needs for the hits of hooks.
type tlsState struct {
	values wire.Values
	// last has each thread's last transfer of encrypted bytes.
	last map[uint32]cipherCall
}

type cipherCall struct {
	socket *socket
	direction
	entry uint64
}

func (s *tlsState) saw(c *event.Call, k *socket, d direction) {
	if s.last == nil {
		s.last = map[uint32]cipherCall{}
	}
	s.last[c.TID] = cipherCall{k, d, c.Entry}
}

func (t *Tracker) hit(hook Hook, hit *event.Sample) {
	v, p := &t.tls.values, t.process(hit.Process())
	v.Read(hit.Raw)
	if len(v.Pieces) == 0 {
		return
	}
	address := v.Pieces[0].Addr
	s := p.sessions[address]
	switch {
	case v.Pieces[0].Fault:
		p.blind++
	case hook.action == begins:
		if s != nil && s.used {
			s.end(event.Unanswered, hit.Time)
		}
		t.session(p, address).fresh = true
	case hook.action == ends && (s != nil || hook.golang):
		// A session of Go's that had only a handshake is first seen here. Its bytes are no unread traffic.
		s = t.session(p, address)
		if k := t.carrier(hook, hit, p, s, false); s.socket == nil && k != nil {
			s.tie(k, hook)
		}
		s.end(event.Unanswered, hit.Time)
	case hook.action != ends:
		t.transfer(hook, hit, p, address)
	}
}

// number returns the value of a piece that is an integer.
func number(piece *event.Region) (n uint64) {
	if len(piece.Data) == 0 {
		return piece.Addr
	}
	for i, b := range piece.Data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (t *Tracker) transfer(hook Hook, hit *event.Sample, p *process, address uint64) {
	v := &t.tls.values
	const pointer, length, result = 1, 2, 3
	if len(v.Pieces) <= length || hook.checked && len(v.Pieces) <= result {
		return
	}
	n := int64(number(&v.Pieces[length]))
	if v.Pieces[length].Fault || hook.checked && int32(v.Pieces[result].Addr) != 1 {
		n = 0
	}
	s := p.sessions[address]
	if s == nil && n <= 0 {
		return
	}
	s = t.session(p, address)
	if k := t.carrier(hook, hit, p, s, n > 0); k != nil && k != s.socket {
		if s.socket != nil { // The address now belongs to another session.
			s.end(event.Unanswered, hit.Time)
			s = t.session(p, address)
		}
		s.tie(k, hook)
	}
	// In some libraries the checked functions call the plain ones, which have shown these bytes.
	took, _ := hit.Duration()
	if n <= 0 || hook.checked && s.returned > hit.Time-took {
		return
	}
	s.returned = hit.Time
	d, at := received, origin{task: hit.Task, cpu: hit.CPU, cgroup: hit.Cgroup, stack: hit.Stack, first: hit.Time, last: hit.Time}
	if hook.action == writes {
		d, at.first = sent, hit.Time-took
	}
	if s.doubted() {
		s.miss(d)
	}
	in := protocol.Input{Gap: uint64(n)}
	if r := v.Memory.Region(event.Bytes, v.Pieces[pointer].Addr); r != nil && !r.Fault {
		in.Data = r.Data[:min(int64(len(r.Data)), n)]
		in.Gap -= uint64(len(in.Data))
	}
	s.feed(d, in, &at)
}

// doubted reports whether bytes of the session may have gone unseen since it was last asked.
func (s *session) doubted() bool {
	doubted := s.losses != s.tracker.losses || s.trial.running && s.blind != s.process.blind
	s.losses, s.blind = s.tracker.losses, s.process.blind
	return doubted
}

func (t *Tracker) session(p *process, address uint64) *session {
	if s := p.sessions[address]; s != nil {
		t.recentSessions.touch(&s.link)
		return s
	}
	if t.recentSessions.len == maxConnections {
		t.recentSessions.first.owner.end(event.Unfollowed, t.now)
	}
	s := &session{process: p, address: address, losses: t.losses, blind: p.blind}
	if s.stream = (stream{tracker: t, tally: &s.counts, tls: true}); p.sessions == nil {
		p.sessions = map[uint64]*session{}
	}
	p.sessions[address] = s
	t.recentSessions.push(&s.link, s)
	return s
}

// carrier returns the socket that a hit shows its session to run over, or nil. moved says
// that the hit has bytes.
func (t *Tracker) carrier(hook Hook, hit *event.Sample, p *process, s *session, moved bool) *socket {
	if pieces := t.tls.values.Pieces; hook.golang {
		// For a net.Conn of another type these are no descriptors, and lead to no such socket.
		for _, piece := range pieces[max(len(pieces)-2, 0):] {
			fd := number(&piece)
			if k := p.sockets[int32(fd)]; k != nil && !piece.Fault && fd < 1<<31 && (k.plain.encrypted || k.plain.fresh && !k.plain.used) {
				return k
			}
		}
		return nil
	}
	last := t.tls.last[hit.TID]
	took, timed := hit.Duration()
	switch {
	case last.socket == nil || last.socket.ended || !timed:
	case last.entry >= hit.Time-took: // The library made that call itself.
		return last.socket
	case s.socket == nil && hook.action == reads && last.direction == received && !last.socket.carried && moved:
		// The program reads the socket itself, and has the library decrypt what it has just read.
		return last.socket
	}
	return nil
}

func (s *session) tie(k *socket, hook Hook) {
	// Go has no hook at the start of a session, but its socket shows whether that was seen.
	seenFromStart := k.plain.fresh && !k.plain.used || k.plain.encrypted && k.plain.opaque
	s.fresh = s.fresh || hook.golang && !s.used && !k.carried && seenFromStart && k.ways[received].losses == s.losses
	s.socket, k.session, k.carried = k, s, true
	k.plain.lose()
	k.plain.encrypted, k.plain.opaque, k.plain.used = true, true, true
}

func (s *session) end(outcome event.RequestOutcome, when uint64) {
	t, errno := s.tracker, 0
	if k := s.socket; k != nil {
		if k.closed != 0 {
			outcome, when = event.Unanswered, k.closed
		}
		if errno = k.errnoOf(outcome); k.session == s {
			k.session = nil
		}
	}
	if s.doubted() {
		s.lose()
	}
	s.stream.end(outcome, when, errno, outcome == event.Unanswered && errno == 0)
	t.count(&s.counts)
	delete(s.process.sessions, s.address)
	t.recentSessions.remove(&s.link)
}
