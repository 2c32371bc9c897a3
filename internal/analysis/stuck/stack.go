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
)

// unwinder names frames in a goroutine of its own. That goroutine can be abandoned,
// because the files that it reads may be on the file system that hangs.
type unwinder struct {
	maxFrames int
	batches   chan []*Thread
	done      chan struct{}

	mu        sync.Mutex
	left      int
	abandoned bool
}

func newUnwinder(maxFrames int) *unwinder {
	u := &unwinder{maxFrames: maxFrames, batches: make(chan []*Thread, 2), done: make(chan struct{})}
	go u.run()
	return u
}

// add can be called twice without waiting.
func (u *unwinder) add(threads []*Thread) {
	var batch []*Thread
	for _, t := range threads {
		if u.maxFrames > 0 && t.status.state != 'R' && !t.status.ended() {
			batch = append(batch, t)
		}
	}
	u.mu.Lock()
	u.left += len(batch)
	u.mu.Unlock()
	u.batches <- batch
}

func (u *unwinder) run() {
	defer close(u.done)
	files := symbol.NewFiles()
	defer files.Close()
	resolver, mapped := symbol.NewLive(files), map[int]bool{}
	for batch := range u.batches {
		for _, t := range batch {
			if !mapped[t.PID] {
				mapped[t.PID] = true
				for _, m := range perfevent.Mappings(t.PID, t.TID) {
					resolver.Map(&m)
				}
			}
			var stack event.Stack
			if t.Call != nil {
				stack = t.Call.Stack
			} else {
				stack = stackOutsideCall(t)
			}
			stack.MaxFrames = u.maxFrames
			resolver.Resolve(uint32(t.PID), &stack)
			// Without the frame pointer, the end of a stack cannot be told from a break in it.
			stack.Cut = stack.Cut || t.Call == nil && len(stack.Frames) > 0
			if !u.deliver(t, &stack) {
				return
			}
		}
	}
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

func (u *unwinder) deliver(t *Thread, s *event.Stack) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.abandoned {
		t.Stack = event.Stack{Frames: s.Frames, Cut: s.Cut}
		u.left--
	}
	return !u.abandoned
}

// finish returns how many stacks were not done by the deadline.
func (u *unwinder) finish(deadline time.Time) int {
	close(u.batches)
	select {
	case <-u.done:
	case <-time.After(time.Until(deadline)):
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.abandoned = true
	return u.left
}
