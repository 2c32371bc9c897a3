package stuck

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// direction says whether a thread waits to read or to write. Its value is the phrase that
// goes before the descriptor's name.
type direction string

const (
	reading    direction = "data from "
	writing    direction = "room in "
	accepting  direction = "a connection to "
	connecting direction = "an answer on "
	watching   direction = ""
)

const otherEnd = "whose other end is held by"

// channel finds who is at the other end of a descriptor. seen is the descriptor as it was
// captured with the call, or nil.
func (q *inspector) channel(t *Thread, d descriptor, seen *event.FD, dir direction) Wait {
	link := d.link()
	w := Wait{Kind: Descriptor, Object: link, what: string(dir) + link, reads: dir == reading}
	switch {
	case link == "":
		return unknown(fmt.Sprintf("descriptor %d is closed, or may not be read", d.fd))
	case strings.HasPrefix(link, "pipe:"):
		return q.pipe(w, d, dir, func() []descriptor { return q.files.named(link) })
	case strings.HasPrefix(link, "socket:"):
		return q.socket(t, w, seen, dir)
	case strings.HasPrefix(link, "/"):
		if st, ok := d.stat(); ok && st.Mode&unix.S_IFMT == unix.S_IFIFO {
			return q.pipe(w, d, dir, func() []descriptor { return q.files.sameFile(d) })
		}
	}
	if dir != watching {
		w.Unknown = "it is neither a pipe nor a socket"
	}
	return w
}

// An end is one end of a pipe, or a socket.
type end struct {
	pipe   fileID
	writes bool
	socket uint64
}

// pipe finds who holds the other end of a pipe. all returns the descriptors of both ends.
func (q *inspector) pipe(w Wait, own descriptor, dir direction, all func() []descriptor) Wait {
	other := end{pipe: own.file(), writes: dir == reading}
	if other.pipe == (fileID{}) {
		return unknown("its descriptor has been closed")
	}
	if dir == watching {
		other.writes, _ = own.access()
	}
	w.Kind, w.relation = Pipe, otherEnd
	return q.heldBy(w, cached(q.files.ends, other, func() []Party {
		return q.files.owners(slices.DeleteFunc(slices.Clone(all()), func(d descriptor) bool {
			reads, writes := d.access()
			return other.writes && !writes || !other.writes && !reads
		}))
	}))
}

func (o *openFiles) socketOwners(inode uint64) []Party {
	return cached(o.ends, end{socket: inode}, func() []Party { return o.owners(o.named(socketLink(inode))) })
}

func (q *inspector) socket(t *Thread, w Wait, seen *event.FD, dir direction) Wait {
	if seen == nil || seen.Socket.ProtocolName() == "TCP" {
		table := q.tcpTable(t)
		if s, ok := table.byLink[w.Object]; ok {
			return q.tcp(w, table, s, dir)
		}
	}
	var peer uint64
	switch {
	case seen == nil:
		var isUnix bool
		if peer, isUnix = unixPeer(t, w.Object); !isUnix {
			w.Unknown = "it is neither TCP nor a unix socket that sock_diag shows"
			return w
		}
	case seen.Socket.Family == unix.AF_UNIX:
		peer = seen.Socket.PeerInode
	default:
		w.what = string(dir) + strings.TrimSpace(seen.Socket.ProtocolName()+" "+w.Object)
		if _, to := seen.Socket.Endpoints(); to.IsValid() {
			w.Peer, w.what = to.String(), w.what+" to "+to.String()
		}
		w.Unknown = "only the peers of unix and TCP sockets are looked for"
		return w
	}

	w.Kind, w.what, w.relation = UnixSocket, string(dir)+"unix "+w.Object, otherEnd
	switch {
	case dir == accepting:
		w.Kind, w.relation = Connection, ""
		if seen != nil && len(seen.Name) > 0 {
			w.what += " at " + string(seen.Name)
		}
		return w
	case peer == 0:
		w.Unknown = "it is not connected, or its connection has not been accepted"
		return w
	}
	return q.heldBy(w, q.files.socketOwners(peer))
}

func socketLink(inode uint64) string { return fmt.Sprintf("socket:[%d]", inode) }
