package digest

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// connection is a socket with a peer. While it is pending, its peer counts it as
// unknown, so nothing is left to do if the trace never learns more.
type connection struct {
	peer    *event.Peer
	pending bool
	last    uint64 // the end of its latest call
	// unready is when it was last known to be still connecting.
	unready uint64
}

func begin(peer *event.Peer, now uint64) *connection {
	peer.Unknown++
	return &connection{peer: peer, pending: true, last: now, unready: now}
}

// settle records the outcome of a pending connection.
func (conn *connection) settle(errno int) {
	if !conn.pending {
		return
	}
	conn.pending = false
	if conn.peer.Unknown--; errno == 0 {
		conn.peer.Connected++
	} else {
		conn.peer.Failed = addErrno(conn.peer.Failed, errno, 1)
	}
}

// report takes an error of the socket: its outcome if that was open, else a later mishap.
func (conn *connection) report(errno int) {
	if conn.pending {
		switch unix.Errno(errno) {
		case unix.ECONNREFUSED, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.EHOSTDOWN, unix.ENONET:
			conn.settle(errno)
			return
		case unix.ECONNRESET: // before the handshake's end, a reset is ECONNREFUSED
			conn.settle(0)
		}
	}
	conn.peer.Errors = addErrno(conn.peer.Errors, errno, 1)
}

func (conn *connection) count(c *call) {
	charge(&conn.peer.Usage, c, 0)
	if c.Exit > conn.last {
		conn.peer.Span += c.Exit - conn.last
		conn.last = c.Exit
	}
}

func (conn *connection) connect(c *call) {
	conn.count(c)
	switch errno := unix.Errno(c.errno); {
	case c.Outcome != event.Returned, errno == unix.EINPROGRESS, errno == unix.EALREADY, c.interrupted():
		conn.unready = c.Exit
	case errno == unix.EISCONN:
		conn.settle(0)
	default:
		conn.settle(c.errno)
	}
}

func (conn *connection) move(c *call) {
	conn.count(c)
	if errno := c.failure(); errno != 0 {
		conn.report(errno)
	} else if c.succeeded() && c.Ret > 0 {
		conn.settle(0)
	}
}

// ask takes any other call. SO_ERROR is 0 while a socket is still connecting too,
// so that counts only if a wait has found something ready since.
func (conn *connection) ask(c *call, woken uint64) {
	conn.count(c)
	switch c.action {
	case getsPeer:
		if c.succeeded() {
			conn.settle(0)
		}
	case getsOption:
		switch errno, ok := c.decoder.SocketError(c.Call); {
		case !ok:
		case errno != 0 && conn.pending && errno != int(unix.ECONNRESET) && errno != int(unix.EPIPE):
			conn.settle(errno)
		case errno != 0:
			conn.settle(0)
			conn.report(errno)
		case woken > conn.unready:
			conn.settle(0)
		}
	}
}
