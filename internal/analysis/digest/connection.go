package digest

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// connection is a socket with a peer. It is counted once, when its outcome becomes
// known or when the trace can learn no more about it.
type connection struct {
	peerRef
	pending bool
	last    uint64 // the end of its latest call
	// unready is when it was last known to be still connecting.
	unready uint64
	// unproven is how many more calls may succeed before the handshake has, as they
	// do with TCP Fast Open. presumed says that one has, so that the connection
	// counts as made unless an error follows.
	unproven int
	presumed bool
}

// settle records the outcome of a pending connection.
func (conn *connection) settle(errno int) {
	if !conn.pending {
		return
	}
	conn.pending = false
	if peer := conn.peer(); errno == 0 {
		peer.Connected++
	} else {
		peer.Failed = addErrno(peer.Failed, errno, 1)
	}
}

// succeed takes a connect or a send that succeeded.
func (conn *connection) succeed() {
	if conn.unproven == 0 {
		conn.settle(0)
		return
	}
	conn.unproven--
	conn.presumed = true
}

// abandon is for a connection about which nothing more will be learnt.
func (conn *connection) abandon() {
	if conn.presumed {
		conn.settle(0)
	} else if conn.pending {
		conn.pending = false
		conn.peer().Unknown++
	}
}

// report takes an error of the socket. That is the outcome of a pending
// connection, and otherwise a later failure.
func (conn *connection) report(errno int) {
	if conn.pending {
		switch unix.Errno(errno) {
		case unix.ECONNREFUSED, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.EHOSTDOWN, unix.ENONET:
			conn.settle(errno)
			return
		case unix.ECONNRESET: // A reset before the end of the handshake is ECONNREFUSED.
			conn.settle(0)
		}
	}
	peer := conn.peer()
	peer.Errors = addErrno(peer.Errors, errno, 1)
}

func (conn *connection) count(c *call) {
	peer := conn.peer()
	charge(&peer.Usage, c, 0)
	if c.Exit > conn.last {
		peer.Span += c.Exit - conn.last
		conn.last = c.Exit
	}
}

// connect takes a connect, or a send that connects.
func (conn *connection) connect(c *call) {
	conn.count(c)
	switch errno := unix.Errno(c.errno); {
	case c.Outcome != event.Returned, errno == unix.EINPROGRESS, errno == unix.EALREADY, c.interrupted():
		conn.unready = c.Exit
	case errno == 0:
		conn.succeed()
	case errno == unix.EISCONN:
		conn.settle(0)
	default:
		conn.settle(c.errno)
	}
}

func (conn *connection) move(c *call, receiving bool) {
	conn.count(c)
	switch errno := c.failure(); {
	case errno != 0:
		conn.report(errno)
	case !c.succeeded() || c.Ret == 0:
	case receiving:
		conn.settle(0)
	default:
		conn.succeed()
	}
}

// ask takes any other call. SO_ERROR is also 0 while a socket is still connecting,
// so 0 proves a connection only if a wait has found something ready since.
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
		case woken > conn.unready && conn.unproven == 0:
			conn.settle(0)
		}
	}
}
