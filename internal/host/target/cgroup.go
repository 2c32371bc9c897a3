package target

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Cgroup is one cgroup of a hierarchy.
type Cgroup struct {
	ID  uint64
	Dir string // where it is in the file system
}

// ParentID returns the id of the cgroup above, or 0 if g has been removed with that.
func (g Cgroup) ParentID() uint64 {
	parent, _ := cgroupAt(filepath.Dir(g.Dir))
	return parent.ID
}

// Cgroups is a hierarchy, as far as one mount shows it.
type Cgroups struct {
	mount string
	root  string // the cgroup at the mount point
}

// OpenCgroups finds the version 2 hierarchy, which need not be at /sys/fs/cgroup.
func OpenCgroups() (*Cgroups, error) {
	mounts, err := mountedCgroups("cgroup2")
	if err != nil {
		return nil, err
	} else if len(mounts) == 0 {
		return nil, errors.New("cgroup v2 is not mounted: mount -t cgroup2 none DIR")
	}
	return slices.MinFunc(mounts, func(a, b *Cgroups) int { return len(a.root) - len(b.root) }), nil
}

// mountedCgroups returns the mounts of the file system "cgroup" or "cgroup2".
func mountedCgroups(fsType string) (found []*Cgroups, err error) {
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.Lines(string(mounts)) {
		left, right, _ := strings.Cut(line, " - ")
		if f := strings.Fields(left); len(f) > 4 && strings.HasPrefix(right, fsType+" ") {
			found = append(found, &Cgroups{mount: unescape(f[4]), root: unescape(f[3])})
		}
	}
	return found, err
}

func cgroupAt(dir string) (Cgroup, error) {
	var st unix.Stat_t
	if err := unix.Stat(dir, &st); err != nil {
		return Cgroup{}, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return Cgroup{}, unix.ENOTDIR
	}
	return Cgroup{ID: st.Ino, Dir: dir}, nil
}

// ByPath takes a cgroup as /proc/PID/cgroup names it, or its directory.
func (c *Cgroups) ByPath(name string) ([]Cgroup, error) {
	if name == "" {
		return nil, errors.New(`"" names no cgroup`)
	}
	inside := path.Join("/", name)
	for _, prefix := range []string{c.mount, c.root} {
		if rest, ok := strings.CutPrefix(inside+"/", prefix+"/"); ok {
			inside = rest
			break
		}
	}
	group, err := cgroupAt(filepath.Join(c.mount, inside))
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil, fmt.Errorf("no cgroup %q under %s", name, c.mount)
	} else if err != nil {
		return nil, fmt.Errorf("cgroup %q: %w", name, err)
	}
	return []Cgroup{group}, nil
}

// Walk visits every cgroup, parents first. It does not descend into one that visit has
// found, and it skips one that is removed meanwhile.
func (c *Cgroups) Walk(visit func(Cgroup) (found bool)) {
	_ = filepath.WalkDir(c.mount, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		if group, err := cgroupAt(dir); err == nil && visit(group) {
			return filepath.SkipDir
		}
		return nil
	})
}

// CgroupPaths names each cgroup, by its id, as /proc/PID/cgroup does.
func CgroupPaths() map[uint64]string {
	paths := map[uint64]string{}
	if c, err := OpenCgroups(); err == nil {
		c.Walk(func(g Cgroup) bool {
			paths[g.ID] = path.Join(c.root, strings.TrimPrefix(g.Dir, c.mount))
			return false
		})
	}
	return paths
}

// CgroupNamer returns a function that names a cgroup as /proc/PID/cgroup does. That knows
// the cgroups that exist now or when it is first called, and returns "" for any other.
func CgroupNamer() func(id uint64) string {
	paths := CgroupPaths()
	lookAgain := sync.OnceFunc(func() { maps.Copy(paths, CgroupPaths()) })
	return func(id uint64) string {
		lookAgain()
		return paths[id]
	}
}

// ContainerID returns the id in the name of a container's cgroup, or "". Docker, containerd,
// CRI-O and Podman name it [PREFIX-]ID[.scope], or with a colon for the hyphen.
func ContainerID(dir string) string {
	const length = 64
	name := strings.TrimSuffix(filepath.Base(dir), ".scope")
	if len(name) < length {
		return ""
	}
	prefix, id := name[:len(name)-length], name[len(name)-length:]
	separated := prefix == "" || strings.ContainsAny(prefix[len(prefix)-1:], "-:")
	// conmon has a cgroup with the id in its name, but runs outside the container.
	if !separated || strings.Trim(id, "0123456789abcdef") != "" || strings.HasSuffix(prefix, "conmon-") {
		return ""
	}
	return id
}

// TrimRuntime cuts the scheme from an id that Kubernetes gives as containerd://ID.
func TrimRuntime(id string) string {
	if _, rest, ok := strings.Cut(id, "://"); ok {
		return rest
	}
	return id
}

// ByContainer finds a running container by its id, or by a prefix of its id.
func (c *Cgroups) ByContainer(prefix string) ([]Cgroup, error) {
	prefix = TrimRuntime(prefix)
	var groups []Cgroup
	var ids []string
	c.Walk(func(g Cgroup) bool {
		id := ContainerID(g.Dir)
		if prefix == "" || !strings.HasPrefix(id, prefix) {
			return false
		}
		groups, ids = append(groups, g), append(ids, id)
		return true
	})
	slices.Sort(ids)
	switch ids = slices.Compact(ids); len(ids) {
	case 0:
		return nil, fmt.Errorf("no running container has an id that starts with %q, and none has that name", prefix)
	case 1:
		return groups, nil
	}
	return nil, fmt.Errorf("%q starts the ids of several containers: %s", prefix, strings.Join(ids, ", "))
}

var unitSuffixes = []string{".service", ".scope", ".slice", ".socket", ".mount", ".swap"}

// ByUnit finds a running systemd unit; a bare name is a service. If several
// have that name, it takes those nearest the root, so the system's unit comes before a user's.
func (c *Cgroups) ByUnit(name string) ([]Cgroup, error) {
	unit := name
	if !slices.Contains(unitSuffixes, filepath.Ext(unit)) {
		unit += ".service"
	}
	depth := func(g Cgroup) int { return strings.Count(g.Dir, "/") }
	var groups []Cgroup
	c.Walk(func(g Cgroup) bool {
		// systemd puts _ before a name that could be a controller's file.
		if strings.TrimPrefix(filepath.Base(g.Dir), "_") != unit {
			return false
		}
		if len(groups) > 0 && depth(g) < depth(groups[0]) {
			groups = nil
		}
		if len(groups) == 0 || depth(g) == depth(groups[0]) {
			groups = append(groups, g)
		}
		return true
	})
	if len(groups) == 0 {
		return nil, fmt.Errorf("unit %q is not running: there is no cgroup of that name under %s", unit, c.mount)
	}
	return groups, nil
}
