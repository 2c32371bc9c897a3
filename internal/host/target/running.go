package target

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// ParseIDs reads lists of process or thread ids, such as "12,34" or the output
// of pidof. what is "process" or "thread", for errors.
func ParseIDs(lists []string, what string) ([]int, error) {
	var ids []int
	for _, list := range lists {
		fields := strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(fields) == 0 {
			return nil, fmt.Errorf("%q names no %s", list, what)
		}
		for _, field := range fields {
			id, err := strconv.ParseInt(field, 10, 32)
			if err != nil || id <= 0 {
				return nil, fmt.Errorf("%q is not a %s id", field, what)
			}
			if int(id) == os.Getpid() {
				return nil, fmt.Errorf("%s %d is sysreel itself", what, id)
			}
			ids = append(ids, int(id))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// ProcessOf returns the process that a thread belongs to, or 0.
func ProcessOf(tid int) (pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	_, rest, _ := strings.Cut(string(status), "\nTgid:")
	_, _ = fmt.Sscan(rest, &pid)
	return pid
}
