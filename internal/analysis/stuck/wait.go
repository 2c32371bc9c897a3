package stuck

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// maxWatched is how many descriptors of a poll are followed up.
const maxWatched = 8

var le = binary.LittleEndian

func (q *inspector) findWaits(threads []*Thread) {
	q.offspring = map[int][]child{}
	for _, t := range threads {
		if t.Call != nil {
			t.Waits = q.waitsOf(t)
		}
	}
}

func (q *inspector) waitsOf(t *Thread) []Wait {
	name := t.name
	if resumed := q.decoder.Resumes(t.Call); resumed != "" && strings.HasSuffix(resumed, "sleep") {
		name = resumed // The arguments of other interrupted calls are not known.
	}
	switch strings.TrimSuffix(name, "_time64") {
	case "poll", "ppoll", "select", "_newselect", "pselect6":
		var fds []int
		for _, fd := range t.Call.In.FDs {
			fds = append(fds, int(fd.Number))
		}
		if len(fds) > 0 && slices.Min(fds) == slices.Max(fds) {
			return []Wait{q.polled(t, strings.TrimSuffix(name, "_time64"))}
		}
		return q.watched(t, fds)
	case "epoll_wait", "epoll_pwait", "epoll_pwait2":
		return q.watched(t, epollMembers(t.descriptor(int(int32(t.Call.Args[0])))))
	}
	return []Wait{q.waitOf(t, strings.TrimSuffix(name, "_time64"))}
}

func (q *inspector) waitOf(t *Thread, name string) Wait {
	switch name {
	case "flock":
		return q.flock(t)
	case "fcntl", "fcntl64":
		return q.posixLock(t)
	case "futex":
		return q.futex(t)
	case "wait4", "waitpid", "waitid":
		return q.reaping(t)
	case "vfork", "clone", "clone3":
		return q.vforked(t)
	case "read", "readv", "preadv2", "recv", "recvfrom", "recvmsg", "recvmmsg":
		return q.transfer(t, reading)
	case "write", "writev", "pwritev2", "send", "sendto", "sendmsg", "sendmmsg", "sendfile", "sendfile64":
		return q.transfer(t, writing)
	case "accept", "accept4":
		return q.transfer(t, accepting)
	case "connect":
		return q.transfer(t, connecting)
	case "open", "openat", "openat2", "creat":
		if t.Channel == "wait_for_partner" || t.Channel == "fifo_open" {
			return Wait{Kind: Pipe, what: "the other end of a FIFO to be opened", Unknown: "any process could do that"}
		}
	case "nanosleep", "clock_nanosleep":
		t.Timed = true
		return Wait{Kind: Time, what: "time to pass"}
	case "pause", "sigsuspend", "rt_sigsuspend", "rt_sigtimedwait":
		return Wait{Kind: Signal, what: "a signal"}
	}
	return unknown("the call names nobody")
}

func unknown(why string) Wait { return Wait{Kind: Unknown, Unknown: why} }

// heldBy completes a wait with the result of a search of descriptors.
func (q *inspector) heldBy(w Wait, holders ...[]Party) Wait {
	w.Holders = slices.DeleteFunc(holders, func(parties []Party) bool { return len(parties) == 0 })
	if w.Unknown = q.files.incomplete(); len(w.Holders) == 0 {
		w.Unknown = cmp.Or(w.Unknown, "no process that can be seen from here holds it")
	}
	return w
}

// watched lists the descriptors of poll and its kin.
func (q *inspector) watched(t *Thread, fds []int) (waits []Wait) {
	slices.Sort(fds)
	if fds = slices.Compact(fds); len(fds) == 0 {
		return []Wait{unknown("no descriptor is known to be watched")}
	}
	t.Watching, t.Unlisted = true, max(0, len(fds)-maxWatched)
	for _, fd := range fds[:len(fds)-t.Unlisted] {
		waits = append(waits, q.channel(t, t.descriptor(fd), t.Call.In.FD(int32(fd)), watching))
	}
	return waits
}

// polled is for a poll or select on one descriptor. That is how libpq and Python's sockets
// wait before a read or a write, so it is followed like those.
func (q *inspector) polled(t *Thread, name string) Wait {
	fd, dir := &t.Call.In.FDs[0], watching
	// The first argument of poll is an array of struct pollfd, and the third its timeout.
	if r := t.Call.In.Region(event.Bytes, t.Call.Args[0]); strings.HasSuffix(name, "poll") && t.Call.Args[1] == 1 && r != nil && len(r.Data) >= 6 {
		switch le.Uint16(r.Data[4:]) & (unix.POLLIN | unix.POLLOUT) {
		case unix.POLLIN:
			dir = reading
		case unix.POLLOUT:
			dir = writing
		}
	}
	// A wait whose direction is not known is taken to be one that can end by itself.
	t.Timed = dir == watching || name == "poll" && int32(t.Call.Args[2]) >= 0 || name == "ppoll" && t.Call.Args[2] != 0
	return q.channel(t, t.descriptor(int(fd.Number)), fd, dir)
}

func epollMembers(epoll descriptor) (fds []int) {
	for line := range strings.Lines(epoll.info()) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "tfd:" {
			fds = append(fds, number(words[1]))
		}
	}
	return fds
}

// transfer is for a call whose first argument is the descriptor that it waits on.
func (q *inspector) transfer(t *Thread, dir direction) Wait {
	var fd *event.FD
	if fds := t.Call.In.FDs; len(fds) == 1 { // also inside socketcall
		fd = &fds[0]
	} else if fd = t.Call.In.FD(int32(t.Call.Args[0])); fd == nil {
		return unknown("its descriptor has been closed")
	}
	return q.channel(t, t.descriptor(int(fd.Number)), fd, dir)
}
