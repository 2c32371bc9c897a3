package strace

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// census is a sink that notes, on the way to Lines, which threads are alive. It
// knows of a thread from its first event.
type census struct {
	*output.Lines
	alive map[uint32]struct{}
	last  uint32 // a thread that is in alive, or 0
	// crowdedUntil is when the last thread ended that was not the only one.
	crowdedUntil uint64
}

func (c *census) Enter(call *event.Call) {
	c.see(call.TID)
	c.Lines.Enter(call)
}

func (c *census) Sample(s *event.Sample) {
	c.see(s.TID)
	c.Lines.Sample(s)
}

func (c *census) Signal(s *event.Signal) {
	c.see(s.TID)
	c.Lines.Signal(s)
}

func (c *census) Exit(e *event.Exit) {
	c.see(e.TID)
	c.Lines.Exit(e)
	if len(c.alive) > 1 {
		c.crowdedUntil = e.Time
	}
	delete(c.alive, e.TID)
	c.last = 0
}

func (c *census) see(tid uint32) {
	if tid != c.last {
		c.alive[tid], c.last = struct{}{}, tid
	}
}

// alone reports whether t has been the only thread since that time.
func (c *census) alone(t *event.Task, since uint64) bool {
	return len(c.alive) <= 1 && t.TID == t.PID && since > c.crowdedUntil
}
