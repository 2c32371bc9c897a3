package procfs

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/monotonic"
)

// StartedAfter reports whether the process that has a pid is known to have started
// after a time of the monotonic clock, so that another one had the pid then.
func StartedAfter(pid int, time uint64) bool {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return false // /proc is that of another pid namespace.
	}
	// The start time is in hundredths of a second of the boot clock.
	const tick = 10_000_000
	ticks, ok := statField(dir(pid), startField)
	now, boot := monotonic.Now(), unix.Timespec{}
	if !ok || unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) != nil {
		return false
	}
	// Both the rounding and a suspension since the start can only make it seem earlier.
	return ticks*tick-(boot.Nano()-int64(now)) > int64(time)
}
