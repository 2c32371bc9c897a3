package perfdata

import (
	"io"
	"math"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
)

// Handler receives the records of a file in time order. What it is given is
// valid until it returns. An error, which must not be io.EOF, ends the reading.
type Handler interface {
	Sample(s *Sample) error
	Mmap(m *Mmap) error
	Task(t *Task) error
	// Cgroup gives the path of an id that samples have.
	Cgroup(id uint64, path string) error
	// Lost counts records that did not fit a ring.
	Lost(time, count uint64) error
}

// Mmap is a new mapping of code.
type Mmap struct {
	PID                 uint32
	Kernel              bool
	Time                uint64 // 0 if it was there before the recording
	Start, Size, Offset uint64
	// A file is identified by its device, inode and generation, by its build id, or not at all.
	Device, Inode, Generation uint64
	BuildID                   []byte
	Path                      string
}

// TaskChange says what became of a thread.
type TaskChange uint8

// The changes.
const (
	Named  TaskChange = iota // Comm
	Execed                   // Comm
	Forked                   // ParentPID and ParentTID
	// Found is Forked for a thread that ran before the recording. Its process does
	// not start with its parent's mappings.
	Found
	Exited
	// MappingsLost concerns all threads: changes to them and to their mappings may be
	// missing from here on. It has only a Time, as has MappingsRestored, which says
	// that the records since the last MappingsLost describe them fully.
	MappingsLost
	MappingsRestored
)

// Task is a change to a thread.
type Task struct {
	Change               TaskChange
	Time                 uint64
	PID, TID             uint32
	ParentPID, ParentTID uint32
	Comm                 string
}

// Read gives h every record. If the file is cut, that is all whole ones, and no error.
func (r *Reader) Read(h Handler) error {
	r.handler = h
	err := r.readRecords()
	if !isEnd(err) {
		return err
	}
	t := &r.Totals
	t.Cut = t.Cut || r.records.partial() || r.left != nil && r.left.N > 0
	err = r.flush(math.MaxUint64)
	// These all count the same losses, and each may miss some.
	t.Lost = max(t.lostRecords, t.lostSamples, t.lostCounted)
	return err
}

func (r *Reader) readRecords() (err error) {
	for rec := r.first; err == nil; rec, err = r.records.next() {
		if rec == nil {
			continue
		}
		if isCompressed(rec) {
			return r.inflate(rec)
		}
		if err := r.enqueue(&r.records, rec); err != nil {
			return err
		}
	}
	return err
}

func (r *Reader) count(kind uint32) { r.Totals.Records[min(kind, uint32(len(r.Totals.Records)-1))]++ }

// enqueue queues the record that s has just returned.
func (r *Reader) enqueue(s *splitter, rec []byte) error {
	kind := order.Uint32(rec)
	r.count(kind)
	if kind < RecordAttr {
		if r.pending.add(s.block, s.start-len(rec), s.start, r.timeOf(rec)); r.pending.full() {
			return r.flush(0)
		}
		return nil
	}
	c := cursor.At(rec, RecordHeaderSize)
	switch kind {
	case RecordFinishedRound:
		if err := r.endRound(); err != nil {
			return err
		}
		return r.tellOther(rec, nil, 0)
	case RecordAttr:
		return malformed("an event is defined after the first records")
	case RecordTracingData:
		return r.skip(s, c.Uint(4))
	case RecordAuxtrace:
		return r.skip(s, c.Uint(8))
	}
	return nil
}

func (r *Reader) skip(s *splitter, n uint64) error {
	err := s.copyOut(io.Discard, n)
	r.Totals.Cut = r.Totals.Cut || isEnd(err)
	return err
}

// wordAt returns the word at an offset into a record's body, or 0 if that is none.
func wordAt(rec []byte, offset int) uint64 {
	if offset < RecordHeaderSize || offset+8 > len(rec) {
		return 0
	}
	return order.Uint64(rec[offset:])
}

// eventOf returns nil for an id that the file does not list. The records that a
// writer makes up have the id 0 and the layout of the first event.
func (r *Reader) eventOf(rec []byte) *Event {
	first := r.Events[0]
	if len(r.Events) == 1 {
		return first
	}
	at := first.layout.sampleID
	if order.Uint32(rec) != unix.PERF_RECORD_SAMPLE {
		at = len(rec) - first.layout.trailerID
	}
	if id := wordAt(rec, at); id != 0 {
		return r.byID[id]
	}
	return first
}

// timeOf returns 0 for a record without a time.
func (r *Reader) timeOf(rec []byte) uint64 {
	e := r.eventOf(rec)
	switch {
	case e == nil:
		return 0
	case order.Uint32(rec) == unix.PERF_RECORD_SAMPLE:
		return wordAt(rec, e.layout.sampleTime)
	}
	if time := wordAt(rec, len(rec)-e.layout.trailerTime); time != math.MaxUint64 {
		return time
	}
	return 0
}

