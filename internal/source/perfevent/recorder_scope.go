package perfevent

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// scope keeps the processes that a recording does not sample out of its file.
//
// CPU-wide events report the threads and mappings of the whole machine, and must,
// since any process can enter a cgroup or change its user. So those records are held
// back here. When a process is first sampled, the file gets what it has at that
// time, and from then on its changes.
type scope struct {
	describer
	processes map[uint32]*heldProcess
	// queue has what has been read and not applied. The rings of CPUs are not in order.
	queue []scopeEntry
	// exits has the records of processes that have ended, oldest first.
	exits []scopeEntry
}

// A scopeEntry is a side-band record, a sample, or else a reset of all processes.
type scopeEntry struct {
	time    uint64
	pid     uint32
	record  Record
	sampled bool
}

type heldProcess struct {
	names map[uint32]string // of its threads
	// mappings are MMAP2 records, oldest first. A child shares its parent's.
	mappings []Record
	// compactAt is the length at which the mappings that were replaced are dropped.
	compactAt int
	shown     bool
	exited    uint64
}

const (
	minCompactAt    = 1 << 10
	maxHeldMappings = 1 << 16
	// exitLinger is how long after its exit a process can still be sampled.
	exitLinger = uint64(time.Second)
)

func (s *scope) add(record Record, time uint64) {
	s.queue = append(s.queue, scopeEntry{time: time, pid: le.Uint32(record[headerSize:]), record: bytes.Clone(record)})
}

// sampled takes note of a sample that is in the file.
func (s *scope) sampled(pid uint32, time uint64) {
	// Of a run of samples the first is enough, unless the pid has only just been reused.
	if n := len(s.queue); n == 0 || !s.queue[n-1].sampled || s.queue[n-1].pid != pid || time-s.queue[n-1].time > uint64(sampleLag) {
		s.queue = append(s.queue, scopeEntry{time: time, pid: pid, sampled: true})
	}
}

// reset forgets every process at a time.
func (s *scope) reset(time uint64) { s.queue = append(s.queue, scopeEntry{time: time}) }

// flush applies what is older than a time before which all records have been read.
func (s *scope) flush(until uint64) {
	slices.SortStableFunc(s.queue, func(a, b scopeEntry) int { return cmp.Compare(a.time, b.time) })
	n := 0
	for ; n < len(s.queue) && s.queue[n].time < until; n++ {
		switch e := &s.queue[n]; {
		case e.sampled:
			s.show(e.pid, e.time-1)
		case e.record == nil:
			clear(s.processes)
		default:
			s.apply(e)
		}
	}
	s.queue = slices.Delete(s.queue, 0, n)
	for ; len(s.exits) > 0 && s.exits[0].time+exitLinger < until; s.exits = s.exits[1:] {
		if e := s.exits[0]; s.processes[e.pid] != nil && s.processes[e.pid].exited == e.time {
			delete(s.processes, e.pid)
		}
	}
}

func (s *scope) apply(e *scopeEntry) {
	p, body := s.processes[e.pid], cursor{b: e.record[headerSize+4:]}
	if p == nil {
		p = &heldProcess{names: map[uint32]string{}}
	}
	switch e.record.Type() {
	case unix.PERF_RECORD_FORK:
		parentPID, tid, parentTID := body.half(), body.half(), body.half()
		parent := cmp.Or(s.processes[parentPID], &heldProcess{})
		if parentPID != e.pid {
			p = &heldProcess{names: map[uint32]string{}, mappings: slices.Clip(parent.mappings), compactAt: parent.compactAt}
		}
		p.names[tid] = parent.names[parentTID]
	case unix.PERF_RECORD_COMM:
		if e.record.Misc()&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			*p = heldProcess{names: map[uint32]string{}, shown: p.shown}
		}
		tid := body.half()
		name, _, _ := bytes.Cut(body.b, []byte{0})
		p.names[tid] = string(name)
	case unix.PERF_RECORD_MMAP2:
		p.addMapping(e.record)
	case unix.PERF_RECORD_EXIT:
		body.half() // the parent
		if tid := body.half(); len(p.names) > 1 {
			delete(p.names, tid)
		} else if _, last := p.names[tid]; last || len(p.names) == 0 {
			p.exited, s.exits = e.time, append(s.exits, scopeEntry{time: e.time, pid: e.pid})
		}
	}
	if s.processes[e.pid] = p; p.shown {
		s.w.Add(e.record)
	}
}

// addMapping bounds the list, since no record reports munmap.
func (p *heldProcess) addMapping(record Record) {
	if p.mappings = append(p.mappings, record); len(p.mappings) < max(p.compactAt, minCompactAt) {
		return
	}
	const placeAt, placeSize = headerSize + 8, 16 // the start and the size
	tooMany := len(p.mappings) > 2*maxHeldMappings
	seen, kept := map[string]bool{}, []Record(nil)
	for _, m := range slices.Backward(p.mappings) {
		place := string(m[placeAt:][:placeSize])
		isCode := m.Misc()&unix.PERF_RECORD_MISC_MMAP_DATA == 0
		if !seen[place] && (isCode || !tooMany) && len(kept) < 2*maxHeldMappings {
			seen[place], kept = true, append(kept, m)
		}
	}
	slices.Reverse(kept)
	p.mappings, p.compactAt = kept, 2*len(kept)
}

// show describes a process in the file, unless it is there already.
func (s *scope) show(pid uint32, time uint64) {
	p := s.processes[pid]
	if p == nil || p.shown {
		return
	}
	p.shown = true
	// An exec makes readers drop what they know of an earlier process with this pid.
	var misc uint16 = unix.PERF_RECORD_MISC_COMM_EXEC
	for _, tid := range slices.Sorted(maps.Keys(p.names)) {
		if name := p.names[tid]; name != "" {
			s.w.Add(s.record(unix.PERF_RECORD_COMM, misc, [2]uint32{pid, tid}, name, time))
			misc = 0
		}
	}
	for _, m := range p.mappings {
		m = bytes.Clone(m)
		le.PutUint32(m[headerSize:], pid)
		le.PutUint32(m[headerSize+4:], pid)
		s.stamp(m, time)
		s.w.Add(m)
	}
}
