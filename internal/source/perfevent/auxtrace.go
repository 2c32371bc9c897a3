package perfevent

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// AUXOptions say how a hardware trace is recorded.
type AUXOptions struct {
	// Bytes is the size of the area of each CPU or thread; 0 is the default.
	Bytes uint64
	// Snapshots lets the hardware overwrite its oldest trace. Only Snapshot then
	// writes any: the last SnapshotBytes of each area, or all if that is 0.
	Snapshots     bool
	SnapshotBytes uint64
	// Launches says that a command is started beside the targets.
	Launches bool
}

// AUXWriter takes a hardware trace, as a perfdata.Writer does.
type AUXWriter interface {
	// DescribeAUX is given the number of the decoder, the words that it needs, and
	// the words of a PERF_RECORD_TIME_CONV or nil.
	DescribeAUX(decoder uint32, info, conversion []uint64)
	// AddAUX writes the bytes of a stream from an offset on, and reports whether it could.
	// cycles is a recent value of the cycle counter.
	AddAUX(stream, tid, cpu int, offset, cycles uint64, data ...[]byte) bool
}

// AUXTally says what became of a hardware trace.
type AUXTally struct {
	// Kept, Filtered and Lost count bytes.
	Kept, Filtered, Lost uint64
	// Gaps counts the places at which the hardware has dropped an unknown amount.
	Gaps      uint64
	Snapshots int
}

const (
	defaultAUXBytes = 4 << 20
	// unprivilegedAUXBytes fits the usual limit of locked memory.
	unprivilegedAUXBytes = 128 << 10
	// MaxAUXBytes bounds AUXOptions.Bytes.
	MaxAUXBytes = 1 << 30
)

// auxTrace records the one event that writes to AUX areas. Its methods that the Recorder
// calls for every recording do nothing if it is nil.
type auxTrace struct {
	rec    *Recorder
	opts   AUXOptions
	kind   auxKind
	source *source
	size   int // of each area
	// streams are in the order of their indexes in the file. byPlace has them by CPU or thread.
	streams  []*auxStream
	byPlace  map[int]*auxStream
	confined *confinement // or nil
	w        AUXWriter
	tally    AUXTally
}

// An auxStream is the trace of one CPU or thread. Its first event owns the area, and the
// ring of the records that describe it.
type auxStream struct {
	index, cpu, tid int
	ring            *Ring // or nil
	area            []byte
	events          []*Event
	// awake is the first of the events that may still wake us. Those before it have ended.
	awake int
	tail  uint64
	// revive counts the drains that are yet to enable the events again.
	revive int
	// lastSnapshot is the checksum of the last one.
	lastSnapshot uint32
	piece        piece
}

// newAUXTrace returns nil if no event needs one. It chooses the recording's clock.
func newAUXTrace(rec *Recorder) (*auxTrace, error) {
	o := &rec.opts
	events := slices.DeleteFunc(slices.Clone(o.Events), func(f Filtered) bool { return !f.AUX() })
	if len(events) == 0 {
		return nil, nil
	}
	e := &events[0]
	t := &auxTrace{rec: rec, opts: o.AUX, kind: e.auxKind(), byPlace: map[int]*auxStream{}}
	size := uint64(defaultAUXBytes)
	if !privileged() {
		size = unprivilegedAUXBytes
		rec.reader.opts.RingBytes = cmp.Or(o.RingBytes, uint64(runtime.NumCPU())*unprivilegedAUXBytes)
	}
	t.size = 1 << bits.Len64(max(cmp.Or(o.AUX.Bytes, o.AUX.SnapshotBytes, size), 2*uint64(os.Getpagesize()))-1)
	if e.Keep != nil {
		t.confined = &confinement{trace: t, keep: e.Keep, joiners: map[uint32]bool{}, setID: setIDWatch{}}
	}
	var timed bool
	if o.Clock, timed = cycleClock(); !timed && !o.PerThread {
		o.Note("the kernel cannot convert this machine's cycle counter to times, so perf cannot tell which thread of a CPU a trace is of; --per-thread tells them apart")
	}
	return t, nil
}

// place reports whether an event is opened there, and completes where.
func (t *auxTrace) place(w *Where) bool {
	if t.confined != nil && w.Task == AllTasks {
		t.confined.stale = true
		return false
	}
	if t.rec.opts.PerThread {
		w.CPU = AnyCPU
	}
	s := t.byPlace[t.placeOf(*w)]
	if s == nil || s.ring == nil {
		return true
	}
	if !slices.ContainsFunc(s.events, (*Event).open) {
		// The mappings keep the first event alive, and the PMU would refuse a second one there.
		t.drainStream(s, 0)
		s.unmap()
		return true
	}
	return w.CPU != AnyCPU
}

func (t *auxTrace) placeOf(w Where) int {
	if w.CPU == AnyCPU {
		return w.Task
	}
	return w.CPU
}

