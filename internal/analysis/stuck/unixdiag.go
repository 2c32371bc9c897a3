package stuck

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// From linux/unix_diag.h.
const (
	unixRequestSize, unixAnswerSize = 24, 16
	showPeer, peerAttribute         = 4, 2
)

// unixPeer asks sock_diag for the inode at the other end of a socket, which is 0 if there
// is none. It is for the members of an epoll set, which are not arguments of the call, and
// it works only within our own network namespace.
func unixPeer(t *Thread, link string) (peer uint64, known bool) {
	var inode uint32
	own, _ := os.Readlink("/proc/self/ns/net")
	if _, err := fmt.Sscanf(link, "socket:[%d]", &inode); err != nil || networkOf(t) != own {
		return 0, false
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, false
	}
	defer func() { _ = unix.Close(fd) }()

	b := make([]byte, unix.NLMSG_HDRLEN+unixRequestSize, 512)
	le.PutUint32(b, uint32(len(b)))
	le.PutUint16(b[4:], unix.SOCK_DIAG_BY_FAMILY)
	le.PutUint16(b[6:], unix.NLM_F_REQUEST)
	request := b[unix.NLMSG_HDRLEN:]
	request[0] = unix.AF_UNIX
	le.PutUint32(request[8:], inode)
	le.PutUint32(request[12:], showPeer)
	le.PutUint64(request[16:], math.MaxUint64) // no cookie
	if _, err := unix.Write(fd, b); err != nil {
		return 0, false
	}
	n, _, err := unix.Recvfrom(fd, b[:cap(b)], unix.MSG_DONTWAIT)
	if err != nil || n < unix.NLMSG_HDRLEN+unixAnswerSize || le.Uint16(b[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, false
	}
	// The peer is the only attribute asked for, and precedes those that always come.
	if attribute := b[unix.NLMSG_HDRLEN+unixAnswerSize : n]; len(attribute) >= 8 && le.Uint16(attribute[2:]) == peerAttribute {
		peer = uint64(le.Uint32(attribute[4:]))
	}
	return peer, true
}
