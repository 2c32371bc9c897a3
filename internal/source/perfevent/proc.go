package perfevent

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
)

// A process can go at any moment, so what cannot be read is taken as empty.
func procFile(format string, args ...any) string {
	text, _ := os.ReadFile("/proc/" + fmt.Sprintf(format, args...))
	return string(text)
}

func numbers(words []string) (ids []int) {
	for _, word := range words {
		if id, err := strconv.Atoi(word); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func childrenOf(pid, tid int) []int {
	return numbers(strings.Fields(procFile("%d/task/%d/children", pid, tid)))
}

// withDescendants adds the children of those processes, theirs, and so on.
func withDescendants(ids []int) []int {
	all := append([]int(nil), ids...)
	for i := 0; i < len(all); i++ {
		for _, tid := range procfs.Threads(all[i]) {
			all = append(all, childrenOf(all[i], tid)...)
		}
	}
	return all
}

// progress returns whether a thread is running or in an uninterruptible sleep,
// and the time that it has spent in user mode.
func progress(tid int) (busy bool, userTime string) {
	stat := procFile("%d/task/%[1]d/stat", tid)
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 12 {
		return false, ""
	}
	return fields[0] == "R" || fields[0] == "D", fields[11]
}

// Mappings returns what a process has mapped now, as PERF_RECORD_MMAP2 would have
// reported it. tid is any of its threads.
func Mappings(pid, tid int) (mappings []event.Mapping) {
	for _, m := range procfs.Mappings(tid) {
		if m.Path == "" || strings.HasPrefix(m.Path, "[anon:") {
			m.Path = anonymous
		}
		mappings = append(mappings, event.Mapping{
			PID: uint32(pid), Start: m.Start, Size: m.End - m.Start, Offset: m.Offset,
			Executable: m.Executable, Device: m.Device, Inode: m.Inode, Path: m.Path,
		})
	}
	return mappings
}

// anonymous is the kernel's name for memory that has no other.
const anonymous = "//anon"

// cpuList reads one of the kernel's lists of CPUs, such as "online".
func cpuList(name string) ([]int, error) {
	text, err := os.ReadFile("/sys/devices/system/cpu/" + name)
	if err != nil {
		return nil, fmt.Errorf("list CPUs: %w", err)
	}
	return target.ParseCPUs([]string{string(text)})
}
