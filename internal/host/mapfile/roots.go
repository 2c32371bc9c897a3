package mapfile

import (
	"fmt"
	"iter"
	"os"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// Root is the root directory of processes in another mount namespace or a chroot.
// A nil Root is our own.
type Root struct {
	id   rootID
	dir  *os.File
	refs int
}

// Dir returns the directory as package opath takes it.
func (r *Root) Dir() *os.File {
	if r == nil {
		return nil
	}
	return r.dir
}

type rootID struct{ mount, inode uint64 }

func rootIDOf(dir int, path string) (rootID, bool) {
	var st unix.Statx_t
	err := unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_MNT_ID, &st)
	return rootID{st.Mnt_id, st.Ino}, err == nil
}

// Roots holds the roots of processes, which outlive the processes that way. It is
// not safe for concurrent use.
type Roots struct {
	limit int
	own   rootID
	held  map[rootID]*Root
}

// NewRoots returns a set that holds at most limit descriptors.
func NewRoots(limit int) *Roots { return &Roots{limit: limit, held: map[rootID]*Root{}} }

// Hold returns the root of a process, or nil if that is ours or the process is gone.
func (rs *Roots) Hold(pid uint32) *Root {
	if rs.own == (rootID{}) {
		rs.own, _ = rootIDOf(unix.AT_FDCWD, "/")
	}
	path := fmt.Sprintf("/proc/%d/root", pid)
	id, ok := rootIDOf(unix.AT_FDCWD, path)
	if !ok {
		path = fmt.Sprintf("/proc/%d/root", procfs.LiveThread(int(pid)))
		id, ok = rootIDOf(unix.AT_FDCWD, path)
	}
	if !ok || id == rs.own {
		return nil
	}
	r := rs.held[id]
	if r == nil {
		if len(rs.held) >= rs.limit {
			return nil
		}
		dir, err := opath.LookUp(nil, path)
		if err != nil {
			return nil
		}
		if opened, _ := rootIDOf(int(dir.Fd()), ""); opened != id {
			dir.Close()
			return nil
		}
		r = &Root{id: id, dir: dir}
		rs.held[id] = r
	}
	r.refs++
	return r
}

// Release undoes Hold.
func (rs *Roots) Release(r *Root) {
	if r == nil {
		return
	}
	if r.refs--; r.refs == 0 {
		r.dir.Close()
		delete(rs.held, r.id)
	}
}

// Close closes every root.
func (rs *Roots) Close() {
	for _, r := range rs.held {
		r.dir.Close()
	}
}

// Candidate is a place where a mapped file may be. The file there may be any other.
type Candidate struct {
	Root *Root
	Path string
	// ViaProcess says that the place is one of the mapping process's own.
	ViaProcess bool
}

// Candidates yields the places for a mapping, the likeliest first. root is that of its process.
func (rs *Roots) Candidates(m *event.Mapping, root *Root) iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		// map_files takes more privilege than exe does. Both reach deleted files.
		mapFile := func(tid int) bool {
			return yield(Candidate{nil, (&procfs.Mapping{Start: m.Start, End: m.Start + m.Size}).File(tid), true})
		}
		if !mapFile(int(m.PID)) || root != nil && !yield(Candidate{root, m.Path, true}) || !yield(Candidate{nil, m.Path, false}) {
			return
		}
		tid := procfs.LiveThread(int(m.PID))
		if tid != int(m.PID) && !mapFile(tid) || !yield(Candidate{nil, fmt.Sprintf("/proc/%d/exe", tid), true}) {
			return
		}
		// A process that is gone may have shared its root with one that is not.
		for _, r := range rs.held {
			if r != root && !yield(Candidate{r, m.Path, false}) {
				return
			}
		}
	}
}

// Find returns an O_PATH handle to the inode of a mapping, or nil.
func (rs *Roots) Find(m *event.Mapping, root *Root) (*os.File, Version) {
	for c := range rs.Candidates(m, root) {
		handle, err := opath.LookUp(c.Root.Dir(), c.Path)
		if err != nil {
			continue
		}
		if v, regular := VersionOf(handle); regular && IsInode(handle, v, m.Device, m.Inode, c.ViaProcess) {
			return handle, v
		}
		handle.Close()
	}
	return nil, Version{}
}
