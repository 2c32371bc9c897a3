package stuck

import (
	"fmt"
	"os"
)

// From linux/futex.h.
const (
	futexWait, futexLockPI, futexWaitBitset, futexLockPI2 = 0, 6, 9, 13
	futexPrivate, futexRealtime                           = 128, 256
	futexWaiters, futexOwner                              = 1 << 31, 1<<30 - 1
)

// The bits of a glibc mutex's kind.
const (
	mutexType, mutexRecursive = 3, 1
	mutexRobust, mutexShared  = 16, 128
	mutexElision              = 256 | 512
	// contended is the lock word of a plain mutex that has waiters.
	contended = 2
)

// glibcMutex is the start of a pthread_mutex_t, whose layout is part of glibc's ABI.
type glibcMutex struct{ lock, count, owner, users, kind uint32 }

func parseMutex(b []byte, compat bool) glibcMutex {
	m := glibcMutex{le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:]), le.Uint32(b[12:]), le.Uint32(b[16:])}
	if compat {
		m.users, m.kind = m.kind, m.users
	}
	return m
}

// isHeld reports whether every field is as in a locked mutex on which a thread would make
// that futex call. A futex is only a word of memory, so there is no other way to recognize
// a mutex.
func (m glibcMutex) isHeld(value uint32, private bool) bool {
	const maxID, maxUsers = 1 << 22, 1 << 22
	switch {
	case m.lock != value, m.owner == 0, m.owner > maxID, m.users == 0, m.users > maxUsers,
		m.kind&^(mutexType|mutexRobust|mutexShared|mutexElision) != 0:
		return false
	case m.kind&mutexRobust != 0:
		return value == futexWaiters|m.owner && !private
	}
	return value == contended && private == (m.kind&mutexShared == 0) && (m.count > 0) == (m.kind&mutexType == mutexRecursive)
}

func (q *inspector) futex(t *Thread) Wait {
	addr, op, value := t.Call.Args[0], uint32(t.Call.Args[1]), uint32(t.Call.Args[2])
	private := op&futexPrivate != 0
	t.Timed = t.Call.Args[3] != 0
	object := fmt.Sprintf("%#x", addr)

	var b [20]byte
	n := readMemory(t.TID, addr, b[:])
	if n == 0 {
		return Wait{Kind: Futex, Object: object, what: "a futex", Unknown: "its memory could not be read"}
	}
	m := parseMutex(b[:], t.Call.ABI != q.native)
	switch op &^ (futexPrivate | futexRealtime) {
	case futexLockPI, futexLockPI2:
		return q.mutex(t, object, int(m.lock&futexOwner), private)
	case futexWait, futexWaitBitset:
		if n == len(b) && m.isHeld(value, private) {
			return q.mutex(t, object, int(m.owner), private)
		}
		// pthread_join waits for the kernel to clear the word that holds the thread's id.
		// A small value is as likely to be the state of a lock as a thread's id.
		if other := q.sibling(t, int(value)); other != nil && other != t && !private && m.lock == value && value > contended {
			return Wait{Kind: Join, what: "the end of thread", Holders: [][]Party{{other.Party}}}
		}
	}
	return Wait{Kind: Futex, Object: object, what: "a futex", Unknown: "it records no owner, like a condition variable or a runtime's own lock"}
}

func (q *inspector) mutex(t *Thread, object string, owner int, private bool) Wait {
	w := Wait{Kind: Mutex, Object: object, what: "the mutex at " + object, relation: "held by"}
	if other := q.sibling(t, owner); other != nil {
		w.Holders = [][]Party{{other.Party}}
	} else if private {
		w.Unknown = fmt.Sprintf("it names thread %d, which is not in this process: that has ended, or held it at a fork", owner)
	} else if p, ok := q.neighbour(t, owner); ok {
		w.Holders = [][]Party{{p}}
	} else {
		w.Unknown = fmt.Sprintf("it names thread %d, which was not found", owner)
	}
	return w
}

// sibling finds a living thread of t's process by its id in t's PID namespace.
func (q *inspector) sibling(t *Thread, inner int) *Thread { return q.living[innerID{t.PID, inner}] }

// neighbour finds a thread of another process in t's PID namespace.
func (q *inspector) neighbour(t *Thread, inner int) (Party, bool) {
	namespace := func(pid int) string {
		name, _ := os.Readlink(procPath("%d/ns/pid", pid))
		return name
	}
	own := namespace(t.PID)
	if own == "" {
		return Party{}, false
	}
	if own == namespace(os.Getpid()) {
		pid := number(field(procFile("%d/status", inner), "Tgid"))
		return Party{pid, inner, commOf(pid, inner)}, pid != 0 && !statusOf(pid, inner).ended()
	}
	for _, other := range q.Threads {
		if other.status.inner == inner && !other.status.ended() && namespace(other.PID) == own {
			return other.Party, true
		}
	}
	return Party{}, false
}
