package stuck

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"sysreel/internal/event"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol"
	"sysreel/internal/symbol/hotspot"
)

// unwinder names frames and reads runtimes in a goroutine of its own. That goroutine can
// be abandoned, because the files that it reads may be on the file system that hangs.
type unwinder struct {
	maxFrames int
	deadline  time.Time
	batches   chan []*subject
	done      chan struct{}

	mu sync.Mutex
	// stacksLeft and runtimesLeft count the threads and the processes that are not done.
	stacksLeft, runtimesLeft int
	found                    []processFindings
	abandoned                bool
}

// inlinesNeed is the time that must be left for the inlined functions of another file to be read.
const inlinesNeed = 400 * time.Millisecond

type processFindings struct {
	pid int
	*findings
}

func newUnwinder(maxFrames int, deadline time.Time) *unwinder {
	u := &unwinder{maxFrames: maxFrames, deadline: deadline, batches: make(chan []*subject, 2), done: make(chan struct{})}
	go u.run()
	return u
}

// add takes threads that are ordered by process. It can be called twice without waiting.
func (u *unwinder) add(threads []*Thread) {
	var batch []*subject
	stacks := 0
	for _, t := range threads {
		if t.status.ended() {
			continue
		}
		if len(batch) == 0 || batch[len(batch)-1].pid != t.PID {
			batch = append(batch, &subject{pid: t.PID, stacks: map[int]event.Stack{}, maxFrames: u.maxFrames, deadline: u.deadline})
		}
		s := batch[len(batch)-1]
		if s.threads = append(s.threads, t); u.wantsStack(t) {
			stacks++
		}
	}
	u.deliver(func() { u.stacksLeft, u.runtimesLeft = u.stacksLeft+stacks, u.runtimesLeft+len(batch) })
	u.batches <- batch
}

func (u *unwinder) wantsStack(t *Thread) bool {
	return u.maxFrames > 0 && (t.status.state != 'R' || len(t.samples) > 0)
}

func (u *unwinder) run() {
	defer close(u.done)
	files := symbol.NewFiles()
	defer files.Close()
	resolver := symbol.NewLive(files)
	java := hotspot.New(resolver.Exports, func(note string) {
		u.deliver(func() { u.found = append(u.found, processFindings{findings: &findings{notes: []string{note}}}) })
	})
	resolver.AddRuntime(java)
	for batch := range u.batches {
		for _, s := range batch {
			s.resolver, s.java, s.mappings = resolver, java, perfevent.Mappings(s.pid, s.threads[0].TID)
			for _, m := range s.mappings {
				resolver.Map(&m)
			}
			// A JVM's locks come first: its stacks take long to name, and a deadlock matters more.
			if !u.read(s, readJava) || !u.unwindThreads(s) || !u.readRuntimes(s) {
				return
			}
		}
	}
}

// unwindThreads returns false if the unwinder has been abandoned.
func (u *unwinder) unwindThreads(s *subject) bool {
	for _, t := range s.threads {
		if !u.wantsStack(t) {
			continue
		}
		if time.Until(u.deadline) < inlinesNeed {
			s.resolver.Hurry()
		}
		if spots := s.spots(t); spots != nil {
			s.stacks[t.TID] = spots[0].Stack
			if !u.deliver(func() { t.Stack, t.Spots, u.stacksLeft = spots[0].Stack, spots, u.stacksLeft-1 }) {
				return false
			}
			continue
		}
		var stack event.Stack
		if t.Call != nil {
			stack = t.Call.Stack
		} else {
			stack = stackOutsideCall(t)
		}
		stack.MaxFrames = u.maxFrames
		s.resolver.Resolve(uint32(t.PID), &stack)
		// Without the frame pointer, the end of a stack cannot be told from a break in it.
		stack.Cut = stack.Cut || t.Call == nil && len(stack.Frames) > 0
		s.stacks[t.TID] = stack
		if !u.deliver(func() { t.Stack, u.stacksLeft = event.Stack{Frames: stack.Frames, Cut: stack.Cut}, u.stacksLeft-1 }) {
			return false
		}
	}
	return true
}

// readRuntimes returns false if the unwinder has been abandoned.
func (u *unwinder) readRuntimes(s *subject) bool {
	for _, read := range runtimes {
		if !u.read(s, read) {
			return false
		}
	}
	return u.deliver(func() { u.runtimesLeft-- })
}

// read returns false if the unwinder has been abandoned.
func (u *unwinder) read(s *subject, reader func(*subject) *findings) bool {
	f := reader(s)
	return f == nil || u.deliver(func() { u.found = append(u.found, processFindings{s.pid, f}) })
}

// stackOutsideCall is for a thread that is stopped, or sleeps in a page fault. /proc has
// only its program counter and stack pointer, which are enough for code that needs no
// frame pointer.
func stackOutsideCall(t *Thread) (s event.Stack) {
	words := strings.Fields(procFile("%d/task/%d/syscall", t.PID, t.TID))
	if len(words) < 3 {
		return s
	}
	s.SP, _ = strconv.ParseUint(words[len(words)-2], 0, 64)
	s.PC, _ = strconv.ParseUint(words[len(words)-1], 0, 64)
	// A low stack may be that of 32-bit code, which would be unwound wrongly.
	if s.SP > math.MaxUint32 {
		s.Memory = make([]byte, stackBytes)
		s.Memory = s.Memory[:readMemory(t.TID, s.SP, s.Memory)]
	}
	if statusOf(t.PID, t.TID) != t.status {
		return event.Stack{}
	}
	return s
}

// deliver runs store, unless the unwinder has been abandoned.
func (u *unwinder) deliver(store func()) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.abandoned {
		store()
	}
	return !u.abandoned
}

// finish waits until all is done or the deadline has passed. After that, the fields of u
// no longer change.
func (u *unwinder) finish() {
	close(u.batches)
	select {
	case <-u.done:
	case <-time.After(time.Until(u.deadline)):
	}
	u.deliver(func() { u.abandoned = true })
}
