package digest

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// peers follows the sockets, and charges the calls on each to its other end.
type peers struct {
	rows *peerRows
	// A close removes nothing from sockets, since the socket may live
	// on under another descriptor.
	sockets cache[socket, *connection]
	// fastOpen has the sockets with TCP_FASTOPEN_CONNECT, until they connect.
	fastOpen cache[socket, struct{}]
	// services has the ports that were bound. The value is true once a client has come.
	services cache[service, bool]
	// woken has the time at which a poll, select or epoll of each process last found
	// something ready.
	woken cache[event.Identity, uint64]
	// accepted has the sockets that io_uring accepted and that have not been used.
	// Only their numbers are known.
	accepted cache[descriptor, acceptance]
	// waited has the time in polls that is yet to be charged to a peer.
	waited cache[socket, uint64]
}

// socket is an inode of one machine.
type socket struct {
	inode   uint64
	machine uint32
}

func (c *call) socket(fd *event.FD) socket { return socket{fd.Inode, c.Machine()} }

// service is a local port. Each container is taken to have ports of its own.
type service struct {
	workload       *event.Workload
	protocol, port uint16
}

type descriptor struct {
	process event.Identity
	number  int32
}

// acceptance is counted for an unnamed client unless its socket is seen in use.
type acceptance struct {
	unnamed peerRef
	time    uint64
}

func newPeers() *peers {
	ps := &peers{rows: newPeerRows()}
	ps.sockets.forget = (*connection).abandon
	ps.accepted.forget = func(a acceptance) { countAccept(a.unnamed.peer()) }
	return ps
}

func (ps *peers) add(c *call) {
	for _, fd := range [...]*event.FD{c.fd, c.source, c.sink} {
		if is(fd, event.Socket) {
			ps.identify(fd, c)
		}
	}
	switch {
	case c.action == moves:
		ps.move(c.source, c, c.moved, 0)
		ps.move(c.sink, c, 0, c.moved)
	case c.action == polls:
		ps.poll(c)
	case c.action == accepts:
		ps.accept(c)
	case c.name == "socket" && is(c.result(), event.Socket):
		// Inode numbers wrap around, so an old socket may have had this one.
		ps.sockets.drop(c.socket(c.result()))
	case !is(c.fd, event.Socket):
	case c.action == connects:
		ps.connect(c)
	case c.action == binds:
		if port := parseAddress(c.decoder.Address(c.Call)).inet.Port(); port != 0 && c.succeeded() {
			ps.services.put(service{c.Workload, c.fd.Socket.Protocol, port}, false)
		}
	case c.asksForFastOpen():
		ps.fastOpen.put(c.socket(c.fd), struct{}{})
	default:
		if conn, ok := ps.sockets.get(c.socket(c.fd)); ok {
			woken, _ := ps.woken.get(c.Process())
			conn.ask(c, woken)
		}
	}
}

// listenerOf returns the local end of a socket that is known to be a server's. A
// client may bind too, but then it sends before it receives.
func (ps *peers) listenerOf(fd *event.FD, c *call, receiving bool) endpoint {
	local, _ := endsOf(fd)
	if local.name != "" && (receiving || fd.Socket.Type != unix.SOCK_DGRAM) {
		return local
	}
	port := service{c.Workload, fd.Socket.Protocol, fd.Socket.LocalPort}
	switch certain, bound := ps.services.get(port); {
	case certain:
		return local
	case bound && receiving:
		ps.services.put(port, true)
		return local
	}
	ps.services.drop(port)
	return endpoint{}
}

// accept does not charge the time that it waited to the client who came.
func (ps *peers) accept(c *call) {
	if fd := c.result(); is(fd, event.Socket) {
		ps.admit(fd, c, c.Exit)
	} else if c.Uring && c.succeeded() && is(c.fd, event.Socket) {
		listener, _ := endsOf(c.fd)
		unnamed := ps.rows.ref(c, c.fd, endpoint{}, listener)
		if slot, _ := c.decoder.Operand(c.Call, "file_index"); slot == 0 {
			ps.accepted.put(descriptor{c.Process(), int32(c.Ret)}, acceptance{unnamed, c.Exit})
		} else {
			countAccept(unnamed.peer())
		}
	}
}

func countAccept(client *event.Peer) {
	client.Connected++
	client.Calls++
}

// admit counts a socket that was accepted at that time.
func (ps *peers) admit(fd *event.FD, c *call, time uint64) {
	if port := fd.Socket.LocalPort; port != 0 {
		ps.services.put(service{c.Workload, fd.Socket.Protocol, port}, true)
	}
	local, remote := endsOf(fd)
	conn := &connection{peerRef: ps.rows.ref(c, fd, remote, local), last: time}
	countAccept(conn.peer())
	ps.sockets.put(c.socket(fd), conn)
}

