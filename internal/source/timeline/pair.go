package timeline

import (
	"cmp"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

const (
	// sweepEvery is how often, in nanoseconds of the trace, all pending calls
	// are looked at.
	sweepEvery = 10e6
	maxSpare   = 256
)

// pending holds a thread's call, or an io_uring operation, between its records.
type pending struct {
	wire.Builder
	items     []byte // of the entry
	seq       uint16
	active    bool
	announced bool // or never to be
	// waiting says that the exit, which may have the stack, comes at once, and
	// that the sink has yet to hear of the call.
	waiting bool
}

func (t *timeline) newPending() *pending {
	if n := len(t.spare); n > 0 {
		p := t.spare[n-1]
		t.spare = t.spare[:n-1]
		return p
	}
	return &pending{}
}

func (t *timeline) retire(p *pending) {
	if len(t.spare) < maxSpare {
		t.spare = append(t.spare, p)
	}
}

func (t *timeline) thread(tid uint32) *pending {
	if t.recent == nil || t.recent.Call.TID != tid {
		t.recent = t.threads[tid]
	}
	return t.recent
}

func (t *timeline) enter(r wire.Record) error {
	p := t.thread(r.TID())
	switch {
	case p == nil:
		p = t.newPending()
		t.threads[r.TID()] = p
	case p.active && r.Has(wire.ExitMissed):
		t.finish(p, event.NoReturn, r.Time())
	default:
		t.discard(p)
	}
	if err := t.begin(p, r); err != nil {
		return err
	}
	if r.Writer() == wire.AttachWriter && !p.Held {
		p.announced = true
		t.sink.Blocked(&p.Call)
	}
	return nil
}

func (t *timeline) begin(p *pending, r wire.Record) error {
	c := &p.Call
	// Field by field: the copy of a Task that was just put together would stall the CPU.
	c.PID, c.TID, c.Comm = r.PID(), r.TID(), r.Comm()
	c.ThreadBirth, c.ProcessBirth = r.Birth()
	c.ABI, c.CPU, c.Nr = r.ABI(), r.CPU(), r.Number()
	r.Args(&c.Args)
	c.Entry, c.Exit, c.Ret, c.Mark = r.Time(), 0, 0, 0
	c.Outcome = event.Pending
	switch {
	case r.Has(wire.Before):
		c.Origin = event.Before
	case r.Has(wire.Unseen):
		c.Origin = event.Unseen
	default:
		c.Origin = event.Seen
	}
	c.Uring, c.UserData = r.Type() == wire.Submit, 0
	if c.Uring {
		c.UserData = r.UserData()
	}

	p.Reset()
	if items := r.Items(); len(items) > 0 {
		p.items = append(p.items[:0], items...)
		if err := p.Add(p.items, false, t.paths(r)); err != nil {
			return err
		}
	}
	if t.opts.Workload != nil {
		c.Workload = t.opts.Workload(c.Cgroup)
	}
	// An operation that is silent about success cannot be said to be blocked.
	p.seq, p.active, p.announced = r.Seq(), true, r.Has(wire.Silent)
	if p.waiting = p.Held || c.Origin != event.Seen && r.Writer() != wire.AttachWriter; p.waiting {
		p.announced = true
	} else {
		t.show(c)
	}
	return nil
}

func (t *timeline) show(c *event.Call) {
	if c.Stack.PC != 0 && t.resolver != nil {
		c.Stack.MaxFrames, c.Stack.Time = t.opts.MaxFrames, c.Entry
		t.resolver.Resolve(c.PID, &c.Stack)
	}
	t.sink.Enter(c)
}

func (t *timeline) leave(r wire.Record) error {
	p := t.thread(r.TID())
	if p == nil || !p.active || p.seq != r.Seq() {
		// Its entry was counted as lost, but later records may refer to its paths.
		t.orphan.Reset()
		return t.orphan.Add(r.Items(), true, t.paths(r))
	}
	if items := r.Items(); len(items) > 0 {
		if err := p.Add(items, true, t.paths(r)); err != nil {
			return err
		}
	}
	// If the kernel skipped this thread's exit and then its next entry, this is
	// the exit of another call. That takes a context switch.
	if r.Has(wire.Switched) && p.Call.Entry < min(t.entriesMissed, t.exitsMissed) {
		t.finish(p, event.NoReturn, r.Time())
	} else {
		t.end(p, r)
	}
	return nil
}

// end finishes a call as its Exit or Complete says.
func (t *timeline) end(p *pending, r wire.Record) {
	switch {
	case r.Has(wire.NoReturn):
		t.finish(p, event.NoReturn, r.Time())
	case r.Has(wire.Detached):
		t.finish(p, event.Detached, r.Time())
	default:
		p.Call.Ret = r.Ret()
		if r.Has(wire.Replaced) {
			p.Call.In.SetReplaced()
		}
		t.finish(p, event.Returned, r.Time())
	}
}

func (t *timeline) finish(p *pending, outcome event.Outcome, time uint64) {
	if p.waiting {
		t.show(&p.Call)
	}
	p.Call.Outcome, p.Call.Exit, p.active = outcome, time, false
	t.totals.Events++
	t.sink.Finish(&p.Call)
}

// discard gives up p's call, if there is one. Its exit was counted as lost.
func (t *timeline) discard(p *pending) {
	if p == nil || !p.active {
		return
	}
	if p.active = false; !p.waiting {
		t.sink.Discard(&p.Call)
	}
}

func (t *timeline) submit(r wire.Record) error {
	p := t.operations[r.Operation()]
	if p == nil {
		p = t.newPending()
		t.operations[r.Operation()] = p
	}
	t.discard(p)
	return t.begin(p, r)
}

func (t *timeline) complete(r wire.Record) error {
	p := t.operations[r.Operation()]
	if p == nil || p.seq != r.Seq() {
		return nil
	}
	if items := r.Items(); len(items) > 0 {
		if err := p.Add(items, true, t.paths(r)); err != nil {
			return err
		}
	}
	t.end(p, r)
	if !r.Has(wire.More) {
		delete(t.operations, r.Operation())
		t.retire(p)
		return nil
	}
	// Each result of a multishot operation is a call, from the result before.
	c := &p.Call
	c.Outcome, c.Entry, c.Exit, c.Ret, c.Mark = event.Pending, r.Time(), 0, 0, 0
	p.active, p.announced = true, false
	t.sink.Enter(c)
	return nil
}

// sweep announces the calls that are blocked, and forgets the threads that are
// in none: they may be gone.
func (t *timeline) sweep() {
	t.forgetTasks()
	t.recent = nil
	for tid, p := range t.threads {
		if !p.active {
			delete(t.threads, tid)
			t.retire(p)
		}
	}
	for _, p := range t.oldestFirst(func(p *pending) bool {
		return !p.announced && p.Call.Entry+event.BlockedAfter <= t.now
	}) {
		p.announced = true
		t.sink.Blocked(&p.Call)
	}
}

// discardAll is for the end of the stream, which has an exit for every call
// that was truly pending.
func (t *timeline) discardAll() {
	for _, p := range t.oldestFirst(func(*pending) bool { return true }) {
		t.discard(p)
	}
}

// oldestFirst returns the pending calls that match, valid until its next call.
func (t *timeline) oldestFirst(match func(*pending) bool) []*pending {
	t.due = t.due[:0]
	for _, p := range t.threads {
		if p.active && match(p) {
			t.due = append(t.due, p)
		}
	}
	for _, p := range t.operations {
		if match(p) {
			t.due = append(t.due, p)
		}
	}
	slices.SortFunc(t.due, func(a, b *pending) int {
		return cmp.Or(cmp.Compare(a.Call.Entry, b.Call.Entry), cmp.Compare(a.Call.TID, b.Call.TID))
	})
	return t.due
}
