package stuck

import (
	"bufio"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"sysreel/internal/host/procfs"
)

// The states of /proc/net/tcp that matter here.
const (
	established = "01"
	synSent     = "02"
	listening   = "0A"
)

type tcpSocket struct {
	local, peer netip.AddrPort
	state       string
	// inode is 0 if no descriptor refers to the socket.
	inode uint64
}

// tcpTable has the TCP sockets of a network namespace.
type tcpTable struct {
	byLink    map[string]tcpSocket
	byEnds    map[[2]netip.AddrPort]tcpSocket
	listeners []tcpSocket
}

func networkOf(t *Thread) string {
	name, _ := os.Readlink(procPath("%d/task/%d/ns/net", t.PID, t.TID))
	return name
}

func (q *inspector) tcpTable(t *Thread) tcpTable {
	network := networkOf(t)
	table, ok := q.tables[network]
	if ok {
		return table
	}
	table = tcpTable{byLink: map[string]tcpSocket{}, byEnds: map[[2]netip.AddrPort]tcpSocket{}}
	for _, name := range []string{"tcp", "tcp6"} {
		f, err := os.Open(procPath("%d/task/%d/net/%s", t.PID, t.TID, name))
		if err != nil {
			continue
		}
		for lines := bufio.NewScanner(f); q.files.inTime() && lines.Scan(); {
			if s, ok := parseTCP(lines.Text()); ok {
				table.byLink[socketLink(s.inode)], table.byEnds[[2]netip.AddrPort{s.local, s.peer}] = s, s
				if s.state == listening {
					table.listeners = append(table.listeners, s)
				}
			}
		}
		f.Close()
	}
	q.tables[network] = table
	return table
}

func parseTCP(line string) (s tcpSocket, ok bool) {
	w := strings.Fields(line)
	if len(w) < 10 {
		return s, false
	}
	s = tcpSocket{local: procfs.ParseEndpoint(w[1]), peer: procfs.ParseEndpoint(w[2]), state: w[3]}
	var err error
	s.inode, err = strconv.ParseUint(w[9], 10, 64)
	return s, err == nil && s.local.IsValid() && s.peer.IsValid()
}

func (q *inspector) tcp(w Wait, table tcpTable, s tcpSocket, dir direction) Wait {
	if s.state == listening {
		w.Kind, w.what = Connection, fmt.Sprint(string(accepting), "TCP ", s.local)
		return w
	}
	w.Kind, w.Peer, w.relation = TCP, s.peer.String(), otherEnd
	w.what = fmt.Sprint(string(dir), "TCP ", s.local, "->", s.peer)
	other, isLocal := table.byEnds[[2]netip.AddrPort{s.peer, s.local}]
	switch {
	case s.state == synSent:
		w.Unknown = "the peer has not answered the request to connect"
		return w
	case !isLocal:
		w.Unknown = "the peer is on another machine or in another network namespace"
		if q.files.late {
			w.Unknown = q.files.incomplete()
		}
		return w
	case other.inode != 0:
		return q.heldBy(w, q.files.socketOwners(other.inode))
	}
	var acceptors []descriptor
	for _, l := range table.listeners {
		if l.local == s.peer || l.local.Port() == s.peer.Port() && l.local.Addr().IsUnspecified() {
			acceptors = append(acceptors, q.files.named(socketLink(l.inode))...)
		}
	}
	w.relation = "which has yet to be accepted by"
	if other.state != established {
		acceptors, w.relation = nil, otherEnd
	}
	return q.heldBy(w, q.files.owners(acceptors))
}
