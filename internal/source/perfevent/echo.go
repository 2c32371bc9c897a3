package perfevent

import (
	"bytes"
	"strings"
)

// echoes reports whether a tracepoint is about a second task. Some kernels give
// such a hit to that task's events too, so it comes twice if both are followed.
func echoes(event string) bool {
	return strings.HasPrefix(event, "sched:sched_wak") || strings.HasPrefix(event, "sched:sched_stat_")
}

// echoWithin bounds the nanoseconds between the two samples of one
// hit. For two hits to look alike, a thread must in that time be switched out,
// trade its events with a sibling's, and be switched in again.
const echoWithin = 5000

// echo holds a CPU's last sample of such a tracepoint.
type echo struct {
	raw          []byte
	stream, time uint64
}

// repeats reports whether a sample is the last one again, from another task's event.
func (e *echo) repeats(raw []byte, stream, time uint64) bool {
	if stream != e.stream && time-e.time < echoWithin && bytes.Equal(raw, e.raw) {
		e.raw = e.raw[:0]
		return true
	}
	e.raw, e.stream, e.time = append(e.raw[:0], raw...), stream, time
	return false
}
