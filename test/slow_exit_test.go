package test

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// manyTracepoints has more than 50 on each kernel. To release them stalls every other
// user of tracepoints, so these tests run alone and in the guest.
const manyTracepoints = "syscalls:sys_enter_[a-f]*"

func TestASlowExitIsExplained(t *testing.T) {
	const explanation = `the kernel takes a while to let go of \d+ events`
	t.Run("after a signal to the command", func(t *testing.T) {
		sysreel := begin(t, needGuest, needSolitude, needAMD64).json("-e", manyTracepoints, "family", "steps", "never").start()
		sysreel.says("ready")
		sysreel.signal(syscall.SIGTERM).exits(128 + 15).logs(explanation)
	})
	t.Run("after a signal while it loads", func(t *testing.T) {
		s := begin(t, needGuest, needSolitude, needAMD64)
		s.must(unix.Mkfifo(s.path("fifo"), 0o600))
		sysreel := s.text("-o", "fifo", "-e", manyTracepoints, "true").start()
		sysreel.until("the wait for a reader", func() bool {
			threads, _ := filepath.Glob("/proc/" + sysreel.id() + "/task/*/stack")
			return slices.ContainsFunc(threads, func(stack string) bool { return strings.Contains(read(stack), "fifo_open") })
		})
		sysreel.signal(syscall.SIGTERM).exits(128 + 15).logs(explanation)
	})
}
