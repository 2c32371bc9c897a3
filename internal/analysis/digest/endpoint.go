package digest

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// endpoint is an internet address, or the name of a unix socket, or neither.
type endpoint struct {
	inet netip.AddrPort
	name string
}

func (e endpoint) known() bool { return e != endpoint{} }

func (e endpoint) String() string {
	switch {
	case !e.inet.IsValid():
		return e.name
	case e.inet.Port() == 0:
		return e.inet.Addr().String()
	}
	return e.inet.String()
}

// appendKey appends bytes that no other endpoint has.
func (e endpoint) appendKey(b []byte) []byte {
	return appendText(append(e.inet.AppendTo(append(b, 0)), 0), e.name)
}

func inet(a netip.AddrPort) endpoint {
	return endpoint{inet: netip.AddrPortFrom(a.Addr().Unmap(), a.Port())}
}

// parseAddress reads a struct sockaddr.
func parseAddress(b []byte) endpoint {
	if len(b) < 3 {
		return endpoint{}
	}
	switch family := binary.LittleEndian.Uint16(b); {
	case family == unix.AF_UNIX:
		return endpoint{name: decode.UnixName(b[2:])}
	case family == unix.AF_INET && len(b) >= 8:
		return inet(netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:])), binary.BigEndian.Uint16(b[2:])))
	case family == unix.AF_INET6 && len(b) >= 24:
		return inet(netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])), binary.BigEndian.Uint16(b[2:])))
	}
	return endpoint{}
}

// endsOf returns what the kernel knew of a socket's two ends.
func endsOf(fd *event.FD) (local, remote endpoint) {
	if fd.Socket.Family == unix.AF_UNIX {
		return endpoint{name: decode.UnixName(fd.Name)}, endpoint{}
	}
	l, r := fd.Socket.Endpoints()
	return inet(l), inet(r)
}
