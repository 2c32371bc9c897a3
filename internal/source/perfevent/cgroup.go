package perfevent

import (
	"os"
	"path/filepath"
	"slices"

	"sysreel/internal/host/target"
)

// openCgroup returns the directory of a cgroup for Where, or nil unless perf
// events can tell its tasks from others. They cannot if the perf_event controller
// is absent or bound to a version 1 hierarchy, nor until some controller has been
// enabled below the root.
func openCgroup(path string) *os.File {
	online, err := cpuList("online")
	if err != nil {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	e, err := OpenEvent(dummy(), Where{Task: int(dir.Fd()), CPU: online[0], Cgroup: true})
	if err != nil {
		_ = dir.Close()
		return nil
	}
	e.Close()
	return dir
}

// knowsCgroups reports whether PERF_SAMPLE_CGROUP gives a task's own cgroup in the
// version 2 hierarchy. What holds for one below the root holds for all.
func knowsCgroups() bool {
	hierarchy, err := target.OpenCgroups()
	if err != nil {
		return false
	}
	top, err := hierarchy.ByPath("/")
	if err != nil {
		return false
	}
	path := top[0].Dir
	entries, _ := os.ReadDir(path)
	if i := slices.IndexFunc(entries, os.DirEntry.IsDir); i >= 0 {
		path = filepath.Join(path, entries[i].Name())
	}
	dir := openCgroup(path)
	return dir != nil && dir.Close() == nil
}