func (r *Reader) handle(rec []byte, time uint64) error {
	kind, e := order.Uint32(rec), r.eventOf(rec)
	if kind != unix.PERF_RECORD_SAMPLE {
		if err := r.sideband(rec, e, time); err != nil {
			return err
		}
		return r.tellOther(rec, e, time)
	}
	if e == nil {
		return malformed("a sample of an event that the file does not list")
	}
	if !r.sample.parse(e, rec) {
		return malformed("a sample of %s is too short for its fields", e.Name)
	}
	if e.Has(unix.PERF_SAMPLE_READ | unix.PERF_SAMPLE_BRANCH_STACK) {
		return r.handleRich(e)
	}
	e.Samples++
	return r.handler.Sample(&r.sample)
}

// sideband handles a kernel record other than a sample. e may be nil.
func (r *Reader) sideband(rec []byte, e *Event, time uint64) error {
	kind, misc := order.Uint32(rec), order.Uint16(rec[4:])
	c := cursor.At(rec, RecordHeaderSize)
	id := func() uint32 { return uint32(c.Uint(4)) }
	var deliver func() error
	switch kind {
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		if m, code := parseMmap(&c, kind, misc); code {
			m.Time = time
			deliver = func() error { return r.handler.Mmap(&m) }
		}
	case unix.PERF_RECORD_COMM:
		t := Task{Time: time, PID: id(), TID: id(), Comm: nameIn(rec[c.Pos:])}
		if misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			t.Change = Execed
		}
		deliver = func() error { return r.handler.Task(&t) }
	case unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		t := Task{Change: Forked, Time: time, PID: id(), ParentPID: id(), TID: id(), ParentTID: id()}
		if kind == unix.PERF_RECORD_EXIT {
			t.Change = Exited
		} else if misc&unix.PERF_RECORD_MISC_FORK_EXEC != 0 {
			t.Change = Found
		}
		deliver = func() error { return r.handler.Task(&t) }
	case unix.PERF_RECORD_CGROUP:
		cgroup := c.Uint(8)
		deliver = func() error { return r.handler.Cgroup(cgroup, nameIn(rec[c.Pos:])) }
	case unix.PERF_RECORD_LOST:
		switch id, n := c.Uint(8), c.Uint(8); id {
		case mappingsLostID:
			r.Totals.LostMappings = true
			deliver = func() error { return r.handler.Task(&Task{Change: MappingsLost, Time: time}) }
		case mappingsRestoredID:
			deliver = func() error { return r.handler.Task(&Task{Change: MappingsRestored, Time: time}) }
		default:
			r.Totals.lostRecords += n
			deliver = func() error { return r.handler.Lost(time, n) }
		}
	case unix.PERF_RECORD_AUX:
		if c.Bytes(16); c.Uint(8)&(unix.PERF_AUX_FLAG_TRUNCATED|unix.PERF_AUX_FLAG_PARTIAL) != 0 {
			r.Totals.AUXGaps++
		}
	case unix.PERF_RECORD_LOST_SAMPLES:
		r.countDropped(e, c.Uint(8), misc&MiscLostSamplesBPF != 0)
	}
	if c.Bad {
		return malformed("a %s record is too short", RecordName(kind))
	}
	if deliver == nil {
		return nil
	}
	return deliver()
}

func (r *Reader) countDropped(e *Event, n uint64, filtered bool) {
	if e == nil {
		e = new(Event)
	}
	if filtered {
		r.Totals.Filtered += n
		e.Filtered += n
	} else {
		r.Totals.lostSamples += n
		e.Lost += n
	}
}

// parseMmap reports whether the mapping is of the host's code.
func parseMmap(c *cursor.Cursor, kind uint32, misc uint16) (m Mmap, code bool) {
	m.PID = uint32(c.Uint(8))
	m.Start, m.Size, m.Offset = c.Uint(8), c.Uint(8), c.Uint(8)
	code = misc&unix.PERF_RECORD_MISC_MMAP_DATA == 0
	if kind == unix.PERF_RECORD_MMAP2 {
		if misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
			size, id := c.Uint(4)&0xff, c.Bytes(20)
			m.BuildID = id[:min(int(size), len(id))]
		} else {
			m.Device, m.Inode, m.Generation = unix.Mkdev(uint32(c.Uint(4)), uint32(c.Uint(4))), c.Uint(8), c.Uint(8)
		}
		c.Uint(8) // protection and flags
	}
	m.Path = nameIn(c.Data[c.Pos:])
	mode := misc & unix.PERF_RECORD_MISC_CPUMODE_MASK
	m.Kernel = mode == unix.PERF_RECORD_MISC_KERNEL
	return m, code && mode != unix.PERF_RECORD_MISC_GUEST_KERNEL && mode != unix.PERF_RECORD_MISC_GUEST_USER
}

var recordNames = [...]string{
	1: "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE", "MMAP2", "AUX", "ITRACE_START",
	"LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL", "BPF_EVENT", "CGROUP", "TEXT_POKE",
	"AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED",
	RecordAttr: "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID", "FINISHED_ROUND", "ID_INDEX", "AUXTRACE_INFO", "AUXTRACE",
	"AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP", "STAT_CONFIG", "STAT", "STAT_ROUND", "EVENT_UPDATE", "TIME_CONV", "FEATURE",
	"COMPRESSED", "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA",
}

// RecordName returns perf's name for a type of record.
func RecordName(kind uint32) string {
	if kind < uint32(len(recordNames)) && recordNames[kind] != "" {
		return recordNames[kind]
	}
	return "UNKNOWN"
}
