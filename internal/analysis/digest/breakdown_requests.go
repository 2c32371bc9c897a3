package digest

import (
	"cmp"
	"math/bits"
	"slices"

	"sysreel/internal/event"
)

// These bound the single requests that a breakdown keeps. docs/page.md states them.
const slowRequests, failedRequests = 200, 50

// requestBreakdown is the part of a breakdown that is about requests.
type requestBreakdown struct {
	watch[event.RequestGroup]
	slow   []event.Sample // the longest first
	failed []event.Sample // the first
}

func (t *requestBreakdown) follow(groups *requestGroups) {
	t.measure = func(g *event.RequestGroup) (event.Sums, *uint32) { return event.Sums{}, &g.ID }
	groups.rows.touched = func(r *requestRow) { t.touch(&r.RequestGroup) }
}

func lengthOf(s *event.Sample) uint64 {
	ns, _ := s.Request.Duration()
	return ns
}

// add takes a request that has just touched its group.
func (t *requestBreakdown) add(s *event.Sample, b *breakdown) {
	r := s.Request
	sums, bin := event.Sums{Count: 1, In: r.Received, Out: r.Sent}, 0
	if r.Failed() {
		sums.Failed = 1
	}
	if ns, known := r.Duration(); known {
		bin, sums.Time, sums.Max = bits.Len64(ns)+1, ns, ns
	}
	for _, touched := range t.touched {
		b.count(&t.cells, t.id(&touched.row.ID), bin, sums)
	}
	t.touched = t.touched[:0]

	kept := func() event.Sample {
		request := *r
		request.Details = nil
		return event.Sample{Task: s.Task, Request: &request}
	}
	if r.Failed() && len(t.failed) < failedRequests {
		t.failed = append(t.failed, kept())
	} else if n := len(t.slow); n < slowRequests || lengthOf(s) > lengthOf(&t.slow[n-1]) {
		t.slow = t.slow[:min(n, slowRequests-1)]
		at, _ := slices.BinarySearchFunc(t.slow, lengthOf(s), func(e event.Sample, ns uint64) int { return cmp.Compare(ns, lengthOf(&e)) })
		t.slow = slices.Insert(t.slow, at, kept())
	}
}

func (t *requestBreakdown) finish(d *event.Digest, to *event.Breakdown) {
	to.Requests, to.Slow = t.take(d.Overview.Width, d.Requests.Rows), slices.Concat(t.slow, t.failed)
	slices.SortStableFunc(to.Slow, func(a, b event.Sample) int { return cmp.Compare(lengthOf(&b), lengthOf(&a)) })
}
