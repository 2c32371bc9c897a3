package target

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sysreel/internal/host/procfs"
)

// ParseIDs reads lists of process or thread ids, such as "12,34" or the output
// of pidof. noun is "process" or "thread", for errors.
func ParseIDs(lists []string, noun string) ([]int, error) {
	var ids []int
	for _, list := range lists {
		fields := strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(fields) == 0 {
			return nil, fmt.Errorf("%q names no %s", list, noun)
		}
		for _, field := range fields {
			id, err := strconv.ParseUint(field, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%q is not a %s id", field, noun)
			}
			ids = append(ids, int(id))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// CheckIDs refuses the ids that cannot be traced on this machine: 0, and our own.
func CheckIDs(ids []int, noun string) error {
	for _, id := range ids {
		if id <= 0 {
			return fmt.Errorf(`"%d" is not a %s id`, id, noun)
		}
		if id == os.Getpid() {
			return fmt.Errorf("%s %d is sysreel itself", noun, id)
		}
	}
	return nil
}

// Ignores reports whether a command that has been started ignores a signal now.
func (c *Command) Ignores(sig syscall.Signal) bool {
	ignored, _ := strconv.ParseUint(statusField(c.process().Pid, "SigIgn"), 16, 64)
	return ignored>>(sig-1)&1 != 0
}

// Exiting reports whether a command that has been started has begun to exit.
func (c *Command) Exiting() bool { return procfs.Exiting(procfs.LiveThread(c.process().Pid)) }

// ProcessOf returns the process that a thread belongs to, or 0.
func ProcessOf(tid int) int {
	pid, _ := strconv.Atoi(statusField(tid, "Tgid"))
	return pid
}

// ParentOf returns the parent of a process, or 0.
func ParentOf(pid int) int {
	parent, _ := strconv.Atoi(statusField(pid, "PPid"))
	return parent
}

// statusField returns a value of /proc/TID/status, or "".
func statusField(tid int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
