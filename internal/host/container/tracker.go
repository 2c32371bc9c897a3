package container

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/target"
)

// maxRemoved is how many removed cgroups are remembered, for events that are still on their way.
const maxRemoved = 1 << 14

// Group is a cgroup, with the container that it is or lies in.
type Group struct {
	target.Cgroup
	Workload *event.Workload // or nil
	// Selected says that it is wanted, or lies below one that is. Top says the former.
	Selected, Top bool
}

// Tracker knows the container of each cgroup, and whether that is selected.
type Tracker struct {
	files   Files
	tree    *target.Cgroups
	selects func(dir string, w *event.Workload) bool

	mu      sync.Mutex
	groups  map[uint64]*Group
	present []*Group // parents first
	removed []uint64 // oldest first
	changed func(present []*Group)

	inotify  *os.File
	watching sync.WaitGroup
}

// NewTracker lists the cgroups. selects is asked of each one whose parent is not selected.
// It is given a workload only for the topmost cgroup of a container.
func NewTracker(files Files, selects func(dir string, w *event.Workload) bool) (*Tracker, error) {
	tree, err := target.OpenCgroups()
	if err != nil {
		return nil, err
	}
	t := &Tracker{files: files, tree: tree, selects: selects, groups: map[uint64]*Group{}}
	t.scan()
	return t, nil
}

// Groups returns the cgroups that existed at the last look.
func (t *Tracker) Groups() []*Group {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.present
}

// Watch looks again whenever a cgroup is made, until Close. changed is called now and after
// each such change, by one goroutine at a time, and must not call the tracker.
func (t *Tracker) Watch(changed func(present []*Group)) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return fmt.Errorf("watch for new containers: %w; see fs.inotify.max_user_instances", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inotify, t.changed = os.NewFile(uintptr(fd), "inotify"), changed
	for _, g := range t.present {
		if err := t.watch(g.Dir); err == unix.ENOSPC { //nolint:errorlint // The syscall's own error.
			return fmt.Errorf("watch for new containers: %w; see fs.inotify.max_user_watches", err)
		}
	}
	if !t.scan() {
		changed(t.present)
	}
	t.watching.Go(func() {
		for events := make([]byte, 64<<10); ; {
			if _, err := t.inotify.Read(events); err != nil {
				return
			}
			t.mu.Lock()
			t.scan()
			t.mu.Unlock()
		}
	})
	return nil
}

func (t *Tracker) watch(dir string) (err error) {
	if t.inotify == nil {
		return nil
	}
	conn, _ := t.inotify.SyscallConn() // It fails only for a nil file.
	_ = conn.Control(func(fd uintptr) { _, err = unix.InotifyAddWatch(int(fd), dir, unix.IN_CREATE|unix.IN_ONLYDIR) })
	return err
}

// scan reports whether it has found a new cgroup. Each is watched before its children are
// listed, so that none is missed.
func (t *Tracker) scan() (found bool) {
	byDir, present := map[string]*Group{}, []*Group(nil)
	t.tree.Walk(func(c target.Cgroup) bool {
		g := t.groups[c.ID]
		if g == nil {
			_ = t.watch(c.Dir) // Without a watch, a cgroup below is found at its first event.
			g, found = t.judge(c, byDir[filepath.Dir(c.Dir)]), true
			t.groups[c.ID] = g
		}
		byDir[c.Dir], present = g, append(present, g)
		return false
	})
	for _, g := range t.present {
		if byDir[g.Dir] != g {
			t.removed = append(t.removed, g.ID)
		}
	}
	for ; len(t.removed) > maxRemoved; t.removed = t.removed[1:] {
		delete(t.groups, t.removed[0])
	}
	if t.present = present; found && t.changed != nil {
		t.changed(present)
	}
	return found
}

func (t *Tracker) judge(c target.Cgroup, parent *Group) *Group {
	g := &Group{Cgroup: c}
	if parent != nil {
		g.Workload, g.Selected = parent.Workload, parent.Selected
	}
	var own *event.Workload
	if id := target.ContainerID(c.Dir); id != "" && (g.Workload == nil || g.Workload.ContainerID != id) {
		own = t.files.Describe(id, c.Dir)
		g.Workload = own
	}
	if !g.Selected && t.selects(c.Dir, own) {
		g.Selected, g.Top = true, true
	}
	return g
}

// Find returns the cgroup with an id, or nil if it was removed before it could be seen.
func (t *Tracker) Find(id uint64) *Group {
	t.mu.Lock()
	defer t.mu.Unlock()
	g, known := t.groups[id]
	if !known {
		t.scan()
		if g = t.groups[id]; g == nil {
			t.groups[id], t.removed = nil, append(t.removed, id)
		}
	}
	return g
}

// Close ends the watch.
func (t *Tracker) Close() {
	if t.inotify != nil {
		_ = t.inotify.Close()
		t.watching.Wait()
	}
}
