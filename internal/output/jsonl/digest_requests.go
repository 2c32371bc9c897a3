package jsonl

import (
	"fmt"

	"sysreel/internal/event"
)

func (s *sink) requestGroups(t *event.RequestGroups) {
	for i := range t.Rows {
		g := &t.Rows[i]
		b := appendWord(s.row(`{"type":"requests","role":`), (&event.Request{Server: g.Server}).Role())
		b = appendString(append(appendWorkload(b, g.Workload, false), `,"protocol":`...), g.Protocol)
		b = appendUnlessEmpty(appendOrNull(b, `,"peer":`, g.Peer), `,"local":`, g.Local)
		b = appendFlag(appendString(append(b, `,"operation":`...), g.Operation), `,"partial":true`, g.Partial)
		s.endRow(appendRequestGroup(b, g))
	}
	if t.Other.Calls > 0 {
		s.endRow(appendRequestGroup(s.row(`{"type":"folded","of":"requests"`), &t.Other))
	}
}

func appendRequestGroup(b []byte, g *event.RequestGroup) []byte {
	b = fmt.Appendf(b, `,"count":%d,"errors":%d,"sent_bytes":%d,"received_bytes":%d,"timed":%d`, g.Calls, g.Errors, g.Sent, g.Received, g.Timed)
	if g.Timed == 0 {
		return b
	}
	return fmt.Appendf(b, `,"total_ns":%d,"min_ns":%d,"max_ns":%d,"p50_ns":%d,"p99_ns":%d`, g.Total, g.Min, g.Max, g.P50.Estimate(), g.P99.Estimate())
}
