package perfevent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
)

// followedCgroup has what was opened for a cgroup that can be removed during the recording.
type followedCgroup struct {
	dir    *os.File
	events map[*Event]bool
}

// FollowChangingCgroups follows the tasks of the cgroups that SetCgroups gives, of which there
// are none yet. It returns the ids of all processes.
func (rec *Recorder) FollowChangingCgroups() (pids []int, err error) {
	if !knowsCgroups() && privileged() {
		return nil, errNoCgroups
	}
	rec.changing = map[uint64]*followedCgroup{}
	err = rec.reader.followCPUs([]Where{}...)
	return procfs.Processes(), err
}

// SetCgroups follows those cgroups from now on, and no others. None may lie below another.
func (rec *Recorder) SetCgroups(groups []target.Cgroup) error {
	r := rec.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, old := range rec.changing {
		if slices.ContainsFunc(groups, func(g target.Cgroup) bool { return g.ID == id }) {
			continue
		}
		for _, c := range r.cpus {
			c.samples.close(func(w writer) bool { return old.events[w.Event] })
		}
		r.wide = slices.DeleteFunc(r.wide, func(w Where) bool { return w.Task == int(old.dir.Fd()) })
		r.cgroups = slices.DeleteFunc(r.cgroups, func(dir *os.File) bool { return dir == old.dir })
		_ = old.dir.Close()
		delete(rec.changing, id)
	}
	for _, g := range groups {
		if rec.changing[g.ID] != nil {
			continue
		}
		// ENOENT means that the cgroup has been removed already.
		if err := rec.addCgroup(g); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("watch %s: %w", g.Dir, err)
		}
	}
	return nil
}

func (rec *Recorder) addCgroup(g target.Cgroup) error {
	dir, err := os.Open(g.Dir)
	if err != nil {
		return err
	}
	r, added, w := rec.reader, &followedCgroup{dir, map[*Event]bool{}}, Where{Task: int(dir.Fd()), Cgroup: true}
	r.cgroups, r.wide, rec.changing[g.ID] = append(r.cgroups, dir), append(r.wide, w), added
	for _, c := range r.cpus {
		before := len(c.samples.events)
		w.CPU = c.id
		for _, s := range r.sources {
			// ENODEV means that the CPU is offline.
			if err := r.add(&c.samples, s, w, 0); err != nil && !errors.Is(err, unix.ENODEV) {
				return err
			}
		}
		for _, opened := range c.samples.events[before:] {
			added.events[opened.Event] = true
		}
	}
	return nil
}