// attach gives a new event its area. An event that is enabled without one fails to
// start, and the kernel does not try again when the area comes.
func (t *auxTrace) attach(e *Event, w Where) (err error) {
	s := t.byPlace[t.placeOf(w)]
	if s == nil {
		s = &auxStream{index: len(t.streams), cpu: w.CPU, tid: AllTasks}
		if w.CPU == AnyCPU {
			s.tid = w.Task
		}
		t.streams, t.byPlace[t.placeOf(w)] = append(t.streams, s), s
	}
	if s.events = append(s.events, e); s.ring != nil {
		return e.WriteTo(s.ring)
	}
	ringSize := sideRing
	if w.CPU == AnyCPU || !privileged() {
		ringSize /= 8
	}
	if s.ring, err = mapRing(e, ringSize); err != nil {
		return err
	}
	// The hardware overwrites an area that is mapped read-only.
	protection := unix.PROT_READ | unix.PROT_WRITE
	if t.opts.Snapshots {
		protection = unix.PROT_READ
	}
	s.ring.control.Aux_offset, s.ring.control.Aux_size = uint64(len(s.ring.mapping)), uint64(t.size)
	if s.area, err = unix.Mmap(e.fd, int64(len(s.ring.mapping)), t.size, protection, unix.MAP_SHARED); err != nil {
		if s.unmap(); errors.Is(err, unix.EPERM) {
			err = errLocked
		}
		return fmt.Errorf("map an AUX area of %d KiB: %w", t.size>>10, err)
	}
	return nil
}

func (s *auxStream) unmap() {
	if s.area != nil {
		_ = unix.Munmap(s.area)
	}
	if s.ring != nil {
		s.ring.Close()
	}
	*s = auxStream{index: s.index, cpu: s.cpu, tid: s.tid}
}

func (t *auxTrace) close() {
	if t == nil {
		return
	}
	for _, s := range t.streams {
		s.unmap()
	}
	if t.confined != nil && t.confined.owners != nil {
		t.confined.owners.close()
	}
}

// DescribeAUX writes what a decoder needs, if there is a hardware trace. That trace then goes to w.
func (rec *Recorder) DescribeAUX(w AUXWriter) {
	t := rec.aux
	if t == nil {
		return
	}
	var conversion []uint64
	if c := rec.opts.Clock.cycles; c != nil {
		// The last word has a byte for each of the kernel's cap_user_time_zero and cap_user_time_short.
		conversion = []uint64{c.shift, c.mult, c.zero, c.epoch, c.mask, 1 | flag(c.narrow)<<8}
	}
	t.w = w
	w.DescribeAUX(uint32(t.kind), t.decoderInfo(), conversion)
}

// AUXTally returns nil if there is no hardware trace.
func (rec *Recorder) AUXTally() *AUXTally {
	if rec.aux == nil {
		return nil
	}
	return &rec.aux.tally
}

