package digest

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

type peerKey struct {
	protocol         string
	remote, listener endpoint
}

// service is a local port.
type service struct{ protocol, port uint16 }

// peers folds the calls on sockets by their other end.
type peers struct {
	rows  map[peerKey]*event.Peer
	room  room
	other event.Peer
	// sockets is by inode. A close leaves it alone, since the socket may live on
	// under another descriptor.
	sockets recent[uint64, *connection]
	// services has the ports that were bound, as true once a client came.
	services map[service]bool
	// woken is when a poll, select or epoll of each process last found something ready.
	woken recent[uint32, uint64]
	// admitted has what io_uring accepted, of which only the number is known until it is used.
	admitted recent[descriptor, admission]
}

type descriptor struct {
	pid    uint32
	number int32
}

// An admission is a connection that counts for an unnamed client so far.
type admission struct {
	row      *event.Peer
	listener endpoint
	time     uint64
}

func newPeers() *peers {
	return &peers{rows: map[peerKey]*event.Peer{}, services: map[service]bool{}}
}

// row takes the clients of a listener as one for each address, whatever their ports.
func (ps *peers) row(fd *event.FD, remote, listener endpoint) *event.Peer {
	if listener.known() {
		remote.inet = netip.AddrPortFrom(remote.inet.Addr(), 0)
	}
	key := peerKey{output.Protocol(&fd.Socket), remote, listener}
	row := ps.rows[key]
	if row == nil {
		if !ps.room.take(len(remote.name) + len(listener.name)) {
			return &ps.other
		}
		row = &event.Peer{Protocol: key.protocol, Address: remote.String(), Listener: listener.String()}
		if row.Protocol == "" {
			row.Protocol = "family " + strconv.Itoa(int(fd.Socket.Family))
		}
		ps.rows[key] = row
	}
	return row
}

