package stuck

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// procFile returns the text of a file in /proc, or nothing if it cannot be read, since a
// process can exit at any moment. It makes less than half the syscalls of os.ReadFile,
// which matters with thousands of threads.
func procFile(format string, args ...any) string {
	fd, err := unix.Open(procPath(format, args...), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	var text strings.Builder
	var page [4096]byte
	for {
		n, err := unix.Read(fd, page[:])
		if n > 0 {
			text.Write(page[:n])
		} else if !errors.Is(err, unix.EINTR) {
			return text.String()
		}
	}
}

func procPath(format string, args ...any) string { return "/proc/" + fmt.Sprintf(format, args...) }

// checkProc makes sure that /proc and the kernel side use the ids of the same PID
// namespace.
func checkProc() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not that of this PID namespace: mount one that is")
	}
	return nil
}

// numbersIn lists a directory of processes, threads or descriptors, in order.
func numbersIn(dir string) (ids []int, err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

func threadsOf(pid int) []int {
	tids, _ := numbersIn(procPath("%d/task", pid))
	return tids
}

// field returns the value of a "key: value" line, which is not the first.
func field(text, key string) string {
	_, rest, _ := strings.Cut(text, "\n"+key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// status is part of /proc/PID/task/TID/status. Its state is 0 if the thread is gone.
type status struct {
	state byte
	// inner is the thread's id in its own PID namespace, which is at that depth; ours is at 1.
	inner, depth int
	// switches rises whenever the thread leaves a CPU.
	switches int
}

func statusOf(pid, tid int) (s status) {
	text := procFile("%d/task/%d/status", pid, tid)
	if state := field(text, "State"); state != "" {
		s.state = state[0]
	}
	s.inner = tid
	if ids := strings.Fields(field(text, "NSpid")); len(ids) > 0 {
		s.inner, s.depth = number(ids[len(ids)-1]), len(ids)
	}
	s.switches = number(field(text, "voluntary_ctxt_switches")) + number(field(text, "nonvoluntary_ctxt_switches"))
	return s
}

func (s status) asleep() bool { return s.state == 'S' || s.state == 'D' || s.state == 'I' }
func (s status) ended() bool  { return s.state == 'Z' || s.state == 'X' || s.state == 0 }

var stateNames = map[byte]string{
	'R': "running", 'S': "sleeping", 'I': "sleeping", 'D': "uninterruptible", 'P': "parked",
	'T': "stopped", 't': "traced", 'Z': "zombie", 'X': "zombie",
}

func commOf(pid, tid int) string {
	return strings.TrimSuffix(procFile("%d/task/%d/comm", pid, tid), "\n")
}

func process(pid int) Party { return Party{PID: pid, Comm: commOf(pid, pid)} }

func channelOf(pid, tid int) string {
	if name := procFile("%d/task/%d/wchan", pid, tid); name != "0" {
		return name
	}
	return ""
}

// family finds the children of processes.
type family struct {
	// byParent is for a kernel without CONFIG_PROC_CHILDREN, and else nil.
	byParent map[int][]int
}

func newFamily() family {
	if _, err := os.Stat("/proc/thread-self/children"); err == nil {
		return family{}
	}
	f := family{byParent: map[int][]int{}}
	pids, _ := numbersIn("/proc")
	for _, pid := range pids {
		parent := number(field(procFile("%d/status", pid), "PPid"))
		f.byParent[parent] = append(f.byParent[parent], pid)
	}
	return f
}

func (f family) children(pid int) (children []int) {
	if f.byParent != nil {
		return f.byParent[pid]
	}
	for _, tid := range threadsOf(pid) {
		for id := range strings.FieldsSeq(procFile("%d/task/%d/children", pid, tid)) {
			children = append(children, number(id))
		}
	}
	slices.Sort(children)
	return slices.Compact(children)
}

// trees returns those processes, each followed by its descendants.
func (f family) trees(roots []int) (pids []int) {
	seen := map[int]bool{}
	var walk func(pids []int)
	walk = func(siblings []int) {
		for _, pid := range siblings {
			if !seen[pid] {
				seen[pid], pids = true, append(pids, pid)
				walk(f.children(pid))
			}
		}
	}
	walk(roots)
	return pids
}

var errUnreadable = errors.New("the memory could not be read")

// readMemory fills b from a thread's memory, which that thread does not notice,
// up to the first page that is not mapped. It returns how far that is.
func readMemory(tid int, addr uint64, b []byte) int {
	local := unix.Iovec{Base: &b[0]}
	local.SetLen(len(b))
	n, err := unix.ProcessVMReadv(tid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(b)}}, 0)
	if err != nil {
		return 0
	}
	return n
}

// From linux/kcmp.h.
const kcmpFile, kcmpVM, kcmpFiles = 0, 1, 2

// share reports whether two threads are known to have the same memory, the same
// table of descriptors, or the same open file behind a descriptor of each.
func share(what uintptr, tid, otherTID, fd, otherFD int) bool {
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(tid), uintptr(otherTID), what, uintptr(fd), uintptr(otherFD), 0)
	return errno == 0 && order == 0
}

// differ reports whether two threads are known not to share that.
func differ(what uintptr, tid, otherTID int) bool {
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(tid), uintptr(otherTID), what, 0, 0, 0)
	return errno == 0 && order != 0
}
