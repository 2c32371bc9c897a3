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
	// Partial says that the recording may lack some forks.
	Partial bool
	// Shift has been added to the times of the events, and not to those of the forks.
	Shift uint64

	targets *Targets
	forks   *Forks
	// births has the birth of each descendant by its id, or unborn until its first event.
	births map[uint32]int64
	// others holds the threads whose calls have been left out. late says that one of them
	// then turned out to be a descendant.
	others map[uint32]bool
	late   bool
	now    uint64
}

const unborn = -1

// NewDescendants takes the forks of the whole file, or none if they cannot be known
// ahead. parents has the parent of each process that ran before the recording began.
func NewDescendants(t *Targets, forks *Forks, parents map[uint32]uint32) *Descendants {
	d := &Descendants{targets: t, forks: forks, births: map[uint32]int64{}, others: map[uint32]bool{}}
	children := map[uint32][]uint32{}
	for child, parent := range parents {
		children[parent] = append(children[parent], child)
	}
	var todo []uint32
	for _, pid := range t.Processes {
		todo = append(todo, children[uint32(pid)]...)
	}
	for ; len(todo) > 0; todo = todo[1:] {
		if pid := todo[0]; d.births[pid] != unborn {
			d.births[pid], todo = unborn, append(todo, children[pid]...)
		}
	}
	return d
}

func (d *Descendants) has(t *event.Task) bool {
	return d != nil && (d.is(t.Thread()) || d.is(t.Process()))
}

func (d *Descendants) is(task event.Identity) bool {
	birth, known := d.births[task.ID]
	if birth == unborn {
		d.births[task.ID] = int64(task.Birth)
		return true
	}
	return known && birth == int64(task.Birth)
}

func (d *Descendants) follows(t *event.Task) bool { return d.targets.names(t) || d.has(t) }

func (d *Descendants) Enter(c *event.Call) {
	if !d.follows(&c.Task) {
		d.others[c.TID] = true
	} else if child, forks := d.forks.children[fork{c.TID, c.Entry - d.Shift}]; forks {
		d.births[child] = unborn
	}
	d.Sink.Enter(c)
}

func (d *Descendants) Finish(c *event.Call) {
	if c.Child != 0 && d.forks.children == nil && d.follows(&c.Task) {
		d.births[c.Child], d.late = unborn, d.late || d.others[c.Child]
	}
	d.now = max(d.now, c.Exit)
	d.Sink.Finish(c)
}

func (d *Descendants) Sample(s *event.Sample) {
	if !d.follows(&s.Task) {
		d.others[s.TID] = true
	}
	d.now = max(d.now, s.Time)
	d.Sink.Sample(s)
}

// End adds the caveats to the trace, as notes.
func (d *Descendants) End(t *event.Totals) error {
	for _, text := range d.Caveats() {
		d.Note(&event.Note{Time: d.now, Text: text})
	}
	return d.Sink.End(t)
}

// Caveats say why events of descendants may have been left out. d may be nil.
func (d *Descendants) Caveats() (caveats []string) {
	if d != nil && d.Partial && len(d.others) > 0 {
		caveats = append(caveats, "the recording may lack forks, so descendants of the targets may be among the threads that are left out")
	}
	if d != nil && d.late {
		caveats = append(caveats, "what some children did before their forks returned is left out: replay a file, not a pipe, to see it")
	}
	return caveats
}
