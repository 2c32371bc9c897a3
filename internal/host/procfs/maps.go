package procfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mapping is one line of /proc/PID/maps.
type Mapping struct {
	Start, End, Offset   uint64
	Writable, Executable bool
	// Device and Inode are 0 for anonymous memory. On btrfs and overlayfs they can
	// differ from what stat gives.
	Device, Inode uint64
	// Path is as the kernel gives it: a path, which may end in " (deleted)", a name
	// such as "[stack]", or "".
	Path string
}

// File returns the path in /proc that opens the mapped file, even if it has been
// deleted or replaced. tid is a live thread of the process. Opening it takes
// CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN.
func (m *Mapping) File(tid int) string {
	return fmt.Sprintf("%s/map_files/%x-%x", dir(tid), m.Start, m.End)
}

// Mappings returns the mappings of a process in address order, even if its main
// thread has exited. Any of its thread ids will do as pid.
func Mappings(pid int) []Mapping {
	if mappings := readMappings(pid); len(mappings) > 0 {
		return mappings
	}
	if tid := LiveThread(pid); tid != pid {
		return readMappings(tid)
	}
	return nil
}

func readMappings(tid int) (mappings []Mapping) {
	text, _ := os.ReadFile(dir(tid) + "/maps")
	for line := range strings.Lines(string(text)) {
		if m, ok := parseMapping(line); ok {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

func parseMapping(line string) (m Mapping, ok bool) {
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
	m.Start, m.End, m.Offset = number(start, 16), number(end, 16), number(fields[2], 16)
	m.Device, m.Inode = unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))), number(fields[4], 10)
	m.Writable, m.Executable = strings.Contains(fields[1], "w"), strings.Contains(fields[1], "x")
	m.Path = strings.ReplaceAll(strings.TrimSuffix(strings.TrimLeft(line, " "), "\n"), `\012`, "\n")
	return m, ok
}
