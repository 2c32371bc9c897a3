package hotspot

import "slices"

// WaitKind says how a Java thread waits.
type WaitKind uint8

// The kinds.
const (
	Entering WaitKind = iota + 1 // a synchronized block or method
	Waiting                      // in Object.wait
	Locking                      // a lock of java.util.concurrent that can have an owner
	Parked                       // on any other object of java.util.concurrent
)

// Wait is what a Java thread waits for. Thread ids are those of the JVM's PID namespace.
type Wait struct {
	TID  int
	Kind WaitKind
	// Object is the address of a Java object, and Class is its class. They are 0 and "" if
	// they could not be read.
	Object uint64
	Class  string
	// Owner is the thread that holds the lock, or 0 if that is not known.
	Owner int
}

// A thread is a JavaThread.
type thread struct {
	addr  uint64
	tid   int
	stack span
}

// lockReader finds the waits of one moment.
type lockReader struct {
	*vm
	threads                []thread
	blocker, owner, native *field
}

// Waits returns what the threads of a JVM wait for now. A result is meaningful only if its
// thread has slept all through the call. ok is false if the process is no JVM that is known.
func (r *Runtime) Waits(pid uint32) (waits []Wait, ok bool) {
	v := r.vm(pid)
	if v == nil {
		return nil, false
	}
	return v.waits(), true
}

func (v *vm) waits() (waits []Wait) {
	l := lockReader{
		vm: v, threads: v.threads(),
		blocker: newField("java.lang.Thread", "parkBlocker"), native: newField("java.lang.Thread", "eetop"),
		owner: newField("java.util.concurrent.locks.AbstractOwnableSynchronizer", "exclusiveOwnerThread"),
	}
	for _, t := range l.threads {
		// A collection moves objects, so that two readings would differ.
		if w := l.waitOf(t); w.Kind != 0 && w == l.waitOf(t) {
			waits = append(waits, w)
		}
	}
	return waits
}

func (v *vm) threads() (threads []thread) {
	const maxThreads = 1 << 16
	t := v.tables
	list := v.word(t.get("ThreadsSMRSupport::_java_thread_list"))
	array := v.read(v.word(list+t.get("ThreadsList::_threads")), wordSize*min(v.u32(list+t.get("ThreadsList::_length")), maxThreads))
	for i := range uint64(len(array)) / wordSize {
		addr := array.word(wordSize * i)
		base, size := v.word(addr+t.get("JavaThread::_stack_base")), v.word(addr+t.get("JavaThread::_stack_size"))
		if tid := v.u32(v.word(addr+t.get("JavaThread::_osthread")) + t.get("OSThread::_thread_id")); tid != 0 {
			threads = append(threads, thread{addr, int(tid), span{base - size, base}})
		}
	}
	return threads
}

func (l *lockReader) waitOf(th thread) Wait {
	t, w := l.tables, Wait{TID: th.tid}
	objectOf := func(monitor uint64) uint64 { return l.word(l.word(monitor + t.get("ObjectMonitor::_object"))) }
	if monitor := l.word(th.addr + t.get("JavaThread::_current_pending_monitor")); monitor != 0 {
		w.Kind, w.Object = Entering, objectOf(monitor)
		// A thread that has just got the monitor may yet be held up, as by a collection.
		if w.Owner = l.monitorOwner(monitor, w.Object); w.Owner == th.tid {
			return Wait{}
		}
	} else if monitor := l.word(th.addr + t.get("JavaThread::_current_waiting_monitor")); monitor != 0 {
		w.Kind, w.Object = Waiting, objectOf(monitor)
	} else if !l.parked(th) {
		return Wait{}
	} else if w.Object = l.reference(l.word(l.word(th.addr+t.get("JavaThread::_threadObj"))), l.blocker); w.Object == 0 {
		return Wait{}
	} else if l.fieldAddress(w.Object, l.owner) == 0 {
		w.Kind = Parked
	} else {
		owner := l.word(l.fieldAddress(l.reference(w.Object, l.owner), l.native))
		w.Kind, w.Owner = Locking, l.find(func(t thread) bool { return t.addr == owner })
	}
	if w.Class = l.className(l.classOf(w.Object)); w.Class == "" {
		w.Object = 0
	}
	return w
}

// parked tells a thread in LockSupport.park from one that is held up on its way in or out.
func (l *lockReader) parked(th thread) bool {
	t := l.tables
	return l.u32(l.word(th.addr+t.get("JavaThread::_osthread"))+t.get("OSThread::_state")) == t.get("CONDVAR_WAIT")
}

// monitorOwner returns a thread's id, or 0. A monitor that was made for a lock which was held
// already does not name the thread. It points into that thread's stack, or with
// -XX:LockingMode=2 the thread lists the object.
func (l *lockReader) monitorOwner(monitor, object uint64) int {
	t := l.tables
	owner := l.word(monitor + t.get("ObjectMonitor::_owner"))
	if anonymous, ok := t.values["ObjectMonitor::ANONYMOUS_OWNER"]; !ok || owner != anonymous {
		return l.find(func(t thread) bool { return t.addr == owner || t.stack.has(owner) })
	}
	const maxLocks = 8
	return l.find(func(th thread) bool {
		stack := th.addr + t.get("JavaThread::_lock_stack")
		first, top := stack+t.get("LockStack::_base[0]"), th.addr+l.u32(stack+t.get("LockStack::_top"))
		for at := first; object != 0 && at < min(top, first+wordSize*maxLocks); at += wordSize {
			if l.word(at) == object {
				return true
			}
		}
		return false
	})
}

func (l *lockReader) find(match func(thread) bool) int {
	if i := slices.IndexFunc(l.threads, match); i >= 0 {
		return l.threads[i].tid
	}
	return 0
}
