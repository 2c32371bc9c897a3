package perfevent

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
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

// idsIn lists a directory of processes or threads.
func idsIn(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	names, _ := f.Readdirnames(0)
	return numbers(names)
}

func threadsOf(pid int) []int { return idsIn(fmt.Sprintf("/proc/%d/task", pid)) }

func childrenOf(pid, tid int) []int {
	return numbers(strings.Fields(procFile("%d/task/%d/children", pid, tid)))
}

// withDescendants adds the children of those processes, theirs, and so on.
func withDescendants(ids []int) []int {
	all := append([]int(nil), ids...)
	for i := 0; i < len(all); i++ {
		for _, tid := range threadsOf(all[i]) {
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

// Mappings returns what a process has mapped now, as one of its threads sees it.
func Mappings(pid, tid int) (mappings []event.Mapping) {
	for line := range strings.Lines(procFile("%d/task/%d/maps", pid, tid)) {
		if m, ok := parseMapping(line); ok {
			m.PID = uint32(pid)
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// processMappings asks the threads in turn, since a leader that has ended has none.
func processMappings(pid int, threads []int) []event.Mapping {
	for _, tid := range threads {
		if mappings := Mappings(pid, tid); len(mappings) > 0 {
			return mappings
		}
	}
	return nil
}

// parseMapping reads a line of /proc/PID/maps into what PERF_RECORD_MMAP2 would
// have said.
func parseMapping(line string) (m event.Mapping, ok bool) {
	var fields [5]string
	for i := range fields {
		fields[i], line, _ = strings.Cut(line, " ")
	}
	ok = len(fields[1]) == 4
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	m.Start, m.Offset, m.Inode = number(start, 16), number(fields[2], 16), number(fields[4], 10)
	m.Size, m.Device = number(end, 16)-m.Start, unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16)))
	m.Executable = strings.Contains(fields[1], "x")
	m.Path = strings.ReplaceAll(strings.TrimSuffix(strings.TrimLeft(line, " "), "\n"), `\012`, "\n")
	if m.Path == "" || strings.HasPrefix(m.Path, "[anon:") {
		m.Path = anonymous
	}
	return m, ok
}

// anonymous is the kernel's name for memory that has no other.
const anonymous = "//anon"

// cpuList reads one of the kernel's lists of CPUs, such as "online".
func cpuList(name string) ([]int, error) {
	text, err := os.ReadFile("/sys/devices/system/cpu/" + name)
	if err != nil {
		return nil, fmt.Errorf("list CPUs: %w", err)
	}
	return target.ParseCPUs([]string{string(text)}, math.MaxUint16)
}
