package selection

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/host/procfs"
)

// InScope returns a test of whether a thread that runs now passes the flags that narrow the
// targets, or nil if there are none. A thread's CPU is the one on which it last ran.
func (l *LiveTargets) InScope() func(pid, tid int) bool {
	s := &l.Scope
	if len(s.CPUs)+len(s.Excluded)+len(l.CgroupDirs) == 0 && !l.Waiting && s.UID == nil && s.Names == nil {
		return nil
	}
	members := threadsIn(l.CgroupDirs)
	return func(pid, tid int) bool {
		switch {
		case slices.Contains(s.Excluded, pid), slices.Contains(s.Excluded, tid),
			(len(l.CgroupDirs) > 0 || l.Waiting) && !members[tid],
			len(s.CPUs) > 0 && !slices.Contains(s.CPUs, procfs.LastCPU(tid)),
			s.Names != nil && !s.Names.Match(procfs.Name(pid)):
			return false
		case s.UID != nil:
			uid, ok := procfs.RealUID(tid)
			return ok && uid == *s.UID
		}
		return true
	}
}

// threadsIn returns the threads of some cgroups and of those below them.
func threadsIn(dirs []string) map[int]bool {
	threads := map[int]bool{}
	for _, dir := range dirs {
		// A cgroup can be removed at any moment, so what cannot be read is taken as empty.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "cgroup.threads" {
				list, _ := os.ReadFile(path)
				for id := range strings.FieldsSeq(string(list)) {
					tid, _ := strconv.Atoi(id)
					threads[tid] = true
				}
			}
			return nil
		})
	}
	return threads
}
