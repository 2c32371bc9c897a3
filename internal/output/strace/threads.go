package strace

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// threadTracker is a sink that notes, on the way to Lines, which threads are alive. It
// knows of a thread from its first event.
type threadTracker struct {
	*output.Lines
	alive map[uint32]struct{}
	last  uint32 // a thread that is in alive, or 0
	// lastOverlap is the last time at which a thread ended while others were alive.
	lastOverlap uint64
	// crowded says that alive was once full, so that some threads are not known.
	crowded bool
}

// maxAlive bounds the memory of a trace that shows no exits.
const maxAlive = 1 << 16

func (c *threadTracker) Enter(call *event.Call) {
	c.see(call.Thread().Key())
	c.Lines.Enter(call)
}

func (c *threadTracker) Sample(s *event.Sample) {
	c.see(s.Thread().Key())
	c.Lines.Sample(s)
}

func (c *threadTracker) Signal(s *event.Signal) {
	c.see(s.Thread().Key())
	c.Lines.Signal(s)
}

func (c *threadTracker) Exit(e *event.Exit) {
	c.see(e.Thread().Key())
	c.Lines.Exit(e)
	if len(c.alive) > 1 {
		c.lastOverlap = e.Time
	}
	delete(c.alive, e.Thread().Key())
	c.last = 0
}

func (c *threadTracker) see(tid uint32) {
	if len(c.alive) >= maxAlive {
		c.crowded = true
	} else if tid != c.last {
		c.alive[tid], c.last = struct{}{}, tid
	}
}

// alone reports whether t has been the only thread since that time.
func (c *threadTracker) alone(t *event.Task, since uint64) bool {
	return !c.crowded && len(c.alive) <= 1 && t.TID == t.PID && since > c.lastOverlap
}
