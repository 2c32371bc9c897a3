package requests

import (
	"cmp"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// socket is one of the traced programs' sockets, whichever processes and descriptors share it.
type socket struct {
	tracker *Tracker
	link    link[*socket]
	inode   uint64
	info    event.SocketInfo
	// path is a unix socket's own name, or the one that it connected to.
	path        string
	peer, local string // once they have been spelt

	// user and number are the process and the descriptor that used it last.
	user   *process
	number int32
	// closed is when those closed it, or 0.
	closed uint64
	ended  bool
	errno  int

	tally
	plain stream
	// session is the TLS session that runs over it, or nil. carried says that there has been one.
	session *session
	carried bool
	// flows has the peers that datagrams wait for, and waiting orders them by their last use.
	datagrams bool
	flows     map[netip.AddrPort]*flow
	waiting   list[*flow]

	ways [2]way
	// writer is the call that is sending, or nil. Its bytes are known only when it returns, and
	// another thread can receive the response before that. Such transfers are deferred.
	writer        *event.Call
	deferred      []transfer
	deferredBytes int
}

// process has what a process's exit ends.
type process struct {
	id       event.Identity
	sockets  map[int32]*socket
	sessions map[uint64]*session
	// blind counts its reads from TLS sessions that could not be told, as they began before the trace.
	blind uint64
}

func (t *Tracker) process(id event.Identity) *process {
	p := t.processes[id]
	if p == nil {
		p = &process{id: id, sockets: map[int32]*socket{}}
		t.processes[id] = p
	}
	return p
}

// socket returns nil unless fd is a socket that can carry requests.
func (t *Tracker) socket(fd *event.FD) *socket {
	if fd == nil || fd.Kind != event.Socket {
		return nil
	}
	// Most calls are on the socket of the one before.
	if last := t.recent.last; last != nil && last.owner.inode == fd.Inode {
		return last.owner
	}
	if s := t.sockets[fd.Inode]; s != nil {
		t.recent.touch(&s.link)
		return s
	}
	info := &fd.Socket
	inet := info.Family == unix.AF_INET || info.Family == unix.AF_INET6
	datagrams := inet && info.Protocol == unix.IPPROTO_UDP && info.Type == unix.SOCK_DGRAM
	if !datagrams && (info.Type != unix.SOCK_STREAM || !inet && info.Family != unix.AF_UNIX) {
		return nil
	}
	if t.recent.len == maxConnections {
		t.recent.first.owner.end(event.Unfollowed)
	}
	s := &socket{tracker: t, inode: fd.Inode, info: *info, datagrams: datagrams, ways: [2]way{{losses: t.losses}, {losses: t.losses}}}
	s.plain = stream{tracker: t, tally: &s.tally, socket: s}
	if info.Family == unix.AF_UNIX {
		s.path = decode.UnixName(fd.Name)
	}
	t.sockets[s.inode] = s
	t.recent.push(&s.link, s)
	return s
}

// use notes which descriptor a call reached the socket by.
func (s *socket) use(c *event.Call, fd *event.FD) {
	if s.closed = 0; s.info != fd.Socket && (fd.Socket.PeerPort != 0 || s.info.PeerPort == 0) {
		s.info, s.peer, s.local = fd.Socket, "", ""
	}
	if s.user == nil || s.user.id != c.Process() || fd.Number != s.number {
		p := s.tracker.process(c.Process())
		s.leave()
		if other := p.sockets[fd.Number]; other != nil {
			other.leave()
		}
		s.user, s.number, p.sockets[fd.Number] = p, fd.Number, s
	}
}

func (s *socket) leave() {
	if s.user != nil && s.user.sockets[s.number] == s {
		delete(s.user.sockets, s.number)
	}
	s.user = nil
}

func (t *Tracker) connect(c *event.Call, fd *event.FD) {
	if errno := c.Errno(); errno != 0 && errno != int(unix.EINPROGRESS) {
		return
	}
	// A second connect reports the outcome of the first.
	if s := t.socket(fd); s != nil && !s.plain.used {
		if address := t.decoder.Address(c); s.info.Family == unix.AF_UNIX && len(address) > 2 {
			s.path = decode.UnixName(address[2:])
		}
		s.use(c, fd)
		s.plain.fresh = true
	}
}

func (t *Tracker) accept(c *event.Call) {
	for i := range c.Out.FDs {
		if s := t.socket(&c.Out.FDs[i]); s != nil {
			s.use(c, &c.Out.FDs[i])
			s.plain.fresh = !s.plain.used
		}
	}
}

// close ends a socket at once if nothing else refers to it. Otherwise it takes only a close of the
// descriptor that last used the socket for its end.
func (t *Tracker) close(c *event.Call, fd *event.FD) {
	if fd == nil || fd.Kind != event.Socket {
		return
	}
	switch s := t.sockets[fd.Inode]; {
	case s == nil:
	case c.Payload.Last && s.session == nil:
		s.closed = c.Entry
		s.end(event.Unanswered)
	case c.Payload.Last: // The library may have yet to decrypt what was read.
		s.close(c.Entry)
	case s.user != nil && s.user == t.processes[c.Process()] && s.number == fd.Number:
		s.close(c.Entry)
	}
}

func (t *Tracker) exit(id event.Identity) {
	p := t.processes[id]
	if p == nil {
		return
	}
	for _, s := range p.sessions {
		s.end(event.Unanswered, t.now)
	}
	for _, s := range p.sockets {
		s.close(t.now)
	}
	delete(t.processes, id)
}

func (s *socket) close(when uint64) {
	switch s.leave(); {
	case s.plain.open.len > 0 || len(s.flows) > 0 || s.writer != nil || s.session != nil:
		s.closed = when
		s.plain.watch()
	case s.plain.used || s.datagrams:
		s.closed = when
		s.end(event.Unanswered)
	}
	// One that has not been used is kept: a server may have handed it to a child.
}

// end forgets the socket, and gives its open requests an outcome.
func (s *socket) end(outcome event.RequestOutcome) {
	if s.ended {
		return
	}
	t, when := s.tracker, s.tracker.now
	if s.flush(); s.closed != 0 {
		outcome, when = event.Unanswered, s.closed
	}
	if s.session != nil {
		s.session.end(outcome, when)
	}
	s.plain.end(outcome, when, s.errnoOf(outcome), outcome == event.Unanswered && s.plain.requests == received)
	for s.waiting.len > 0 {
		s.endFlow(s.waiting.first.owner, outcome, when, 0)
	}
	if s.carried {
		s.encrypted = 0
	}
	t.count(&s.tally)
	s.leave()
	delete(t.sockets, s.inode)
	t.recent.remove(&s.link)
	s.ended = true
}

func (s *socket) errnoOf(outcome event.RequestOutcome) int {
	if outcome == event.Unanswered {
		return s.errno
	}
	return 0
}

// describe gives a request its socket. A client of a unix socket has no address, so both
// sides name the server's.
func (s *socket) describe(r *event.Request) {
	if s.peer == "" {
		local, peer := s.info.Endpoints()
		if s.local, s.peer = spell(local), cmp.Or(spell(peer), s.path); s.peer == "" && s.info.PeerInode != 0 {
			s.peer = "socket:[" + strconv.FormatUint(s.info.PeerInode, 10) + "]"
		}
		if s.info.Family == unix.AF_UNIX && r.Server {
			s.local = s.path
		}
	}
	r.Socket, r.Peer, r.Local = s.inode, s.peer, s.local
}

func spell(a netip.AddrPort) string {
	if !a.IsValid() {
		return ""
	}
	return unmapped(a).String()
}
