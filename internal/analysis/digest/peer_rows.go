package digest

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"sysreel/internal/event"
)

// peerRows is the table of the net digest.
type peerRows struct {
	*table[event.Peer]
	other event.Peer
	key   []byte
}

func newPeerRows() *peerRows {
	rows := &peerRows{}
	rows.table = newTable(digestLimits, func(p *event.Peer) { mergePeer(&rows.other, p) },
		func(p *event.Peer) uint64 { return p.In + p.Out },
		func(p *event.Peer) uint64 { return p.Time },
		func(p *event.Peer) uint64 { return p.Calls },
		func(p *event.Peer) uint64 { return event.SumErrnos(p.Failed) + event.SumErrnos(p.Errors) })
	return rows
}

// peerRef leads to the row of a peer. A socket can outlive that row, which may be
// evicted or end with its period, so the row is made again when it is needed.
type peerRef struct {
	rows             *peerRows
	workload         *event.Workload
	protocol         string
	remote, listener endpoint
	entry            *entry[event.Peer]
}

// ref gives the clients of a listener one row for each address, whatever their ports.
func (rows *peerRows) ref(c *call, fd *event.FD, remote, listener endpoint) peerRef {
	if listener.known() {
		remote.inet = netip.AddrPortFrom(remote.inet.Addr(), 0)
	}
	protocol := fd.Socket.ProtocolName()
	if protocol == "" {
		protocol = "family " + strconv.Itoa(int(fd.Socket.Family))
	}
	return peerRef{rows: rows, workload: c.Workload, protocol: protocol, remote: remote, listener: listener}
}

// peer returns the row, which is valid until that of another peer is asked for.
func (r *peerRef) peer() *event.Peer {
	if r.entry != nil && !r.entry.removed {
		r.rows.touch(r.entry)
		return &r.entry.row
	}
	r.rows.key = appendLabel(r.listener.appendKey(r.remote.appendKey(append(r.rows.key[:0], r.protocol...))), r.workload)
	e, isNew := r.rows.get(r.rows.key)
	if r.entry = e; isNew {
		e.row = event.Peer{Workload: r.workload, Protocol: r.protocol, Address: r.remote.String(), Listener: r.listener.String()}
		e.row.Partial = e.partial
	}
	return &e.row
}

func mergePeer(into, p *event.Peer) {
	into.Connected += p.Connected
	into.Unknown += p.Unknown
	into.Earlier += p.Earlier
	into.Span += p.Span
	into.Unmeasured += p.Unmeasured
	into.Failed = addErrnos(into.Failed, p.Failed)
	merge(&into.Usage, &p.Usage)
}

// take returns the rows, and starts anew.
func (rows *peerRows) take(most int) *event.Peers {
	t := &event.Peers{Other: rows.other}
	for _, e := range rows.entries {
		t.Rows = append(t.Rows, e.row)
	}
	rows.other = event.Peer{}
	rows.reset()
	slices.SortFunc(t.Rows, func(a, b event.Peer) int {
		return cmp.Or(cmp.Compare(event.SumErrnos(b.Failed), event.SumErrnos(a.Failed)), cmp.Compare(b.In+b.Out, a.In+a.Out),
			cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Listener, b.Listener),
			cmp.Compare(a.Workload.Label(), b.Workload.Label()))
	})
	var rest []event.Peer
	t.Rows, rest = cut(t.Rows, most)
	for i := range rest {
		mergePeer(&t.Other, &rest[i])
	}
	return t
}
