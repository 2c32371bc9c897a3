package digest

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// polled charges a wait in a poll, a select or an epoll to the peer that ended it. A socket
// whose peer is not known yet keeps the time for the next call that moves data through it.
func (ps *peers) polled(s *event.Span) {
	w := &s.Wait
	if s.Waits == 0 || !w.Polls || !is(w.FD, event.Socket) || w.Ending == event.TimedOut || w.Ending == event.NotWoken {
		return
	}
	id := socket{w.FD.Inode, s.Machine()}
	if conn, known := ps.sockets.get(id); known && (w.FD.Socket.Type == unix.SOCK_STREAM || w.FD.Socket.PeerPort != 0) {
		conn.peer().Time += s.Blocked
		return
	}
	waited, _ := ps.waited.get(id)
	ps.waited.put(id, waited+s.Blocked)
}
