package reel

import (
	"cmp"
	"slices"

	"sysreel/internal/event"
)

// chunkSize is the size of payload at which a chunk is sealed.
const chunkSize = 1 << 20

// Machine answers what only the traced machine knows, so that a replay need not
// ask it. Any of its functions may be nil.
type Machine struct {
	// Symbols calls add for each address of the kernel that a sample shows by name.
	Symbols func(s *event.Sample, add func(addr uint64, name string, offset uint64))
	// CgroupPath names a cgroup, or returns "".
	CgroupPath func(id uint64) string
	// Tallies is asked once, at the end, for the CPU time of the threads.
	Tallies func(add func(*event.Tally)) error
}

// recorder is the part of a sink that turns events into chunks.
type recorder struct {
	info    Info
	machine Machine
	packer  *packer
	limit   int // of a payload
	// store receives each chunk and the position at which it starts. It must not keep the bytes.
	store func(chunk []byte, from position)

	*encoder
	chunk   []byte
	from    position // of the open chunk
	at      position
	now     uint64 // of the last Advance
	changed bool   // whether there has been a record since the last Advance record

	// slots has the pending calls. A call's Mark is its index here.
	slots []slot
	free  []uint64

	sources map[*event.Source]uint64
	// named has the addresses and cgroups that the open chunk has named.
	named      map[name]bool
	lastCgroup uint64
	addSymbol  func(addr uint64, name string, offset uint64)
}

type slot struct {
	call   *event.Call // nil in a free slot
	number uint64      // how many calls began before it
	// items is the size of its first snapshot, which its exit may add to.
	items int
}

type name struct {
	of kind
	id uint64
}

func newRecorder(info Info, m Machine, limit int, store func([]byte, position)) *recorder {
	info.Births = true
	r := &recorder{info: info, machine: m, packer: newPacker(), limit: limit, store: store, encoder: newEncoder(), named: map[name]bool{}}
	r.addSymbol = func(addr uint64, symbol string, offset uint64) {
		if key := (name{kindSymbol, addr}); !r.named[key] {
			r.named[key] = true
			r.symbol(addr, symbol, offset)
		}
	}
	return r
}

func (r *recorder) Begin(h *event.Header) {
	r.info.Header, r.now, r.sources = *h, h.Start, map[*event.Source]uint64{}
	for i := range h.Sources {
		r.sources[&h.Sources[i]] = uint64(i)
	}
}

// prepare makes sure that a chunk with room is open. It is called before each record.
func (r *recorder) prepare() {
	if r.changed = true; r.size() >= r.limit {
		r.seal()
	}
	if r.size() == 0 {
		r.from = r.at
		r.position(kindPosition, r.now, r.at)
	}
}

// seal stores the open chunk, if there is one.
func (r *recorder) seal() {
	if r.size() > 0 {
		r.chunk = r.packer.pack(r.chunk[:0], chunkEvents, r.take())
		r.store(r.chunk, r.from)
		clear(r.named)
		r.lastCgroup = 0
	}
}

func (r *recorder) nameCgroup(id uint64) {
	if id == r.lastCgroup || id == 0 || r.machine.CgroupPath == nil {
		return
	}
	r.lastCgroup = id
	if key := (name{kindCgroup, id}); !r.named[key] {
		r.named[key] = true
		r.cgroup(id, r.machine.CgroupPath(id))
	}
}

func itemsOf(c *event.Call) int { return len(c.In.Regions) + len(c.In.FDs) }

func (r *recorder) Enter(c *event.Call) {
	r.prepare()
	r.nameCgroup(c.Cgroup)
	r.enter(c, 0)
	if n := len(r.free); n > 0 {
		c.Mark, r.free = r.free[n-1], r.free[:n-1]
	} else {
		c.Mark, r.slots = uint64(len(r.slots)), append(r.slots, slot{})
	}
	r.slots[c.Mark] = slot{c, r.at.Calls, itemsOf(c)}
	r.at.Calls++
}

func (r *recorder) age(s *slot) uint64 { return r.at.Calls - s.number }

func (r *recorder) release(c *event.Call) {
	r.slots[c.Mark].call = nil
	r.free = append(r.free, c.Mark)
}

func (r *recorder) Blocked(c *event.Call) {
	r.prepare()
	r.mention(kindBlocked, r.age(&r.slots[c.Mark]))
}

func (r *recorder) Finish(c *event.Call) {
	r.prepare()
	if len(c.Why) > 0 {
		r.reasons(c.Why)
	}
	if s := &r.slots[c.Mark]; s.number >= r.from.Calls && s.items == itemsOf(c) {
		r.finish(c, r.age(s))
	} else {
		r.nameCgroup(c.Cgroup)
		r.whole(c, r.age(s))
	}
	r.release(c)
	r.at.Events++
}

func (r *recorder) Discard(c *event.Call) {
	r.prepare()
	r.mention(kindDiscard, r.age(&r.slots[c.Mark]))
	r.release(c)
}

func (r *recorder) Sample(s *event.Sample) {
	r.prepare()
	r.nameCgroup(s.Cgroup)
	if s.Request != nil {
		r.request(s)
		r.at.Events++
		return
	}
	if r.machine.Symbols != nil {
		r.machine.Symbols(s, r.addSymbol)
	}
	r.sample(s, r.sources[s.Source])
	r.at.Events++
}

func (r *recorder) Signal(s *event.Signal) {
	r.prepare()
	r.sender(&s.Sender)
	r.signal(s)
	r.at.Notices++
}

func (r *recorder) Exit(e *event.Exit) {
	r.prepare()
	r.sender(&e.Sender)
	r.exit(e)
	r.at.Notices++
}

func (r *recorder) Loss(l *event.Loss) {
	r.prepare()
	r.loss(l)
	r.at.count(l)
}

func (p *position) count(l *event.Loss) {
	p.Lost += l.Events
	p.LostNotices += l.Notices
	p.Misses += bit(0, l.MaybeMissed)
}

func (r *recorder) Note(n *event.Note) {
	r.prepare()
	r.note(n)
}

// Summary has nothing to do: a replay makes its own.
func (*recorder) Summary(*event.Summary) {}

// advance records the watermark, unless nothing has happened since the last one.
func (r *recorder) advance(now uint64) {
	if r.now = max(r.now, now); r.changed {
		r.prepare()
		r.add(kindAdvance, r.now, nil)
		r.changed = false
	}
}

// end closes the recording. Its last record has a chunk of its own, so that
// damage to the last events can be counted.
func (r *recorder) end() error {
	if r.machine.Tallies != nil {
		err := r.machine.Tallies(func(t *event.Tally) {
			if t.Kind == event.TallyRuntime {
				r.prepare()
				r.runtime(t)
			}
		})
		if err != nil {
			r.seal()
			return err
		}
	}
	r.seal()
	r.prepare()
	r.add(kindEnd, r.now, nil)
	r.seal()
	return nil
}

// pending returns the pending calls, oldest first.
func (r *recorder) pending() []slot {
	slots := slices.DeleteFunc(slices.Clone(r.slots), func(s slot) bool { return s.call == nil })
	slices.SortFunc(slots, func(a, b slot) int { return cmp.Compare(a.number, b.number) })
	return slots
}
