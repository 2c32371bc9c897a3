package digest

import (
	"cmp"
	"math/bits"
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// maxNumberedRows bounds the syscalls, the events, the causes and the workloads that a breakdown tells apart.
const maxNumberedRows = 4096

// breakdown splits the other digests by process, workload and time. It is told of each
// call after they have counted it.
type breakdown struct {
	digests *Digests
	native  abi.ID
	// now has the process, the workload and the time of the event that is being counted.
	now cell

	activity, latency, hits, causes cells
	failures, reasons               watch[event.Failure]
	files                           watch[event.UsedFile]
	names                           watch[event.SoughtName]
	peers                           watch[event.Peer]
	requests                        requestBreakdown

	syscalls   numbering[rowKey]
	events     numbering[string]
	causeNames numbering[string]
	labels     numbering[string]
	workloads  []*event.Workload
	// longest has the longest call of each slice, at the width that slices then had.
	longest []longestOfSlice
	buffer  []byte
}

type longestOfSlice struct {
	start uint64
	call  event.Example
}

// numbering gives keys the ids 1, 2 and so on, and unknownID once there are too many.
type numbering[K comparable] struct {
	keys []K
	ids  map[K]uint32
}

func (n *numbering[K]) id(key K) uint32 {
	if id := n.ids[key]; id != 0 {
		return id
	}
	if len(n.keys) == maxNumberedRows {
		return unknownID
	}
	if n.keys = append(n.keys, key); n.ids == nil {
		n.ids = map[K]uint32{}
	}
	n.ids[key] = uint32(len(n.keys))
	return n.ids[key]
}

// byIndex is the rowOf of a table whose ids are 1 to n.
func byIndex(n int) map[uint32]int {
	rowOf := map[uint32]int{}
	for i := range n {
		rowOf[uint32(i+1)] = i
	}
	return rowOf
}

// newBreakdown needs digests of files, processes and peers, and an overview.
func newBreakdown(s *Digests) *breakdown {
	b := &breakdown{digests: s}
	b.failures.measure = func(f *event.Failure) (event.Sums, *uint32) { return event.Sums{Count: f.Count}, &f.ID }
	b.names.measure = func(n *event.SoughtName) (event.Sums, *uint32) { return event.Sums{Count: n.Misses}, &n.ID }
	b.files.measure = func(f *event.UsedFile) (event.Sums, *uint32) {
		return event.Sums{Count: f.Calls, Failed: event.SumErrnos(f.Errors), Opens: f.Opens, In: f.In, Out: f.Out, Time: f.Time}, &f.ID
	}
	// A connection counts when its outcome becomes known, so one that never has any is left out.
	b.peers.measure = func(p *event.Peer) (event.Sums, *uint32) {
		return event.Sums{Count: p.Calls, Failed: event.SumErrnos(p.Failed), Opens: p.Connections() - p.Unknown, In: p.In, Out: p.Out, Time: p.Time}, &p.ID
	}
	s.overview.failures.touched, s.files.rows.touched, s.peers.rows.touched = b.failures.touch, b.files.touch, b.peers.touch
	b.reasons.measure, s.overview.reasons.touched = b.failures.measure, b.reasons.touch
	s.files.names.rows.touched = func(n *name) { b.names.touch(&n.SoughtName) }
	s.processes.lineage = true
	if s.requests != nil {
		b.requests.follow(s.requests)
	}
	return b
}

// begin says whose event follows, and how long after the start it is.
func (b *breakdown) begin(t *event.Task, at uint64) {
	b.now = cell{first: at, last: at}
	b.now.process, b.now.start = b.digests.processes.find(t), at-at%b.digests.overview.width
	if label := t.Workload.Label(); label != "" {
		if b.now.workload = b.labels.id(label); len(b.workloads) < len(b.labels.keys) {
			b.workloads = append(b.workloads, t.Workload)
		}
	}
}

func (b *breakdown) count(t *cells, row uint32, bin int, sums event.Sums) {
	if s := b.digests; len(t.list) >= maxCells {
		s.processes.trim(s.end, s.request.MaxRows)
		t.shrink(s.overview.width)
	}
	b.now.row, b.now.bin, b.now.Sums = row, uint64(bin), sums
	t.add(&b.now)
}

func (b *breakdown) call(c *call, at uint64) {
	b.begin(&c.Task, at)
	sums := event.Sums{Count: 1, Failed: uint64(min(c.errno, 1))}
	b.count(&b.activity, uint32(c.topic())+1, 0, sums)
	if c.Outcome == event.Returned {
		key, bin := rowKey{name: c.name, uring: c.Uring}, 0
		if !c.Uring && c.ABI != b.native {
			key.abi = c.ABI.String()
		}
		if _, timed := c.Duration(); timed {
			bin, sums.Time, sums.Max = bits.Len64(c.took)+1, c.took, c.took
		}
		b.count(&b.latency, b.syscalls.id(key), bin, sums)
	}
	b.remember(c)
	b.failures.settle(b)
	b.reasons.settle(b)
	b.files.settle(b)
	b.names.settle(b)
	b.peers.settle(b)
}

func (b *breakdown) sample(s *event.Sample, at uint64) {
	b.begin(&s.Task, at)
	b.count(&b.activity, uint32(event.AboutSamples)+1, 0, event.Sums{Count: 1})
	if kind := s.Source.Kind; kind != event.MajorFault && kind != event.MinorFault {
		b.count(&b.hits, b.events.id(s.Source.Name), 0, event.Sums{Count: 1})
	}
	if s.Request != nil {
		b.requests.add(s, b)
	}
}

// remember keeps what is worth showing of a call for its process and for its slice of time.
func (b *breakdown) remember(c *call) {
	p := b.now.process
	if p != nil && p.listed {
		before := p.trail.size()
		p.trail.add(c, b)
		b.digests.processes.grow(p, p.trail.size()-before)
	}
	if !c.hasLength() {
		return
	}
	if n := len(b.longest); n == 0 || b.longest[n-1].start < b.now.start {
		b.longest = append(b.longest, longestOfSlice{b.now.start, b.digests.overview.example(c)})
	} else if c.elapsed() > b.longest[n-1].call.Duration {
		b.longest[n-1].call = b.digests.overview.example(c)
	}
}

// finish adds the breakdown to a digest that has all its other parts.
func (b *breakdown) finish(d *event.Digest) {
	width := d.Overview.Width
	t := &event.Breakdown{
		Activity: b.activity.take(width, byIndex(int(event.Topics))),
		Latency:  b.latency.take(width, byIndex(len(b.syscalls.keys))),
		Hits:     b.hits.take(width, byIndex(len(b.events.keys))),
		Failures: b.failures.take(width, d.Overview.Failures),
		Reasons:  b.reasons.take(width, d.Overview.Reasons),
		Files:    b.files.take(width, d.Files.Used),
		Names:    b.names.take(width, slices.Concat(d.Files.Missing, d.Files.Searched)),
		Peers:    b.peers.take(width, d.Peers.Rows),
		Causes:   b.causes.take(width, byIndex(len(b.causeNames.keys))),
		Events:   b.events.keys, CauseNames: b.causeNames.keys, Workloads: b.workloads,
	}
	for _, key := range b.syscalls.keys {
		t.Syscalls = append(t.Syscalls, event.Row{Name: key.name, ABI: key.abi, Uring: key.uring})
	}
	slices.SortStableFunc(b.longest, func(x, y longestOfSlice) int {
		return cmp.Or(cmp.Compare(x.start/width, y.start/width), cmp.Compare(y.call.Duration, x.call.Duration))
	})
	for _, l := range slices.CompactFunc(b.longest, func(x, y longestOfSlice) bool { return x.start/width == y.start/width }) {
		t.Slowest = append(t.Slowest, l.call)
	}
	if d.Requests != nil {
		b.requests.finish(d, t)
	}
	t.Rows = map[event.Identity]int{}
	for i, p := range b.digests.processes.shown {
		if t.Rows[p.id], t.Slowest = i, append(t.Slowest, p.trail.slowest...); p.Failed() {
			d.Processes.Tree[i].Last = p.trail.lastWords()
		}
	}
	t.Slowest = newExamples(t.Slowest, d.Overview.Slowest)
	d.Overview.Breakdown = t
}

// newExamples returns the calls that are not among some others, each once.
func newExamples(calls, others []event.Example) []event.Example {
	type key struct {
		thread         event.Identity
		time, duration uint64
	}
	seen := map[key]bool{}
	isOld := func(e event.Example) bool {
		k := key{e.Thread(), e.Time, e.Duration}
		old := seen[k]
		seen[k] = true
		return old
	}
	for _, e := range others {
		isOld(e)
	}
	return slices.DeleteFunc(calls, isOld)
}
