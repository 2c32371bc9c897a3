package output

import (
	"net/netip"

	"sysreel/internal/event"
)

// WorkingDirectory is AT_FDCWD.
const WorkingDirectory = -100

// Linux's numbers, which are the same on every ABI.
const (
	familyUnix    = 1
	familyInet    = 2
	familyInet6   = 10
	familyNetlink = 16
	familyPacket  = 17
	familyVsock   = 40

	socketRaw = 3

	protocolICMP   = 1
	protocolTCP    = 6
	protocolUDP    = 17
	protocolICMPv6 = 58
	protocolSCTP   = 132
	protocolMPTCP  = 262
)

// AppendReferent appends what a descriptor referred to, between angle brackets,
// as /proc/PID/fd names it. e must escape those brackets.
func AppendReferent(b []byte, fd *event.FD, e *Escaper) []byte {
	b = append(b, '<')
	switch fd.Kind {
	case event.File:
		if fd.Cut {
			b = append(b, "..."...)
		}
		b = e.Append(b, fd.Name)
	case event.Pipe:
		b = appendInode(append(b, "pipe"...), fd)
	case event.Socket:
		b = appendInode(append(b, "socket"...), fd)
	case event.Anonymous:
		b = e.Append(append(b, "anon_inode:"...), fd.Name)
	case event.Namespace:
		b = appendInode(e.Append(b, fd.Name), fd)
	}
	b = append(b, '>')
	if fd.Deleted {
		b = append(b, "(deleted)"...)
	}
	return b
}

func appendInode(b []byte, fd *event.FD) []byte {
	return append(AppendUint(append(b, ":["...), fd.Inode), ']')
}

// Protocol names a socket's protocol, or returns "".
func Protocol(s *event.SocketInfo) string {
	switch s.Family {
	case familyUnix:
		return "UNIX"
	case familyNetlink:
		return "NETLINK"
	case familyPacket:
		return "PACKET"
	case familyVsock:
		return "VSOCK"
	case familyInet, familyInet6:
		return inetProtocol(s)
	}
	return ""
}

func inetProtocol(s *event.SocketInfo) string {
	if s.Type == socketRaw {
		return "RAW"
	}
	switch s.Protocol {
	case protocolTCP:
		return "TCP"
	case protocolUDP:
		return "UDP"
	case protocolICMP, protocolICMPv6:
		return "ICMP"
	case protocolSCTP:
		return "SCTP"
	case protocolMPTCP:
		return "MPTCP"
	}
	return ""
}

// Endpoints returns the two ends of an internet socket. An end that is not set,
// and either end of another kind of socket, is not valid.
func Endpoints(s *event.SocketInfo) (local, peer netip.AddrPort) {
	return endpoint(s.Family, &s.Local, s.LocalPort), endpoint(s.Family, &s.Peer, s.PeerPort)
}

func endpoint(family uint16, raw *[16]byte, port uint16) netip.AddrPort {
	var addr netip.Addr
	switch family {
	case familyInet:
		addr = netip.AddrFrom4([4]byte(raw[:4]))
	case familyInet6:
		addr = netip.AddrFrom16(*raw)
	}
	if port == 0 && addr.IsUnspecified() {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, port)
}
