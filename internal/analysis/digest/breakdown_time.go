package digest

import "sysreel/internal/event"

// span shares a span out among its causes and the slices that it covers. Its Count is its
// Time, so that a merged cell tells how much is in doubt.
func (b *breakdown) span(s *event.Span) {
	start, at := b.digests.start, s.Start
	end := max(s.End(), start) - start
	b.digests.overview.slice(end)
	b.begin(&s.Task, end)
	b.peers.settle(b)

	width := b.digests.overview.width
	charge := func(cause string, ns uint64) {
		for ns > 0 {
			// What came before the first event counts for the first slice. The minimum guards against a damaged file.
			from := min(max(at, start)-start, end)
			b.now.first, b.now.last, b.now.start = from, from, from-from%width
			part := ns
			if next := b.now.start + width; next < end {
				part = min(ns, start+next-at)
			}
			b.count(&b.causes, b.causeNames.id(cause), 0, event.Sums{Count: part, Time: part})
			at, ns = at+part, ns-part
		}
	}
	charge(event.CauseUnexplained.String(), s.Unexplained)
	if s.Blocked > 0 {
		charge(s.Wait.Name(), s.Blocked)
	}
	charge(event.CauseThrottled.String(), s.Throttled)
	charge("waiting for a CPU", s.Runnable)
	charge("running", s.Running)
}
