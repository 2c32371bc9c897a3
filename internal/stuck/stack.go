package stuck

import (
	"sync"
	"time"

	"sysreel/internal/event"
	"sysreel/internal/perfevent"
	"sysreel/internal/symbol"
)

// unwinder names frames beside the rest of the work. It can be left behind: the
// files that it reads may be on the very file system that hangs.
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
		if t.Call != nil && u.maxFrames > 0 {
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
	resolver, mapped := symbol.NewResolver(files), map[int]bool{}
	for batch := range u.batches {
		for _, t := range batch {
			if !mapped[t.PID] {
				mapped[t.PID] = true
				for _, m := range perfevent.Mappings(t.PID, t.TID) {
					resolver.Map(&m)
				}
			}
			stack := t.Call.Stack
			stack.MaxFrames = u.maxFrames
			resolver.Resolve(uint32(t.PID), &stack)
			if !u.deliver(t, &stack) {
				return
			}
		}
	}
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
