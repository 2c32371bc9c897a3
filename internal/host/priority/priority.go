// Package priority keeps the tracer from starving behind the threads that it
// traces. Without CAP_SYS_NICE all of it does nothing.
package priority

import (
	"os"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	highestNice = -20
	// minProcs leaves a goroutine that wakes up a free P, whatever the others do.
	minProcs = 4
)

// niceBefore is the process's nice value from before Raise, or nil if that has not worked.
var niceBefore atomic.Pointer[int]

// Raise gives the process the highest ordinary priority. That takes in all threads,
// since a goroutine can have to wait for any of them: for a lock, or while the garbage
// collector stops the world. A thread with nothing to do sleeps, and so takes no CPU.
func Raise() {
	if runtime.GOMAXPROCS(0) < minProcs {
		runtime.GOMAXPROCS(minProcs)
	}
	if nice := ownNice(); !Raised() && setAll(highestNice) {
		niceBefore.Store(&nice)
	}
}

// Raised reports whether Raise was called and allowed.
func Raised() bool { return niceBefore.Load() != nil }

// Lower gives the calling thread the priority from before Raise, for a process that
// it starts to inherit, and returns how to undo that. The goroutine must be locked
// to its thread.
func Lower() (undo func()) {
	nice := niceBefore.Load()
	if nice == nil {
		return func() {}
	}
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, *nice)
	return func() { _ = unix.Setpriority(unix.PRIO_PROCESS, 0, highestNice) }
}

func ownNice() int {
	// The raw syscall returns 20 less the value, so that it is never negative.
	n, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	return 20 - n
}

// setAll goes through the threads until it finds no new one, since a thread that
// starts meanwhile has the value that its creator had.
func setAll(nice int) (allowed bool) {
	if unix.Setpriority(unix.PRIO_PROCESS, 0, nice) != nil {
		return false
	}
	done := map[string]bool{}
	for before := -1; len(done) > before; {
		before = len(done)
		threads, _ := os.ReadDir("/proc/self/task")
		for _, t := range threads {
			if tid, err := strconv.Atoi(t.Name()); err == nil && !done[t.Name()] && ownThread(tid) {
				_ = unix.Setpriority(unix.PRIO_PROCESS, tid, nice) // it may have ended
			}
			done[t.Name()] = true
		}
	}
	return true
}

// ownThread guards against a /proc of another PID namespace, whose ids are not ours.
func ownThread(tid int) bool { return unix.Tgkill(os.Getpid(), tid, 0) == nil }

// Realtime puts the calling thread ahead of all ordinary ones, which then cannot
// preempt it, and returns how to undo that. The goroutine must be locked to its thread.
func Realtime() (undo func()) {
	before, err := unix.SchedGetAttr(0, 0)
	if err != nil || before.Policy == unix.SCHED_FIFO || before.Policy == unix.SCHED_RR ||
		unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) != nil {
		return func() {}
	}
	return func() { _ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: before.Policy, Nice: before.Nice}, 0) }
}

// ForMaps runs code that reads or writes BPF maps through syscalls.
//
// During such a syscall the kernel skips the programs of all classic tracepoints, kprobes and
// perf events on that CPU, and withholds those events from other tracers too. That is harmless
// for as long as no other task runs there, so the thread must not be preempted.
func ForMaps(use func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer Realtime()()
	return use()
}
