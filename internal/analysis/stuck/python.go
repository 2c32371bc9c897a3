package stuck

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/symbol/python"
)

// readPython adds the Python frames of each thread, and says who holds the GIL and who waits for it.
func readPython(s *subject) *findings {
	f := &findings{stacks: map[int]event.Stack{}, waits: map[int]runtimeWait{}, remarks: map[int]string{}}
	rt := python.New(func(text string) { f.notes = append(f.notes, text) })
	for i := range s.mappings {
		rt.Map(&s.mappings[i])
	}
	if rt.Refuses(uint32(s.pid)) {
		return f
	}
	var threads []pythonThread
	for _, t := range s.threads {
		if time.Now().After(s.deadline) {
			break
		}
		if found := python.FindThread(s, robustList(t.TID)); found != nil {
			threads = append(threads, pythonThread{t, found})
		}
	}
	if len(threads) == 0 {
		return nil
	}
	f.findGIL(threads)
	f.findPythonLocks(s, threads)
	if s.maxFrames == 0 {
		return f
	}
	f.spots = samplePython(s, threads, rt)
	for _, t := range threads {
		if f.spots[t.TID] == nil && time.Now().Before(s.deadline) {
			f.addPythonStack(s, t, rt)
		}
	}
	return f
}

type pythonThread struct {
	*Thread
	python *python.Thread
}

func (f *findings) addPythonStack(s *subject, t pythonThread, rt *python.Runtime) {
	native := s.stacks[t.TID]
	stack := event.Stack{Runtime: t.python.Frames(s.maxFrames)}
	if stack.Runtime == nil {
		f.notes = append(f.notes, fmt.Sprintf("the Python stack of thread %d changes too fast to be read: use record -g", t.TID))
		return
	}
	// The two stacks are read at different times, so they fit only if the thread has not moved on between.
	if (t.stillAsleep() || f.waits[t.TID].steady) && len(native.Frames) > 0 {
		copied := stack.Runtime
		stack = native
		stack.Runtime, stack.Frames = copied, nil
		// The resolver has no runtimes here, so it is asked for room for the frames that will be folded.
		stack.MaxFrames = 8 * s.maxFrames
		s.resolver.Resolve(uint32(s.pid), &stack)
	}
	f.stacks[t.TID] = s.withPythonFrames(stack, rt)
}

func (s *subject) withPythonFrames(stack event.Stack, rt *python.Runtime) event.Stack {
	rt.Rewrite(uint32(s.pid), &stack)
	return event.Stack{Frames: slices.Clone(stack.Frames[:min(len(stack.Frames), s.maxFrames)]), Cut: stack.Cut || len(stack.Frames) > s.maxFrames}
}

// samplePython reads the Python stack of each running thread a few times. Its native samples
// would only name the interpreter.
func samplePython(s *subject, threads []pythonThread, rt *python.Runtime) map[int][]Spot {
	const rounds, pause = 8, time.Millisecond
	running := slices.DeleteFunc(slices.Clone(threads), func(t pythonThread) bool { return t.status.state != 'R' })
	running = running[:min(len(running), maxSampled)]
	stacks := map[int][]event.Stack{}
	for round := 0; round < rounds && len(running) > 0; round++ {
		if round > 0 {
			// With many busy processes, the pauses would leave no time for the stacks of the last ones.
			if time.Until(s.deadline) < inlinesNeed {
				break
			}
			time.Sleep(pause)
		}
		for _, t := range running {
			if copied := t.python.Frames(s.maxFrames); copied != nil {
				if stack := s.withPythonFrames(event.Stack{Runtime: copied}, rt); len(stack.Frames) > 0 {
					stacks[t.TID] = append(stacks[t.TID], stack)
				}
			}
		}
	}
	spots := map[int][]Spot{}
	for tid, found := range stacks {
		spots[tid] = spotsOf(found)
	}
	return spots
}

// stillAsleep reports whether the thread has not run since before its call was read.
func (t pythonThread) stillAsleep() bool {
	return t.status.state != 'R' && statusOf(t.PID, t.TID) == t.status
}

func (t pythonThread) inFutex() bool { return t.Call != nil && t.name == "futex" }

// findGIL keeps the interpreters of a process apart, since each can have a lock of its own.
func (f *findings) findGIL(threads []pythonThread) {
	locks, holders := make([]python.GIL, len(threads)), map[uint64][]pythonThread{}
	for i, t := range threads {
		if locks[i] = t.python.GIL(); locks[i].Held {
			holders[locks[i].Addr] = append(holders[locks[i].Addr], t)
		}
	}
	for i, t := range threads {
		// Several seem to hold a lock that changed hands while they were read.
		holder := holders[locks[i].Addr]
		if locks[i].Held && len(holder) == 1 {
			f.remarks[t.TID] = "holds the GIL"
		}
		if !t.inFutex() || !locks[i].Awaited(t.Call.Args[0]) || locks[i].Held {
			continue
		}
		// The wait times out every few milliseconds, only to begin again. It cannot end while the holder sleeps.
		w := runtimeWait{Wait: Wait{Kind: GIL, Object: fmt.Sprintf("%#x", locks[i].Addr), what: "the GIL", relation: "held by"}}
		if len(holder) == 1 {
			w.Holders, w.steady = [][]Party{{holder[0].Party}}, holder[0].stillAsleep()
		} else {
			w.Unknown = "it is changing hands, or its holder runs no Python code"
		}
		f.waits[t.TID] = w
	}
}

// findPythonLocks explains the waits for the locks of the module threading.
func (f *findings) findPythonLocks(s *subject, threads []pythonThread) {
	byIdent := map[uint64]Party{}
	for _, t := range threads {
		byIdent[t.python.Ident] = t.Party
	}
	for _, t := range threads {
		if _, explained := f.waits[t.TID]; explained || !t.inFutex() || time.Now().After(s.deadline) {
			continue
		}
		lock, found := t.python.AwaitedLock(t.Call.Args[0], stackOutsideCall(t.Thread).Memory)
		if !found || !t.stillAsleep() {
			continue
		}
		object := fmt.Sprintf("%#x", lock.Addr)
		w := Wait{Kind: Mutex, Object: object, what: "the threading.RLock at " + object, relation: "held by"}
		if owner, known := byIdent[lock.Owner]; !lock.Reentrant {
			w.Kind, w.what = Semaphore, "the threading.Lock at "+object
			w.Unknown = "Python records no owner of a Lock, on which its events, conditions and queues wait too"
		} else if known {
			w.Holders = [][]Party{{owner}}
		} else {
			w.Unknown = "its owner has ended, or runs no Python code"
		}
		f.waits[t.TID] = runtimeWait{Wait: w, timed: t.Call.Args[3] != 0}
	}
}

// robustList returns the head of a thread's robust futexes, or 0.
func robustList(tid int) (head uint64) {
	var size uintptr
	_, _, _ = unix.Syscall(unix.SYS_GET_ROBUST_LIST, uintptr(tid), uintptr(unsafe.Pointer(&head)), uintptr(unsafe.Pointer(&size)))
	return head
}
