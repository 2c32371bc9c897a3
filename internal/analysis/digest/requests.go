package digest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
)

// requestGroups groups requests by their peer and their pattern.
type requestGroups struct {
	rows         *table[requestRow]
	other        requestRow
	key, pattern []byte
}

type requestRow struct {
	event.RequestGroup
	times row
}

// bucketSize is what one bucket of a row's histogram counts as, in bytes of text.
const bucketSize = 32

func newRequestGroups() *requestGroups {
	g := &requestGroups{}
	g.rows = newTable(digestLimits, g.other.merge,
		func(r *requestRow) uint64 { return r.times.total },
		func(r *requestRow) uint64 { return r.times.calls },
		func(r *requestRow) uint64 { return r.times.errors })
	return g
}

func (g *requestGroups) add(s *event.Sample) {
	r := s.Request
	peer, local := r.Peer, ""
	if r.Server {
		// A client's port, or the inode of its socket, is new for each connection.
		switch local = r.Local; {
		case peer == local || strings.HasPrefix(peer, "socket:["):
			peer = ""
		case strings.Contains(peer, ":"):
			peer = peer[:strings.LastIndexByte(peer, ':')]
		}
	}
	g.pattern = protocol.AppendPattern(g.pattern[:0], r)
	g.key = appendText(appendText(appendText(appendFlag(g.key[:0], r.Server), r.Protocol), peer), local)
	g.key = append(appendText(g.key, s.Workload.Label()), g.pattern...)
	e, isNew := g.rows.get(g.key)
	row := &e.row
	if isNew {
		row.RequestGroup = event.RequestGroup{
			Workload: s.Workload, Server: r.Server, Protocol: r.Protocol, Peer: peer, Local: local,
			Operation: e.key[len(e.key)-len(g.pattern):], Partial: e.partial,
		}
	}
	row.Sent, row.Received = row.Sent+r.Sent, row.Received+r.Received
	if row.times.calls++; r.Failed() {
		row.times.errors++
	}
	if ns, known := r.Duration(); known {
		buckets := len(row.times.buckets)
		row.times.time(1, ns, ns, ns, 0)
		row.times.buckets.add(event.Bucket(ns), 1)
		g.rows.grow(e, bucketSize*(len(row.times.buckets)-buckets))
	}
}

func (r *requestRow) merge(from *requestRow) {
	r.Sent, r.Received = r.Sent+from.Sent, r.Received+from.Received
	to, t := &r.times, &from.times
	to.calls, to.errors = to.calls+t.calls, to.errors+t.errors
	if to.buckets.merge(t.buckets); t.timed > 0 {
		to.time(t.timed, t.total, t.shortest, t.longest, 0)
	}
}

func (r *requestRow) summed() event.RequestGroup {
	r.Row = r.times.summed(rowKey{})
	r.Spread, r.Bins = 0, nil
	return r.RequestGroup
}

// take returns the rows, and starts anew.
func (g *requestGroups) take(most int) *event.RequestGroups {
	kept, rest := cut(slices.SortedFunc(maps.Values(g.rows.entries), func(a, b *entry[requestRow]) int {
		return cmp.Or(cmp.Compare(b.row.times.total, a.row.times.total), cmp.Compare(a.key, b.key))
	}), most)
	t := &event.RequestGroups{}
	for _, e := range kept {
		t.Rows = append(t.Rows, e.row.summed())
	}
	for _, e := range rest {
		g.other.merge(&e.row)
	}
	t.Other, g.other = g.other.summed(), requestRow{}
	g.rows.reset()
	return t
}
