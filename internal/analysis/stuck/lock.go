package stuck

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// The commands of fcntl that wait, on every ABI.
const (
	setLockWait     = 7
	setLockWait64   = 14
	setOpenFileWait = 38
)

// A fileLock is one that is held or wanted.
type fileLock struct {
	class     string // FLOCK, POSIX or OFDLCK
	exclusive bool
	// first and last are both included.
	first, last int64
}

func (l fileLock) conflicts(other fileLock) bool {
	return (l.class == "FLOCK") == (other.class == "FLOCK") && (l.exclusive || other.exclusive) &&
		l.first <= other.last && other.first <= l.last
}

// parseLock reads a line of fdinfo such as "lock: 1: POSIX ADVISORY WRITE 12 fe:00:34 0 EOF".
// Its identity leaves out the line's number.
func parseLock(line string) (l fileLock, identity string, ok bool) {
	w := strings.Fields(line)
	if len(w) != 9 || w[0] != "lock:" || w[2] != "FLOCK" && w[2] != "POSIX" && w[2] != "OFDLCK" {
		return l, "", false
	}
	l = fileLock{class: w[2], exclusive: w[4] == "WRITE", last: math.MaxInt64}
	var err error
	if l.first, err = strconv.ParseInt(w[7], 10, 64); err == nil && w[8] != "EOF" {
		l.last, err = strconv.ParseInt(w[8], 10, 64)
	}
	return l, strings.Join(w[2:], " "), err == nil
}

func (q *inspector) flock(t *Thread) Wait {
	return q.lockWait(t, Flock, "flock", fileLock{class: "FLOCK", exclusive: t.Call.Args[1]&unix.LOCK_EX != 0, last: math.MaxInt64})
}

func (q *inspector) posixLock(t *Thread) Wait {
	command := uint32(t.Call.Args[1])
	if command != setLockWait && command != setLockWait64 && command != setOpenFileWait {
		return unknown("the call names nobody")
	}
	want, ok := wantedLock(t, command)
	if !ok {
		return unknown("the range of the lock could not be read")
	}
	if command == setOpenFileWait {
		want.class = "OFDLCK"
		return q.lockWait(t, PosixLock, "OFD lock", want)
	}
	return q.lockWait(t, PosixLock, "POSIX lock", want)
}

// wantedLock reads the struct flock of a call to fcntl.
func wantedLock(t *Thread, command uint32) (l fileLock, ok bool) {
	region := t.Call.In.Region(event.Bytes, t.Call.Args[2])
	if region == nil {
		return l, false
	}
	var start, length int64
	switch b := region.Data; {
	case t.Call.ABI != abi.I386 && len(b) >= 24:
		start, length = int64(le.Uint64(b[8:])), int64(le.Uint64(b[16:]))
	case t.Call.ABI == abi.I386 && command == setLockWait && len(b) >= 12:
		start, length = int64(int32(le.Uint32(b[4:]))), int64(int32(le.Uint32(b[8:])))
	case t.Call.ABI == abi.I386 && len(b) >= 20:
		start, length = int64(le.Uint64(b[4:])), int64(le.Uint64(b[12:]))
	default:
		return l, false
	}
	switch d := t.descriptor(int(int32(t.Call.Args[0]))); le.Uint16(region.Data[2:]) {
	case unix.SEEK_CUR:
		start += int64(number(field(d.info(), "pos")))
	case unix.SEEK_END:
		st, _ := d.stat()
		start += int64(st.Size)
	}
	l = fileLock{class: "POSIX", exclusive: le.Uint16(region.Data) == unix.F_WRLCK, first: start, last: math.MaxInt64}
	if length > 0 {
		l.last = start + length - 1
	} else if length < 0 {
		l.first, l.last = start+length, start-1
	}
	return l, true
}

// A heldLock is one that a descriptor carries.
type heldLock struct {
	fileLock
	identity string
	by       descriptor
}

// locksOn finds the locks on a file through its descriptors. /proc/locks would not
// do: it names the process that took a flock, which has often handed it on and
// ended, as flock(1) does in a script.
func (o *openFiles) locksOn(own descriptor) []heldLock {
	return cached(o.locks, own.file(), func() (locks []heldLock) {
		for _, d := range o.sameFile(own) {
			for line := range strings.Lines(d.info()) {
				if l, identity, ok := parseLock(line); ok {
					locks = append(locks, heldLock{l, identity, d})
				}
			}
		}
		return locks
	})
}

func (q *inspector) lockWait(t *Thread, kind Kind, noun string, want fileLock) Wait {
	// Each descriptor costs a syscall, so only a few are read once the deadline has
	// passed.
	const few = 8
	own := t.descriptor(int(int32(t.Call.Args[0])))
	byLock := map[string][]descriptor{}
	for i, held := range q.files.locksOn(own) {
		if i >= few && !q.files.inTime() {
			break
		}
		if held.conflicts(want) && !sameOwner(own, want, held.by, held.fileLock) {
			byLock[held.identity] = append(byLock[held.identity], held.by)
		}
	}
	var holders [][]Party
	for _, identity := range slices.Sorted(maps.Keys(byLock)) {
		if parties := q.files.owners(byLock[identity]); !slices.ContainsFunc(holders, func(p []Party) bool { return slices.Equal(p, parties) }) {
			holders = append(holders, parties)
		}
	}
	w := Wait{Kind: kind, Object: own.link(), relation: "held by"}
	if w.what = "a shared " + noun + " on " + w.Object; want.exclusive {
		w.what = "an exclusive " + noun + " on " + w.Object
	}
	return q.heldBy(w, holders...)
}

// sameOwner reports whether a lock is the waiter's own, and so not in its way. A
// POSIX lock belongs to a table of descriptors, and the others to an open file.
func sameOwner(own descriptor, want fileLock, d descriptor, held fileLock) bool {
	switch {
	case want.class != held.class:
		return false
	case want.class == "POSIX":
		return own.pid == d.pid && !differ(kcmpFiles, own.tid, d.tid)
	case own.pid == d.pid && own.fd == d.fd:
		return true
	}
	return share(kcmpFile, own.tid, d.tid, own.fd, d.fd)
}
