package perfevent

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// setting returns kernel.perf_event_NAME, or otherwise if it cannot be read.
func setting(name string, otherwise int) int {
	text, _ := os.ReadFile("/proc/sys/kernel/perf_event_" + name)
	if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return n
	}
	return otherwise
}

// MaxFrequency is the most samples a second that the kernel allows.
func MaxFrequency() uint64 { return uint64(setting("max_sample_rate", 100000)) }

// privileged reports whether kernel.perf_event_paranoid does not restrict this process.
func privileged() bool {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return false
	}
	has := func(c int) bool { return sets[c/32].Effective&(1<<(c%32)) != 0 }
	// Debian's kernels have a level 3, which CAP_PERFMON does not always pass.
	return has(unix.CAP_SYS_ADMIN) || has(unix.CAP_PERFMON) && setting("paranoid", 2) <= 2
}

// ErrNoCounter says that the machine cannot sample a hardware event.
var ErrNoCounter = errors.New("this machine has no such counter, or cannot sample it; cpu-clock works everywhere")

// explain adds the cause and the cure to an error of perf_event_open.
func explain(err error, attr *unix.PerfEventAttr) error {
	errno, _ := errors.AsType[unix.Errno](err)
	denied := errno == unix.EACCES || errno == unix.EPERM
	hardware := attr.Type != unix.PERF_TYPE_SOFTWARE && attr.Type != unix.PERF_TYPE_TRACEPOINT
	var why string
	switch {
	case denied && !privileged():
		why = fmt.Sprintf("kernel.perf_event_paranoid is %d; run as root, or with CAP_PERFMON and that setting at 2 or less", setting("paranoid", 2))
	case denied && attr.Type == unix.PERF_TYPE_TRACEPOINT:
		why = "the kernel does not let this tracepoint be sampled in this way, even by root"
	case denied:
		why = "a seccomp filter, a security module, lockdown or a user namespace keeps perf_event_open from us"
	case errno == unix.EINTR && attr.Type == unix.PERF_TYPE_TRACEPOINT:
		return errors.New("ftrace has this uprobe enabled, and the kernel lets only one of ftrace and perf events use it at a time: " +
			"disable it there, or trace the same place with --probe")
	case errno == unix.EBUSY:
		why = "this PMU serves one event at a time, and another tracer or another of the targets has it"
	case errno == unix.ENOSYS:
		why = "the kernel was built without CONFIG_PERF_EVENTS, or a seccomp filter hides it"
	case errno == unix.EMFILE:
		why = "each event takes a descriptor for each CPU; select fewer events or raise ulimit -Hn"
	case errno == unix.EINVAL && attr.Bits&unix.PerfBitFreq != 0 && attr.Sample > MaxFrequency():
		why = fmt.Sprintf("kernel.perf_event_max_sample_rate is %d", MaxFrequency())
	case hardware && (errno == unix.ENOENT || errno == unix.ENODEV || errno == unix.EOPNOTSUPP || errno == unix.EINVAL):
		return ErrNoCounter
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, why)
}
