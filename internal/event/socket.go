package event

import "net/netip"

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

// ProtocolName names a socket's protocol, or returns "".
func (s *SocketInfo) ProtocolName() string {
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

func inetProtocol(s *SocketInfo) string {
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
func (s *SocketInfo) Endpoints() (local, peer netip.AddrPort) {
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
