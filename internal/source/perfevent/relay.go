package perfevent

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// Relay is a Writer that stands between a Recorder and a series of files, and lets each
// file be read alone. It follows the threads and mappings, and gives a file those of a
// process with its first sample there.
//
// A Relay with a limit is a flight recorder. It holds the newest records until Dump,
// and of older ones keeps only what they say about the processes that still run.
type Relay struct {
	rec   *Recorder
	scope *scope
	to    Writer
	// kernel has the mappings of the kernel, and cgroups the paths of those that were sampled.
	kernel, cgroups []Record
	inGap           bool

	limit       int
	held        bytes.Buffer
	overwritten uint64
}

// A Relay holds the other calls of a Writer as records of these types, with a time.
const (
	heldRound = 1<<16 + iota
	heldLost
	heldRestored
)

// NewRelay returns a Relay that is given to Describe, after a first Switch. With hold, its
// limit is the size of the rings.
func (rec *Recorder) NewRelay(hold bool) *Relay {
	r := &Relay{rec: rec, scope: &scope{describer: describer{trailer: rec.reader.trailerSize()}, processes: map[uint32]*heldProcess{}}}
	if hold {
		if r.limit = int(rec.opts.RingBytes); r.limit == 0 {
			r.limit = defaultRingBytes
		}
	}
	return r
}

// Switch sets the next file, once Dump has completed the last.
func (r *Relay) Switch(to Writer) {
	if r.to, r.scope.w = to, to; r.limit == 0 {
		r.begin()
	}
}

func (r *Relay) begin() {
	for _, records := range [][]Record{r.kernel, r.cgroups} {
		for _, record := range records {
			r.to.Add(record)
		}
	}
	if r.inGap {
		r.to.MappingsLost(0)
	}
}

// Add implements Writer.
func (r *Relay) Add(record []byte) {
	if r.limit == 0 {
		r.apply(record, true)
		return
	}
	for r.held.Len() > 0 && r.held.Len()+len(record) > r.limit {
		r.apply(r.oldest(), false)
	}
	r.held.Write(record)
}

func (r *Relay) oldest() Record { return r.held.Next(int(le.Uint16(r.held.Bytes()[6:]))) }

func (r *Relay) addCall(typ uint32, time uint64) {
	var record [headerSize + 8]byte
	le.PutUint32(record[:], typ)
	le.PutUint16(record[6:], uint16(len(record)))
	le.PutUint64(record[headerSize:], time)
	r.Add(record[:])
}

// MappingsLost implements Writer.
func (r *Relay) MappingsLost(time uint64) { r.addCall(heldLost, time) }

// MappingsRestored implements Writer.
func (r *Relay) MappingsRestored(time uint64) { r.addCall(heldRestored, time) }

// EndRound implements Writer.
func (r *Relay) EndRound() { r.addCall(heldRound, r.rec.drained) }

// apply takes the next record, and passes it on if write is set.
func (r *Relay) apply(record Record, write bool) {
	switch typ := record.Type(); typ {
	case unix.PERF_RECORD_COMM, unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT, unix.PERF_RECORD_MMAP2:
		r.scope.add(record, r.rec.reader.timeOf(record))
		return
	case heldRound, heldLost, heldRestored:
		r.applyCall(typ, le.Uint64(record[headerSize:]), write)
		return
	case unix.PERF_RECORD_MMAP:
		r.kernel = append(r.kernel, bytes.Clone(record))
	case unix.PERF_RECORD_CGROUP:
		r.cgroups = append(r.cgroups, bytes.Clone(record))
	case unix.PERF_RECORD_SAMPLE:
		if write {
			r.scope.sampled(le.Uint32(record[sampleTask:]), le.Uint64(record[sampleTime:]))
		} else {
			r.overwritten++
		}
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		if at := trailerOf(record); write {
			r.scope.sampled(at.pid, at.time)
		}
	}
	if write {
		r.to.Add(record)
	}
}

func (r *Relay) applyCall(typ uint32, time uint64, write bool) {
	switch typ {
	case heldRound:
		if r.scope.flush(time); write {
			r.to.EndRound()
		}
	case heldLost:
		r.inGap = true
		if r.scope.reset(time); write {
			r.to.MappingsLost(time)
		}
	case heldRestored:
		if r.inGap = false; write {
			r.to.MappingsRestored(time)
		}
	}
}

// Dump completes the file with all that is held. It must follow a Drain.
func (r *Relay) Dump() {
	if r.limit > 0 {
		r.begin()
	}
	for r.held.Len() > 0 {
		r.apply(r.oldest(), true)
	}
	// What is newer than the last drain's start stays queued, since older records may yet
	// come. This file needs it all the same, for the samples of that moment.
	queued := r.scope.queue[:0]
	for _, e := range r.scope.queue {
		if e.sampled {
			r.scope.show(e.pid, e.time-1)
		} else {
			queued = append(queued, e)
		}
	}
	r.scope.queue = queued
	for _, e := range queued {
		if p := r.scope.processes[e.pid]; e.record != nil && p != nil && p.shown {
			r.to.Add(e.record)
		}
	}
	for _, p := range r.scope.processes {
		p.shown = false
	}
}

// Overwritten counts the samples that newer ones have replaced.
func (r *Relay) Overwritten() uint64 { return r.overwritten }
