package target

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// V1Error says that a cgroup exists only in a hierarchy of version 1, by which the
// kernel's side cannot select. Mounting version 2 does not help: the processes are not
// moved into it.
type V1Error struct {
	Name string
	// Roots are the cgroup's processes whose parents are outside it.
	Roots []int
}

func (e *V1Error) Error() string {
	return fmt.Sprintf("%q is in cgroup v1, and only cgroup v2 can be selected", e.Name)
}

// Finder is a way to find cgroups by a name: ByPath, ByContainer or ByUnit.
type Finder func(*Cgroups, string) ([]Cgroup, error)

// FindCgroups looks for a name in the version 2 hierarchy. If only a version 1 hierarchy
// has processes under that name, the error is a *V1Error.
func FindCgroups(find Finder, name string) (groups []Cgroup, err error) {
	tree, openErr := OpenCgroups()
	if err = openErr; err == nil {
		if groups, err = find(tree, name); err == nil {
			return groups, nil
		}
	}
	older, _ := mountedCgroups("cgroup")
	for _, tree := range older {
		groups, olderErr := find(tree, name)
		if roots := rootProcesses(groups); len(roots) > 0 {
			return nil, &V1Error{name, roots}
		}
		// On such a host, the lack of version 2 is not what went wrong.
		if openErr != nil && olderErr != nil {
			err = olderErr
		}
	}
	return nil, err
}

// membersOf returns the processes in and below groups.
func membersOf(groups []Cgroup) map[int]bool {
	members := map[int]bool{}
	for _, group := range groups {
		(&Cgroups{mount: group.Dir}).Walk(func(g Cgroup) bool {
			list, _ := os.ReadFile(filepath.Join(g.Dir, "cgroup.procs")) // it may be gone
			for field := range strings.FieldsSeq(string(list)) {
				if pid, _ := strconv.Atoi(field); pid > 0 && pid != os.Getpid() {
					members[pid] = true
				}
			}
			return false
		})
	}
	return members
}

// ProcessesIn returns the processes in and below a cgroup, those that it started with first.
func ProcessesIn(dir string) []int {
	groups := []Cgroup{{Dir: dir}}
	roots := rootProcesses(groups)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(membersOf(groups))), func(pid int) bool { return slices.Contains(roots, pid) })
	return append(roots, others...)
}

// rootProcesses returns the processes in and below groups whose parents are elsewhere.
func rootProcesses(groups []Cgroup) (roots []int) {
	members := membersOf(groups)
	for pid := range members {
		if !members[ParentOf(pid)] {
			roots = append(roots, pid)
		}
	}
	slices.Sort(roots)
	return roots
}
