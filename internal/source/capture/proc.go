package capture

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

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
