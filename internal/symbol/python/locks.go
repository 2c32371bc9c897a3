package python

import "bytes"

// GIL is the state of an interpreter's global lock.
type GIL struct {
	Addr uint64
	// Held says that the thread which was asked holds it.
	Held bool
}

// Awaited reports whether a futex is that of the condition on which threads wait for the lock.
func (g GIL) Awaited(futex uint64) bool {
	const condition, size = 32, 48
	return g.Addr != 0 && futex-(g.Addr+condition) < size
}

// GIL returns the lock of the thread's interpreter, or the zero value if it is not found.
func (t *Thread) GIL() GIL {
	interpreter := t.word(t.state + 16)
	var addr uint64
	switch t.Minor {
	case 9, 10:
		addr = t.word(interpreter+16) + 352
	case 11:
		addr = t.word(interpreter+40) + 360
	case 12:
		addr = t.word(interpreter + 384)
	default:
		addr = t.word(interpreter + 16)
	}
	b := t.read(addr, 20)
	if b == nil || le.Uint32(b[16:]) > 1 {
		return GIL{}
	}
	lastHolder, locked := le.Uint64(b[8:]), le.Uint32(b[16:]) == 1
	return GIL{Addr: addr, Held: locked && lastHolder == t.state}
}

// Lock is a lock of the module threading.
type Lock struct {
	Addr uint64
	// Only an RLock is Reentrant, and has an Owner, which is the Ident of a thread.
	Reentrant bool
	Owner     uint64
}

// AwaitedLock returns the lock on whose futex the thread sleeps, given the top of its native stack.
func (t *Thread) AwaitedLock(futex uint64, stack []byte) (Lock, bool) {
	const lockField, searched, lowest = 16, 1024, 1 << 16
	// A lock that is a PyMutex is waited for in a parking lot, whose entry has the address of
	// the mutex just before a semaphore.
	if t.Minor >= 13 {
		if lock, ok := t.lockAt(t.word(futex-8) - lockField); ok {
			return lock, true
		}
	}
	// Any other points to its semaphore. Nothing points back, but the C functions that wait
	// have saved the address of the lock.
	for stack = stack[:min(len(stack), searched)]; len(stack) >= 8; stack = stack[8:] {
		if addr := le.Uint64(stack); addr >= lowest && addr%8 == 0 && t.word(addr+lockField) == futex {
			if lock, ok := t.lockAt(addr); ok {
				return lock, true
			}
		}
	}
	return Lock{}, false
}

func (t *Thread) lockAt(addr uint64) (Lock, bool) {
	const tpName, owner = 24, 24
	name := t.word(t.word(addr+obType) + tpName)
	is := func(text string) bool { return bytes.Equal(t.read(name, len(text)), []byte(text)) }
	if is("_thread.RLock\x00") {
		return Lock{Addr: addr, Reentrant: true, Owner: t.word(addr + owner)}, true
	}
	return Lock{Addr: addr}, is("_thread.lock\x00")
}
