// Package procfs reads what /proc says about processes. A process can end at any
// moment, so a file that cannot be read is treated as empty.
package procfs

import (
	"fmt"
	"os"
	"strconv"
)

// Self stands for this process wherever a pid is taken. Unlike our pid, it is
// right even if /proc belongs to another pid namespace.
const Self = -1

func dir(pid int) string {
	if pid == Self {
		return "/proc/self"
	}
	return "/proc/" + strconv.Itoa(pid)
}

// Processes lists the pids of all processes.
func Processes() []int { return idsIn("/proc") }

// Threads lists the thread ids of a process, with the main thread first.
func Threads(pid int) []int { return idsIn(dir(pid) + "/task") }

func idsIn(path string) (ids []int) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// LiveThread returns a thread through which /proc shows the memory, root and
// executable of a process, as in /proc/TID/exe. That is the main thread, unless it
// has exited and left others running. If there is no such thread, it returns pid.
func LiveThread(pid int) int {
	hasMemory := func(tid int) bool {
		size, _ := os.ReadFile(fmt.Sprintf("%s/task/%d/statm", dir(pid), tid))
		return len(size) > 0 && size[0] != '0'
	}
	if pid == Self || hasMemory(pid) {
		return pid
	}
	for _, tid := range Threads(pid) {
		if hasMemory(tid) {
			return tid
		}
	}
	return pid
}
