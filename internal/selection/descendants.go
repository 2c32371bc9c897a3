package selection

import "sysreel/internal/event"

// Forks is a sink that notes which call started which thread. A call names its child
// only when it returns, and the child often runs before that: always after a vfork.
// So a replay collects the forks in a pass of their own, if it can read its file twice.
type Forks struct {
	event.Ignore
	children map[fork]uint32
}

// fork identifies a call by its thread and its time of entry.
type fork struct {
	tid   uint32
	entry uint64
}

func (f *Forks) Finish(c *event.Call) {
	if c.Child == 0 {
		return
	}
	if f.children == nil {
		f.children = map[fork]uint32{}
	}
	f.children[fork{c.TID, c.Entry}] = c.Child
}

// Descendants is a sink that follows, through a recording, the threads that the named
// targets start, and those that these start in turn. It passes every event on.
type Descendants struct {
	// Sink is the next stage, which the caller sets.
	event.Sink
	// Late counts the children that had made calls before their forks were known.
	// Those calls were left out.
	Late int

	targets *Targets
	forks   *Forks
	// followed is true for the id of each descendant, and false for that of each other
	// thread that has made a call.
	followed map[uint32]bool
}

// NewDescendants takes the forks of the whole file, or none if they cannot be known
// ahead. parents has the parent of each process that ran before the recording began.
func NewDescendants(t *Targets, forks *Forks, parents map[uint32]uint32) *Descendants {
	d := &Descendants{targets: t, forks: forks, followed: map[uint32]bool{}}
	children := map[uint32][]uint32{}
	for child, parent := range parents {
		children[parent] = append(children[parent], child)
	}
	var todo []uint32
	for _, pid := range t.Processes {
		todo = append(todo, children[uint32(pid)]...)
	}
	for ; len(todo) > 0; todo = todo[1:] {
		if pid := todo[0]; !d.followed[pid] {
			d.followed[pid], todo = true, append(todo, children[pid]...)
		}
	}
	return d
}

func (d *Descendants) has(t *event.Task) bool {
	return d != nil && (d.followed[t.TID] || d.followed[t.PID])
}

// adopt also ends the claim of an earlier thread that had the child's id.
func (d *Descendants) adopt(c *event.Call, child uint32) {
	if d.targets.names(&c.Task) || d.has(&c.Task) {
		d.followed[child] = true
	} else {
		delete(d.followed, child)
	}
}

func (d *Descendants) Enter(c *event.Call) {
	if child, forks := d.forks.children[fork{c.TID, c.Entry}]; forks {
		d.adopt(c, child)
	}
	if _, known := d.followed[c.TID]; !known && !d.targets.names(&c.Task) && !d.has(&c.Task) {
		d.followed[c.TID] = false
	}
	d.Sink.Enter(c)
}

func (d *Descendants) Finish(c *event.Call) {
	if c.Child != 0 && d.forks.children == nil {
		followed, seen := d.followed[c.Child]
		if d.adopt(c, c.Child); seen && !followed && d.followed[c.Child] {
			d.Late++
		}
	}
	d.Sink.Finish(c)
}
