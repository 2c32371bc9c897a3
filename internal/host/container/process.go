package container

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/host/target"
)

// idOf returns the id of the innermost container of a process or thread, or "", and its cgroup.
func idOf(task int) (id, cgroup string) {
	paths, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", task)) // It may be gone.
	_, cgroup, _ = strings.Cut(strings.TrimSpace(string(paths)), "0::")
	for name := range strings.SplitSeq(cgroup, "/") {
		if inner := target.ContainerID(name); inner != "" {
			id = inner
		}
	}
	return id, cgroup
}

// Holds reports whether any of some processes or threads runs in a container.
func Holds(tasks []int) bool {
	return slices.ContainsFunc(tasks, func(task int) bool { id, _ := idOf(task); return id != "" })
}

// Names finds the containers of running processes, and reads the files of each one once.
type Names struct{ byID map[string]*event.Workload }

// Of returns nil for a process that is in no container.
func (n *Names) Of(pid int) *event.Workload {
	id, cgroup := idOf(pid)
	if id == "" {
		return nil
	}
	if n.byID == nil {
		n.byID = map[string]*event.Workload{}
	}
	if n.byID[id] == nil {
		n.byID[id] = HostFiles().Describe(id, cgroup)
	}
	return n.byID[id]
}