// identify learns the client of a socket that io_uring accepted, at its first use.
func (ps *peers) identify(fd *event.FD, c *call) {
	a, ok := ps.accepted.take(descriptor{c.Process(), fd.Number})
	if !ok {
		return
	}
	// The number may have gone to another socket without the trace seeing it.
	local, _ := endsOf(fd)
	listener := a.unnamed.listener
	if _, known := ps.sockets.get(c.socket(fd)); known || local.inet.Port() != listener.inet.Port() || local.name != listener.name {
		countAccept(a.unnamed.peer())
	} else {
		ps.admit(fd, c, a.time)
	}
}

// begin starts a connection to the address that c gives.
func (ps *peers) begin(fd *event.FD, c *call, remote endpoint) *connection {
	conn := &connection{peerRef: ps.rows.ref(c, fd, remote, endpoint{}), pending: true, last: c.Entry, unready: c.Entry}
	ps.sockets.put(c.socket(fd), conn)
	return conn
}

func (ps *peers) connect(c *call) {
	conn, ok := ps.sockets.get(c.socket(c.fd))
	if !ok || !conn.pending && !c.connectsAgain() {
		remote := parseAddress(c.decoder.Address(c.Call))
		if c.connectsAgain() || !remote.known() && c.succeeded() && c.fd.Socket.Type == unix.SOCK_DGRAM {
			// Nothing new began, or AF_UNSPEC took a datagram socket's peer away.
			ps.sockets.drop(c.socket(c.fd))
			return
		}
		conn = ps.begin(c.fd, c, remote)
		if _, deferred := ps.fastOpen.take(c.socket(c.fd)); deferred {
			conn.unproven = 2 // The connect and the first send can both precede the handshake.
		}
	}
	conn.connect(c)
}

func (ps *peers) poll(c *call) {
	if !c.succeeded() {
		return
	}
	if c.Ret > 0 {
		ps.woken.put(c.Process(), c.Exit)
		return
	}
	for i := range c.In.FDs {
		if fd := &c.In.FDs[i]; fd.Kind == event.Socket {
			if conn, ok := ps.sockets.get(c.socket(fd)); ok {
				conn.unready = c.Exit
			}
		}
	}
}

func (ps *peers) move(fd *event.FD, c *call, in, out uint64) {
	if !is(fd, event.Socket) {
		return
	}
	if row := ps.chargeMove(fd, c, fd == c.source); row != nil {
		waited, _ := ps.waited.take(c.socket(fd))
		row.Time += waited
		row.In += in
		row.Out += out
		row.Unmeasured += c.unmeasured
	}
}

// chargeMove counts a call that moves data, and returns the row for its bytes, or nil.
func (ps *peers) chargeMove(fd *event.FD, c *call, receiving bool) *event.Peer {
	conn, known := ps.sockets.get(c.socket(fd))
	_, remote := endsOf(fd)
	var named endpoint
	if !known && !remote.known() || fd.Socket.Type != unix.SOCK_STREAM {
		named = parseAddress(c.decoder.Address(c.Call))
	}
	switch {
	case !receiving && !remote.known() && c.connectsBySending(fd):
		conn = ps.begin(fd, c, parseAddress(c.decoder.Address(c.Call)))
		conn.unproven = 1
		conn.connect(c)
		return conn.peer()
	case named.known() && (!known || named != remote && named != conn.remote):
		// It is a datagram for another address than the socket's own peer.
	case known:
		conn.move(c, receiving)
		return conn.peer()
	case remote.known() || fd.Socket.PeerInode != 0:
		conn = &connection{peerRef: ps.rows.ref(c, fd, remote, ps.listenerOf(fd, c, receiving)), last: c.Entry}
		ps.sockets.put(c.socket(fd), conn)
		conn.peer().Earlier++
		conn.move(c, receiving)
		return conn.peer()
	case c.moved == 0 && c.failure() == 0:
		return nil // It waited for nobody in particular.
	}
	unconnected := ps.rows.ref(c, fd, named, ps.listenerOf(fd, c, receiving))
	row := unconnected.peer()
	charge(&row.Usage, c, c.failure())
	return row
}

// take returns the digest of a period. The last period also gets the connections
// whose outcome or client never became known.
func (ps *peers) take(most int, last bool) *event.Peers {
	if last {
		ps.sockets.dropAll()
		ps.accepted.dropAll()
	}
	return ps.rows.take(most)
}