func (ps *peers) add(c *call) {
	for _, fd := range [...]*event.FD{c.fd, c.source, c.sink} {
		if is(fd, event.Socket) {
			ps.identify(fd, c.PID)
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
	case !is(c.fd, event.Socket):
	case c.action == connects:
		ps.connect(c)
	case c.action == binds:
		if port := parseAddress(c.decoder.Address(c.Call)).inet.Port(); port != 0 && c.succeeded() {
			ps.serve(c.fd, port, false)
		}
	default:
		if conn, ok := ps.sockets.get(c.fd.Inode); ok {
			woken, _ := ps.woken.get(c.PID)
			conn.ask(c, woken)
		}
	}
}

func (ps *peers) serve(fd *event.FD, port uint16, certain bool) {
	if len(ps.services) < maxRows {
		ps.services[service{fd.Socket.Protocol, port}] = certain
	}
}

// listenerOf returns the local end of a socket that is known to be a server's. A
// client may bind too, but then it speaks first.
func (ps *peers) listenerOf(fd *event.FD, receiving bool) endpoint {
	local, _ := endsOf(fd)
	if local.name != "" && (receiving || fd.Socket.Type != unix.SOCK_DGRAM) {
		return local
	}
	port := service{fd.Socket.Protocol, fd.Socket.LocalPort}
	if certain, bound := ps.services[port]; certain || bound && receiving {
		ps.services[port] = true
		return local
	}
	delete(ps.services, port)
	return endpoint{}
}

// accept charges nobody with the time that it waited for a client.
func (ps *peers) accept(c *call) {
	if fd := c.result(); is(fd, event.Socket) {
		ps.sockets.put(fd.Inode, &connection{peer: ps.admit(fd), last: c.Exit})
	} else if c.Uring && c.succeeded() && is(c.fd, event.Socket) {
		listener, _ := endsOf(c.fd)
		row := ps.row(c.fd, endpoint{}, listener)
		row.Connected++
		row.Calls++
		if slot, _ := c.decoder.Operand(c.Call, "file_index"); slot == 0 {
			ps.admitted.put(descriptor{c.PID, int32(c.Ret)}, admission{row, listener, c.Exit})
		}
	}
}

// admit counts a socket that was accepted.
func (ps *peers) admit(fd *event.FD) *event.Peer {
	if port := fd.Socket.LocalPort; port != 0 {
		ps.serve(fd, port, true)
	}
	local, remote := endsOf(fd)
	row := ps.row(fd, remote, local)
	row.Connected++
	row.Calls++
	return row
}

// identify moves an admission to the row of its client, at the socket's first use.
func (ps *peers) identify(fd *event.FD, pid uint32) {
	key := descriptor{pid, fd.Number}
	a, ok := ps.admitted.get(key)
	if !ok {
		return
	}
	ps.admitted.remove(key)
	// The number may have gone to another socket unseen.
	local, _ := endsOf(fd)
	if _, known := ps.sockets.get(fd.Inode); known || local.inet.Port() != a.listener.inet.Port() || local.name != a.listener.name {
		return
	}
	a.row.Connected--
	a.row.Calls--
	ps.sockets.put(fd.Inode, &connection{peer: ps.admit(fd), last: a.time})
}

func (ps *peers) connect(c *call) {
	conn, ok := ps.sockets.get(c.fd.Inode)
	again := c.errno == int(unix.EISCONN) || c.errno == int(unix.EALREADY)
	if !ok || !conn.pending && !again {
		remote := parseAddress(c.decoder.Address(c.Call))
		if again || !remote.known() && c.succeeded() && c.fd.Socket.Type == unix.SOCK_DGRAM {
			// Nothing new began; or AF_UNSPEC took a datagram socket's peer away.
			ps.sockets.remove(c.fd.Inode)
			return
		}
		conn = begin(ps.row(c.fd, remote, endpoint{}), c.Entry)
		ps.sockets.put(c.fd.Inode, conn)
	}
	conn.connect(c)
}

func (ps *peers) poll(c *call) {
	if !c.succeeded() {
		return
	}
	if c.Ret > 0 {
		ps.woken.put(c.PID, c.Exit)
		return
	}
	for i := range c.In.FDs {
		if fd := &c.In.FDs[i]; fd.Kind == event.Socket {
			if conn, ok := ps.sockets.get(fd.Inode); ok {
				conn.unready = c.Exit
			}
		}
	}
}

func (ps *peers) move(fd *event.FD, c *call, in, out uint64) {
	if !is(fd, event.Socket) {
		return
	}
	conn, known := ps.sockets.get(fd.Inode)
	_, remote := endsOf(fd)
	var named endpoint
	if !known && !remote.known() || fd.Socket.Type != unix.SOCK_STREAM {
		named = parseAddress(c.decoder.Address(c.Call))
	}

	var row *event.Peer
	switch {
	case named.known() && (!known || named != remote && named.String() != conn.peer.Address):
		row = ps.row(fd, named, ps.listenerOf(fd, fd == c.source))
		charge(&row.Usage, c, c.failure())
	case known:
		row = conn.peer
		conn.move(c)
	case remote.known() || fd.Socket.PeerInode != 0:
		row = ps.row(fd, remote, ps.listenerOf(fd, fd == c.source))
		row.Earlier++
		conn = &connection{peer: row, last: c.Entry}
		ps.sockets.put(fd.Inode, conn)
		conn.move(c)
	case c.moved == 0 && c.failure() == 0:
		return // it waited for nobody in particular
	default:
		row = ps.row(fd, endpoint{}, ps.listenerOf(fd, fd == c.source))
		charge(&row.Usage, c, c.failure())
	}
	row.In += in
	row.Out += out
	row.Unmeasured += c.unmeasured
}

func (ps *peers) table(most int) *event.Peers {
	t := &event.Peers{Other: ps.other}
	for _, row := range ps.rows {
		if row.Calls > 0 { // not so if all its admissions were identified
			t.Rows = append(t.Rows, *row)
		}
	}
	slices.SortFunc(t.Rows, func(a, b event.Peer) int {
		return cmp.Or(cmp.Compare(event.SumErrnos(b.Failed), event.SumErrnos(a.Failed)), cmp.Compare(b.In+b.Out, a.In+a.Out),
			cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Listener, b.Listener))
	})
	var rest []event.Peer
	t.Rows, rest = cut(t.Rows, most)
	for _, p := range rest {
		o := &t.Other
		o.Connected, o.Unknown, o.Earlier, o.Span = o.Connected+p.Connected, o.Unknown+p.Unknown, o.Earlier+p.Earlier, o.Span+p.Span
		o.Unmeasured += p.Unmeasured
		for _, e := range p.Failed {
			o.Failed = addErrno(o.Failed, e.Errno, e.Count)
		}
		merge(&o.Usage, &p.Usage)
	}
	return t
}
