// Package monotonic reads the clock of BPF programs and perf events: the
// kernel's own, which a time namespace does not shift.
package monotonic

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Now returns the time in nanoseconds.
func Now() uint64 {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // fails only for a bad clock
	return uint64(ts.Nano() - timeNamespaceOffset())
}

// UnixZero returns the Unix time at which the clock was zero. Of a few
// readings, the quickest is the one least disturbed.
func UnixZero() (zero int64) {
	best := ^uint64(0)
	for range 5 {
		before, wall, after := Now(), time.Now().UnixNano(), Now()
		if after-before < best {
			best, zero = after-before, wall-int64(before+(after-before)/2)
		}
	}
	return zero
}

// timeNamespaceOffset is how far our monotonic clock is ahead of the kernel's,
// in nanoseconds.
var timeNamespaceOffset = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	for line := range strings.Lines(string(text)) {
		var sec, nsec int64
		if n, _ := fmt.Sscanf(line, "monotonic %d %d", &sec, &nsec); n == 2 {
			return sec*1e9 + nsec
		}
	}
	return 0
})