// addPolls adds a descriptor for each stream. A full area wakes all events that write to it.
func (t *auxTrace) addPolls(polls []unix.PollFd) []unix.PollFd {
	if t == nil {
		return polls
	}
	for _, s := range t.streams {
		for s.awake < len(s.events) && !s.events[s.awake].open() {
			s.awake++
		}
		fd := -1 // poll passes over it.
		if s.awake < len(s.events) {
			fd = s.events[s.awake].fd
		}
		polls = append(polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	if t.confined != nil && t.confined.owners != nil {
		for _, log := range t.confined.owners.logs {
			polls = append(polls, unix.PollFd{Fd: int32(log.ring.FD()), Events: unix.POLLIN})
		}
	}
	return polls
}

// polled drops the events whose tasks have ended, which would end every wait at once.
func (t *auxTrace) polled(polls []unix.PollFd) {
	if t == nil {
		return
	}
	for i, s := range t.streams {
		if polls[i].Revents&unix.POLLHUP != 0 {
			s.awake++
		}
	}
}

// drain writes what the areas hold. now is a time before this call.
func (t *auxTrace) drain(now uint64) {
	if t == nil {
		return
	}
	for _, s := range t.streams {
		t.drainStream(s, now)
	}
	if t.confined == nil {
		return
	}
	stopped := t.rec.reader.stopped
	// Where the targets are named, the recorder's own watch tells of those programs.
	if len(t.confined.setID.check(stopped)) > 0 && t.rec.reader.wide != nil {
		t.confined.missing(lateTarget)
	}
	if !stopped {
		t.confined.followJoiners()
	}
}

func (s *auxStream) head() uint64 { return atomic.LoadUint64(&s.ring.control.Aux_head) }

// auxRecord is a PERF_RECORD_AUX, which says that bytes of an area are complete.
type auxRecord struct{ offset, size, flags uint64 }

func auxRecordOf(record Record) auxRecord {
	c := cursor{b: record[headerSize:]}
	return auxRecord{c.word(), c.word(), c.word()}
}

func (t *auxTrace) drainStream(s *auxStream, now uint64) {
	if s.ring == nil || t.w == nil {
		return
	}
	// The kernel writes a record before it moves the head, so the ring describes all up to here.
	from, head, truncated := s.tail, s.head(), false
	s.ring.Begin()
	log := t.confined.begin(s)
	(&channel{ring: s.ring}).each(func(record Record) {
		if record.Type() == unix.PERF_RECORD_AUX {
			const incomplete = unix.PERF_AUX_FLAG_TRUNCATED | unix.PERF_AUX_FLAG_PARTIAL | unix.PERF_AUX_FLAG_COLLISION
			flags := auxRecordOf(record).flags
			t.tally.Gaps += flag(flags&incomplete != 0)
			truncated = truncated || flags&unix.PERF_AUX_FLAG_TRUNCATED != 0
		}
		if t.confined != nil {
			t.confined.take(s, log, record)
		} else {
			t.take(s, record)
		}
	})
	if t.confined != nil {
		t.confined.end(s, log, head, now)
	} else if !t.opts.Snapshots {
		t.write(s, s.tail, head)
		s.tail = head
	}
	if !t.opts.Snapshots {
		before, full := s.head(), from+uint64(t.size-1)
		atomic.StoreUint64(&s.ring.control.Aux_tail, s.tail)
		// An area that is exactly full stops its event too, and no record need say so. It may fill just before it gets room.
		if (before >= full || s.head() == full) && !truncated {
			t.tally.Gaps, truncated = t.tally.Gaps+1, true
		}
	}
	// The kernel disables an event whose area is full. It does so in deferred work, which may come after our first try.
	if truncated {
		s.revive = 2
	}
	if s.revive > 0 && !t.source.held {
		s.revive--
		s.enable()
	}
}

func (s *auxStream) enable() {
	for _, e := range s.events {
		_ = e.Enable() // It fails only for an event that has been closed.
	}
}

// take writes a record from the ring of a stream that is not confined.
func (t *auxTrace) take(s *auxStream, record Record) {
	if record.Type() != unix.PERF_RECORD_ITRACE_START {
		t.rec.w.Add(record)
		return
	}
	at := trailerOf(record)
	if s.tid == AllTasks && t.rec.reader.wide == nil {
		// A decoder that has no times takes the whole stream for this thread's.
		s.tid = int(at.tid)
	}
	t.rec.addOfTask(record, at)
}

// bytes returns a range of the stream, which may wrap.
func (t *auxTrace) bytes(s *auxStream, from, to uint64) (first, second []byte) {
	at, n := int(from%uint64(t.size)), int(min(to-from, uint64(t.size)))
	if at+n <= t.size {
		return s.area[at : at+n], nil
	}
	return t.kind.wholeRecords(s.area[at:]), s.area[:at+n-t.size]
}

func (t *auxTrace) write(s *auxStream, from, to uint64) {
	if to <= from {
		return
	}
	first, second := t.bytes(s, from, to)
	if n := uint64(len(first) + len(second)); t.w.AddAUX(s.index, s.tid, s.cpu, from, readCycles(), first, second) {
		t.tally.Kept += n
	} else {
		t.tally.Lost += n
	}
}

// Snapshot writes the newest trace of each area, if AUXOptions.Snapshots is set. The
// hardware is stopped meanwhile.
func (rec *Recorder) Snapshot() {
	t := rec.aux
	if t == nil || !t.opts.Snapshots {
		return
	}
	for _, s := range t.streams {
		for _, e := range s.events {
			_ = e.Disable() // It fails only for an event that has been closed.
		}
	}
	t.tally.Snapshots++
	for _, s := range t.streams {
		if s.ring != nil {
			t.drainStream(s, 0)
			t.snapshot(s)
		}
	}
	for _, s := range t.streams {
		if !t.source.held {
			s.enable()
		}
	}
}

func (t *auxTrace) snapshot(s *auxStream) {
	// Intel's drivers give the head only as a place in the area. An area starts as zeros,
	// so it has wrapped if there is anything behind the head.
	size := uint64(t.size)
	head := s.head() % size
	from, to := uint64(0), head
	if slices.ContainsFunc(s.area[head:], func(b byte) bool { return b != 0 }) {
		from, to = head, head+size
	}
	if most := t.opts.SnapshotBytes; most != 0 && to-from > most {
		from = to - most
		if t.kind == intelBTS {
			from += (24 - from%size%24) % 24
		}
	}
	first, second := t.bytes(s, from, max(from, to))
	if sum := crc32.Update(crc32.ChecksumIEEE(first), crc32.IEEETable, second); sum != s.lastSnapshot {
		s.lastSnapshot = sum
		t.write(s, from, to)
	}
}
