package top

import (
	"slices"
	"sync"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
)

const (
	// maxEnded is how many processes keep their own rows after they have ended.
	maxEnded = 1024
	// foldedName is the name of the row that sums up the other ended processes.
	foldedName = "(older, ended)"
)

// Source holds the functions by which a meter reads the kernel's counts.
type Source struct {
	// Read passes on what has been counted since the last time, and forgets the
	// processes that have ended.
	Read func(add func(*event.Tally), ended map[event.Identity]bool) error
	// Exists reports whether the process that had an id at some time still has it.
	Exists func(pid uint32, at uint64) bool
}

// process has the counts of one process.
type process struct {
	pid      uint32
	latest   uint64 // the time of its last call
	comm     string
	workload *event.Workload
	named    uint64 // when comm was read
	ended    bool
	calls    map[string]*syscallCounts
}

// syscallCounts has the counts of one syscall.
type syscallCounts struct{ recent, total stats }

func (p *process) countsOf(name string) *syscallCounts {
	a := p.calls[name]
	if a == nil {
		a = &syscallCounts{}
		p.calls[name] = a
	}
	return a
}

// Meter keeps counts by process and syscall, for the last interval and in all.
// As a sink it takes the few calls that the kernel sends instead of counting:
// those that began before the trace, and those that found its map full.
type Meter struct {
	event.Ignore
	kernel Source

	// mu guards what the sink touches.
	mu      sync.Mutex
	decoder *decode.Decoder
	sent    map[event.Identity]*process // since the last reading, in recent
	loss    event.Totals
	note    string

	living      map[event.Identity]*process
	ended       []*process // oldest first
	folded      *process   // or nil
	start, last time.Time
	interval    time.Duration // between the last two readings
}

// NewMeter starts the clock. The decoder is used only for the names of calls.
func NewMeter(k Source, d *decode.Decoder, start time.Time) *Meter {
	return &Meter{kernel: k, decoder: d, sent: map[event.Identity]*process{}, living: map[event.Identity]*process{}, start: start, last: start}
}

func processIn(all map[event.Identity]*process, id event.Identity) *process {
	p := all[id]
	if p == nil {
		p = &process{pid: id.ID, calls: map[string]*syscallCounts{}}
		all[id] = p
	}
	return p
}

func (m *Meter) Finish(c *event.Call) {
	if c.Outcome != event.Returned {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := processIn(m.sent, c.Process())
	p.latest = max(p.latest, c.Exit)
	if p.comm == "" || c.TID == c.PID {
		p.comm, p.workload = string(c.Name()), c.Workload
	}
	p.countsOf(m.nameOf(c)).recent.addCall(c)
}

func (m *Meter) Loss(l *event.Loss) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loss.Lost += l.Events
	m.loss.MaybeMissed = m.loss.MaybeMissed || l.MaybeMissed
}

func (m *Meter) Note(n *event.Note) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note = n.Text
}

func (m *Meter) remarks() (loss event.Totals, note string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.loss, m.note
}

func (m *Meter) nameOf(c *event.Call) string {
	switch name := m.decoder.Name(c); {
	case c.Uring:
		return name + " [io_uring]"
	case c.ABI != abi.Native:
		return name + " [" + c.ABI.String() + "]"
	default:
		return name
	}
}

// read ends an interval.
func (m *Meter) read(now time.Time) error {
	m.foldEnded()
	for _, p := range m.processes() {
		for _, a := range p.calls {
			a.recent = stats{}
		}
	}
	ended := m.findEnded()

	m.mu.Lock()
	defer m.mu.Unlock()
	for id, from := range m.sent {
		p := processIn(m.living, id)
		p.latest = max(p.latest, from.latest)
		if p.comm == "" {
			p.comm, p.workload = from.comm, from.workload
		}
		for name, a := range from.calls {
			p.countsOf(name).recent.merge(&a.recent)
		}
	}
	clear(m.sent)
	if err := m.kernel.Read(m.add, ended); err != nil {
		return err
	}

	for id, p := range m.living {
		for _, a := range p.calls {
			a.total.merge(&a.recent)
		}
		if p.ended = ended[id]; p.ended {
			m.ended = append(m.ended, p)
			delete(m.living, id)
		}
	}
	m.interval, m.last = now.Sub(m.last), now
	return nil
}

// findEnded returns the processes whose pid is free, or belongs to a later process.
func (m *Meter) findEnded() map[event.Identity]bool {
	latest := map[uint32]uint64{}
	for _, p := range m.living {
		latest[p.pid] = max(latest[p.pid], p.latest)
	}
	ended := map[event.Identity]bool{}
	for id, p := range m.living {
		if p.latest < latest[p.pid] || !m.kernel.Exists(p.pid, p.latest) {
			ended[id] = true
		}
	}
	return ended
}

func (m *Meter) add(t *event.Tally) {
	p := processIn(m.living, t.Process())
	p.latest = max(p.latest, t.First)
	if t.First >= p.named {
		p.comm, p.named, p.workload = string(t.Name()), t.First, t.Workload
	}
	call := event.Call{ABI: t.ABI, Nr: t.Nr, Args: [6]uint64{uint64(t.Sub)}}
	p.countsOf(m.nameOf(&call)).recent.addTally(t)
}

// foldEnded bounds the memory on a machine whose processes come and go.
func (m *Meter) foldEnded() {
	extra := len(m.ended) - maxEnded
	if extra <= 0 {
		return
	}
	if m.folded == nil {
		m.folded = &process{comm: foldedName, ended: true, calls: map[string]*syscallCounts{}}
	}
	for _, p := range m.ended[:extra] {
		for name, a := range p.calls {
			m.folded.countsOf(name).total.merge(&a.total)
		}
	}
	m.ended = slices.Delete(m.ended, 0, extra)
}

func (m *Meter) processes() []*process {
	all := slices.Clone(m.ended)
	for _, p := range m.living {
		all = append(all, p)
	}
	if m.folded != nil {
		all = append(all, m.folded)
	}
	return all
}
