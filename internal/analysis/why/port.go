package why

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
)

// binding is an address that a socket could not have.
type binding struct {
	protocol string // "tcp" or "udp"
	address  netip.AddrPort
	socket   uint64 // its inode
}

// binding returns the zero value unless a bind or a listen found its port in use.
func (f *failure) binding() (b binding) {
	if f.errno != unix.EADDRINUSE || !f.is("bind", "listen") {
		return b
	}
	fd := f.decoder.Descriptor(f.call, "fd")
	if fd == nil || fd.Kind != event.Socket {
		return b
	}
	s := &fd.Socket
	switch b.socket = fd.Inode; s.Protocol {
	case unix.IPPROTO_TCP:
		b.protocol = "tcp"
	case unix.IPPROTO_UDP:
		b.protocol = "udp"
	default:
		return b
	}
	address, port := s.Local[:], s.LocalPort
	if given := f.decoder.Address(f.call); s.Family == unix.AF_INET && len(given) >= 8 {
		address, port = given[4:], binary.BigEndian.Uint16(given[2:])
	} else if s.Family == unix.AF_INET6 && len(given) >= 24 {
		address, port = given[8:], binary.BigEndian.Uint16(given[2:])
	}
	switch {
	case port == 0:
	case s.Family == unix.AF_INET:
		b.address = netip.AddrPortFrom(netip.AddrFrom4([4]byte(address)), port)
	case s.Family == unix.AF_INET6:
		b.address = netip.AddrPortFrom(netip.AddrFrom16([16]byte(address)).Unmap(), port)
	}
	return b
}

// States in the tables of /proc/net.
const (
	timeWait  = "06"
	listening = "0A"
)

// rival is a socket that has the port.
type rival struct {
	local        netip.AddrPort
	state, inode string
	rank         int
}

// rank says how surely a socket at local is in the way, or 0 if it is not. An IPv6
// wildcard takes the IPv4 addresses too, unless it has an option that we cannot see.
func (b *binding) rank(local netip.AddrPort, state string) (rank int) {
	ours, theirs := b.address.Addr(), local.Addr()
	switch {
	case local.Port() != b.address.Port():
		return 0
	case ours == theirs || ours.Is4() == theirs.Is4() && (ours.IsUnspecified() || theirs.IsUnspecified()):
		rank = 2
	case ours == netip.IPv6Unspecified() || theirs == netip.IPv6Unspecified():
		rank = 1
	default:
		return 0
	}
	// SO_REUSEADDR gets past all but a listener.
	if state == listening {
		rank += 2
	}
	return rank
}

func (b *binding) findRival(dir string, deadline time.Time) (best rival) {
	for _, table := range []string{b.protocol, b.protocol + "6"} {
		file, err := os.Open(dir + "/net/" + table)
		if err != nil {
			continue
		}
		for lines := bufio.NewScanner(file); lines.Scan() && time.Now().Before(deadline); {
			w := strings.Fields(lines.Text())
			if len(w) < 10 || w[9] == fmt.Sprint(b.socket) {
				continue
			}
			local := procfs.ParseEndpoint(w[1])
			if rank := b.rank(local, w[3]); rank > best.rank {
				best = rival{local, w[3], w[9], rank}
			}
		}
		file.Close()
	}
	return best
}

func (in *inquiry) portHolder() []event.Reason {
	// A machine with very many sockets is slow to search, but has not stalled.
	deadline := time.Now().Add(patience / 2)
	for dir := range in.witnesses("net", in.NetNamespace) {
		r := in.port.findRival(dir, deadline)
		if r.rank == 0 {
			return nil
		}
		holder, verb := "another socket", "is bound to"
		if r.state == timeWait {
			holder = "a connection in TIME_WAIT"
		} else if process := holderOf(r.inode, deadline); process != "" {
			holder = process
		}
		if r.state == listening {
			verb = "listens on"
		}
		return reason("address", "%s %s %s %s", holder, verb, strings.ToUpper(in.port.protocol), r.local)
	}
	return nil
}

// holderOf names the first process that has a socket open, or returns "".
func holderOf(inode string, deadline time.Time) string {
	wanted := "socket:[" + inode + "]"
	for _, pid := range procfs.Processes() {
		dir := fmt.Sprint("/proc/", pid)
		fds, _ := os.ReadDir(dir + "/fd")
		for _, fd := range fds {
			if link, _ := os.Readlink(dir + "/fd/" + fd.Name()); link == wanted {
				comm, _ := os.ReadFile(dir + "/comm")
				return fmt.Sprintf("%s/%d", strings.TrimSuffix(string(comm), "\n"), pid)
			} else if time.Now().After(deadline) {
				return ""
			}
		}
	}
	return ""
}
