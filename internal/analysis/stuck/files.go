package stuck

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
)

// A descriptor is one that some process has open.
type descriptor struct {
	// tid is a living thread of the process, through which /proc shows it.
	pid, tid, fd int
}

func (t *Thread) descriptor(fd int) descriptor { return descriptor{t.PID, t.TID, fd} }

func (d descriptor) path() string { return procPath("%d/task/%d/fd/%d", d.pid, d.tid, d.fd) }

func (d descriptor) link() string {
	link, _ := os.Readlink(d.path())
	return link
}

// info starts with a newline, so that field finds the first line too.
func (d descriptor) info() string {
	return "\n" + procFile("%d/task/%d/fdinfo/%d", d.pid, d.tid, d.fd)
}

// access returns whether the descriptor can read and write.
func (d descriptor) access() (reads, writes bool) {
	flags, err := strconv.ParseUint(field(d.info(), "flags"), 8, 32)
	if err != nil || flags&unix.O_PATH != 0 {
		return false, false
	}
	return flags&unix.O_ACCMODE != unix.O_WRONLY, flags&unix.O_ACCMODE != unix.O_RDONLY
}

// stat uses cached attributes, because the file server may be what hangs.
func (d descriptor) stat() (st unix.Statx_t, ok bool) {
	err := unix.Statx(unix.AT_FDCWD, d.path(), unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_SIZE, &st)
	return st, err == nil
}

// fileID is the same for all names of a file. It is zero if that could not be read.
type fileID struct {
	major, minor uint32
	inode        uint64
}

func (d descriptor) file() fileID {
	st, _ := d.stat()
	return fileID{st.Dev_major, st.Dev_minor, st.Ino}
}

// openFiles finds who has something open. It reads the descriptors of all
// processes, at most once and only when it is asked.
type openFiles struct {
	deadline time.Time
	// first lists the processes that are searched before the others, in case the time runs
	// out.
	first  []int
	listed bool
	byLink map[string][]descriptor
	// unsorted holds the descriptors with a path that have not been added to byInode yet.
	unsorted []descriptor
	byInode  map[string][]descriptor
	// Thousands of threads may wait for one object, so the results of searches are cached.
	ends  map[end][]Party
	locks map[fileID][]heldLock
	comms map[int]Party

	late   bool
	denied int // processes
}

func newOpenFiles(deadline time.Time, first []int) *openFiles {
	return &openFiles{
		deadline: deadline, first: first, byLink: map[string][]descriptor{}, byInode: map[string][]descriptor{},
		ends: map[end][]Party{}, locks: map[fileID][]heldLock{}, comms: map[int]Party{},
	}
}

// cached returns the cached result for a key, and calls find if there is none.
func cached[K comparable, V any](known map[K]V, key K, find func() V) V {
	v, ok := known[key]
	if !ok {
		v = find()
		known[key] = v
	}
	return v
}

func (o *openFiles) inTime() bool {
	o.late = o.late || time.Now().After(o.deadline)
	return !o.late
}

func (o *openFiles) list() {
	if o.listed {
		return
	}
	o.listed = true
	seen := map[int]bool{}
	for _, pid := range slices.Concat(o.first, procfs.Processes()) {
		if !seen[pid] && o.inTime() {
			seen[pid] = true
			o.listProcess(pid)
		}
	}
}

// listProcess reads each table of descriptors that the threads of a process have.
// They usually share one, but a thread can unshare it, and one that has ended has none.
func (o *openFiles) listProcess(pid int) {
	var listed []int
	for _, tid := range procfs.Threads(pid) {
		isListed := func(other int) bool { return !differ(kcmpFiles, tid, other) }
		if !o.inTime() || slices.ContainsFunc(listed, isListed) {
			continue
		}
		switch n, err := o.listTable(pid, tid); {
		case errors.Is(err, fs.ErrPermission) && !statusOf(pid, tid).ended():
			o.denied++
			return
		case n > 0:
			listed = append(listed, tid)
		}
	}
}

// listTable returns how many descriptors the thread has.
func (o *openFiles) listTable(pid, tid int) (int, error) {
	fds, err := numbersIn(procPath("%d/task/%d/fd", pid, tid))
	for _, fd := range fds {
		d := descriptor{pid, tid, fd}
		var link string
		if link, err = os.Readlink(d.path()); errors.Is(err, fs.ErrPermission) || !o.inTime() {
			break
		}
		if strings.HasPrefix(link, "/") {
			o.unsorted = append(o.unsorted, d)
		}
		if err == nil {
			o.byLink[link] = append(o.byLink[link], d)
		}
	}
	return len(fds), err
}

// forget reads the descriptors of those threads' processes anew.
func (o *openFiles) forget(threads []*Thread) {
	if !o.listed || !o.inTime() {
		return
	}
	clear(o.ends)
	clear(o.locks)
	stale := map[int]bool{}
	for _, t := range threads {
		stale[t.PID] = true
	}
	isStale := func(d descriptor) bool { return stale[d.pid] }
	o.unsorted = slices.DeleteFunc(o.unsorted, isStale)
	for _, index := range []map[string][]descriptor{o.byLink, o.byInode} {
		for key, all := range index {
			index[key] = slices.DeleteFunc(all, isStale)
		}
	}
	for pid := range stale {
		o.listProcess(pid)
	}
}

// named returns the descriptors of a pipe or socket, such as "pipe:[7]".
func (o *openFiles) named(link string) []descriptor {
	o.list()
	return o.byLink[link]
}

// sameFile returns the descriptors of d's file, under any of its names.
func (o *openFiles) sameFile(d descriptor) (same []descriptor) {
	o.list()
	for _, other := range o.unsorted {
		if o.inTime() {
			inode := field(other.info(), "ino")
			o.byInode[inode] = append(o.byInode[inode], other)
		}
	}
	o.unsorted = nil
	want := d.file()
	if want == (fileID{}) {
		return nil
	}
	candidates := o.byInode[field(d.info(), "ino")]
	if o.late { // not all have been sorted, but most use the same name
		candidates = o.byLink[d.link()]
	}
	for _, other := range candidates {
		if other.file() == want {
			same = append(same, other)
		}
	}
	return same
}

// incomplete says why a search may have missed a holder, or returns "".
func (o *openFiles) incomplete() string {
	switch {
	case o.late:
		return "the search of descriptors ran out of time; allow more with --timeout"
	case o.denied > 0:
		return fmt.Sprintf("the descriptors of %s may not be read", count(o.denied, "process", "processes"))
	}
	return ""
}

// owners returns the processes of some descriptors, each once.
func (o *openFiles) owners(descriptors []descriptor) (parties []Party) {
	var pids []int
	for _, d := range descriptors {
		pids = append(pids, d.pid)
	}
	slices.Sort(pids)
	for _, pid := range slices.Compact(pids) {
		parties = append(parties, cached(o.comms, pid, func() Party { return process(pid) }))
	}
	return parties
}
