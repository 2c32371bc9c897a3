package capture

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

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

// pidNamespace identifies ours, with the device number as the kernel holds it.
func pidNamespace() (dev, inode uint64, err error) {
	var st unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &st); err != nil {
		return 0, 0, fmt.Errorf("stat /proc/self/ns/pid: %w; mount /proc", err)
	}
	return uint64(unix.Major(st.Dev))<<20 | uint64(unix.Minor(st.Dev)), st.Ino, nil
}

// threadsOnMachine counts the threads of all namespaces, or returns 0.
func threadsOnMachine() int {
	text, _ := os.ReadFile("/proc/loadavg")
	_, rest, _ := strings.Cut(string(text), "/")
	var n int
	_, _ = fmt.Sscan(rest, &n)
	return n
}
