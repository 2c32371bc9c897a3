package event

// maxID is the kernel's PID_MAX_LIMIT.
const maxID = 1 << 22

// leastCertain is greater than any inferred birth.
const leastCertain = 1 << 15

// ShiftBirths goes with a shift of the times of t's trace.
func (t *Task) ShiftBirths(by uint64) {
	if t.ThreadBirth >= leastCertain {
		t.ThreadBirth += uint32(by)
	}
	if t.ProcessBirth >= leastCertain {
		t.ProcessBirth += uint32(by)
	}
}

// MayBeBornIn reports whether the task can have been created between those times.
func (id Identity) MayBeBornIn(from, to uint64) bool {
	return id.Birth < leastCertain || uint64(id.Birth-uint32(from)) <= to-from
}

// InferBirths returns a sink that gives births to the tasks of a source that has
// none. An id belongs to a new task once it begins a call after its exit. A sample
// proves nothing, since a thread's last context switch follows its exit.
func InferBirths(next Sink) Sink { return &birthInferrer{Sink: next} }

type birthInferrer struct {
	Sink
	threads, processes lives
}

// lives is indexed by id. An element is twice the number of times that the id has
// been reused, plus one if its last owner has exited.
type lives []uint16

func (l lives) birth(id uint32) uint32 {
	if int(id) < len(l) {
		return uint32(l[id] >> 1)
	}
	return 0
}

func (l lives) revive(id uint32) {
	if int(id) < len(l) {
		l[id] += l[id] & 1
	}
}

func (l *lives) end(id uint32) {
	if id >= maxID {
		return
	}
	if missing := int(id) + 1 - len(*l); missing > 0 {
		*l = append(*l, make([]uint16, missing)...)
	}
	(*l)[id] |= 1
}

func (b *birthInferrer) label(t *Task) {
	t.ProcessBirth = b.processes.birth(t.PID)
	if t.ThreadBirth = t.ProcessBirth; t.TID != t.PID {
		t.ThreadBirth = b.threads.birth(t.TID)
	}
}

func (b *birthInferrer) Enter(c *Call) {
	b.processes.revive(c.PID)
	b.threads.revive(c.TID)
	b.label(&c.Task)
	b.Sink.Enter(c)
}

func (b *birthInferrer) Sample(s *Sample) {
	b.label(&s.Task)
	b.Sink.Sample(s)
}

func (b *birthInferrer) Signal(s *Signal) {
	b.label(&s.Task)
	b.Sink.Signal(s)
}

func (b *birthInferrer) Exit(e *Exit) {
	if e.Process {
		// A process exits once, so an earlier exit was another's.
		b.processes.revive(e.PID)
	}
	b.label(&e.Task)
	if b.threads.end(e.TID); e.Process {
		b.processes.end(e.PID)
	}
	b.Sink.Exit(e)
}

// Forks gives births to the tasks of a source that reports every fork.
type Forks struct{ ids lives }

// Fork notes that an id has gone to a new task.
func (f *Forks) Fork(id uint32) {
	f.ids.end(id)
	f.ids.revive(id)
}

// Label sets the births of t.
func (f *Forks) Label(t *Task) {
	t.ThreadBirth, t.ProcessBirth = f.ids.birth(t.TID), f.ids.birth(t.PID)
}
