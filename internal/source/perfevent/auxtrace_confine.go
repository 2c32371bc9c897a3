package perfevent

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
	"sysreel/internal/selection/filter"
)

// confinement keeps the trace of unwanted tasks out of the file. No filter runs on an AUX
// stream, and that of a CPU-wide event does not say where one task ends. So the events are
// opened on threads. The kernel then stops the hardware as a thread leaves its CPU, and
// reports the piece of the area that it has filled.
//
// That alone is not enough: a thread can change its user, and tasks that have inherited
// the same events hand a CPU over without stopping the hardware. So a piece is copied only
// if every thread that ran in it was wanted all the while.
type confinement struct {
	trace  *auxTrace
	keep   *filter.Expr
	owners *owners // nil unless keep tests the uid or the gid
	// stale says that all tasks are targets, and that some CPU has no events on them.
	stale bool
	// joiners are the threads that may have become targets without having the events.
	// The value says that the thread had ended at the last look.
	joiners map[uint32]bool
	// execed are the processes that have run a new program since the last drain.
	execed []int
	// setID reads the events' own records of execs, and so also finds a program that ends before it can be followed.
	setID setIDWatch
}

const lateTarget = "a process has changed its user or run a set-id program, and its trace is missing until sysreel saw that"

// ConfinesAUX reports whether a filter can be applied to a hardware trace.
func ConfinesAUX(keep *filter.Expr) bool {
	return keep.Fields()&^filter.Set(filter.PID, filter.TID, filter.UID, filter.GID) == 0
}

// A piece is the part of a stream since its last PERF_RECORD_AUX.
type piece struct {
	// event is the id of the inherited copy that writes it.
	event uint64
	// These say whose trace it holds.
	wanted, unwanted, unknown bool
	// incomplete says that records about it were lost.
	incomplete bool
	// attributed says that the file tells a decoder which thread is running.
	attributed bool

	// former are the ids that the thread changer has had since the stream's last record.
	changer uint32
	former  []uint64
	// unwritten is where the run of pieces starts that are kept and not yet written.
	unwritten uint64
}

// unknownOwner stands for the ids of a thread whose notice was lost.
const unknownOwner = ^uint64(0)

func (c *confinement) watchOwners() (err error) {
	if c.keep.Fields()&filter.Set(filter.UID, filter.GID) != 0 {
		c.owners, err = watchOwners(c.trace.rec.opts.Compiler(), c.trace.rec.reader)
	}
	return err
}

// begin returns the log of a stream's CPU, or nil. c may be nil.
func (c *confinement) begin(s *auxStream) *ownerLog {
	if c == nil {
		return nil
	}
	log := c.owners.begin(s.cpu)
	if log != nil {
		log.onChange = func(tid uint32, from, to uint64) { c.changed(&s.piece, tid, from, to) }
	}
	return log
}

// changed notes that a thread has changed its ids. Only the thread that is running can.
func (c *confinement) changed(p *piece, tid uint32, from, to uint64) {
	const mostChanges = 16
	if tid != p.changer {
		p.changer, p.former = tid, p.former[:0]
	}
	if len(p.former) == mostChanges {
		p.former[0] = unknownOwner
	} else if !slices.Contains(p.former, from) {
		p.former = append(p.former, from)
	}
	// A thread that has been reaped, or is of another PID namespace, has no id.
	if c.trace.rec.reader.wide != nil && int32(tid) > 0 && c.follows(to) && (from == unknownOwner || !c.follows(from)) {
		c.joiners[tid] = false
	}
}

// follows reports whether a thread with those ids gets the events. Tests of pids are left
// to the pieces, since the children of a process that fails those may pass them.
func (c *confinement) follows(owner uint64) bool {
	ofOwner, _ := c.keep.Split(filter.Set(filter.UID, filter.GID))
	return trailer{}.holds(ofOwner, owner)
}

// judge adds the thread of a record to the piece, and reports whether it is wanted now.
func (c *confinement) judge(p *piece, log *ownerLog, at trailer) bool {
	add := func(owner uint64) (wanted bool) {
		wanted = owner != unknownOwner && at.holds(c.keep, owner)
		p.wanted, p.unknown = p.wanted || wanted, p.unknown || owner == unknownOwner
		p.unwanted = p.unwanted || !wanted && owner != unknownOwner
		return wanted
	}
	if c.owners == nil {
		return add(0)
	}
	owner, known := log.ownerOf(at.tid, at.time)
	if !known {
		owner = unknownOwner
	}
	if p.changer == at.tid {
		for _, former := range p.former {
			add(former)
		}
	}
	p.former = p.former[:0]
	// A thread that has a record has the events.
	delete(c.joiners, at.tid)
	return add(owner)
}

// take is given each record of a stream's ring.
func (c *confinement) take(s *auxStream, log *ownerLog, record Record) {
	t, p, typ := c.trace, &s.piece, record.Type()
	if typ == unix.PERF_RECORD_LOST {
		p.incomplete, p.attributed = true, false
		clear(c.setID) // An exec whose mappings were lost would look like that of a set-id program.
		return
	}
	at := trailerOf(record)
	switch typ {
	case unix.PERF_RECORD_COMM, unix.PERF_RECORD_MMAP2, unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		// The file gets these from the side band. The exec of an unwanted thread leaves nothing out.
		if typ != unix.PERF_RECORD_COMM || p.attributed {
			c.setID.note(record, at.time)
		}
		return
	}
	starts := typ == unix.PERF_RECORD_ITRACE_START || typ == unix.PERF_RECORD_SWITCH && record.Misc()&unix.PERF_RECORD_MISC_SWITCH_OUT == 0
	// If another event starts, the last one has stopped. It had no bytes to report.
	if starts && (typ == unix.PERF_RECORD_ITRACE_START || at.stream != p.event) {
		p.wanted, p.unwanted, p.unknown = false, false, false
	}
	p.event = at.stream
	wanted := c.judge(p, log, at)
	if starts {
		p.attributed = wanted
	}
	p.unknown = p.unknown || wanted && !p.attributed
	if typ != unix.PERF_RECORD_AUX {
		if wanted {
			t.rec.addOfTask(record, at)
		}
		return
	}

	aux := auxRecordOf(record)
	c.skipTo(s, aux.offset, p.incomplete)
	switch end := aux.offset + aux.size; {
	case p.wanted && !p.unwanted && !p.unknown && !p.incomplete:
		t.rec.addOfTask(record, at)
		s.tail = max(s.tail, end)
	case p.wanted || p.unknown || p.incomplete:
		c.skipTo(s, end, true)
	default:
		t.tally.Filtered += c.skipTo(s, end, false)
	}
	p.wanted, p.unwanted, p.unknown, p.incomplete = false, false, false, false
	// An event that is disabled reports no switches.
	p.attributed = p.attributed && aux.flags&unix.PERF_AUX_FLAG_TRUNCATED == 0
}

// skipTo leaves out the bytes of a stream up to an offset, and returns their number. Unless
// records were lost, bytes that no record describes are a driver's padding.
func (c *confinement) skipTo(s *auxStream, offset uint64, lost bool) (skipped uint64) {
	if offset <= s.tail {
		return 0
	}
	c.trace.write(s, s.piece.unwritten, s.tail)
	if skipped = offset - s.tail; lost {
		c.trace.tally.Lost += skipped
	}
	s.tail, s.piece.unwritten = offset, offset
	return skipped
}

// end follows the last record of a drain. head is where the stream was before the first.
func (c *confinement) end(s *auxStream, log *ownerLog, head, now uint64) {
	// The kernel reports a loss only with the next record that fits.
	c.skipTo(s, head, s.ring.wasTight() || s.piece.incomplete)
	c.trace.write(s, s.piece.unwritten, s.tail)
	s.piece.unwritten = s.tail
	log.end(now - min(now, uint64(sampleLag)))
}

// followOwners gives the events to the threads of the whole machine, if a confined trace needs that.
func (rec *Recorder) followOwners() error {
	if rec.aux == nil || rec.aux.confined == nil {
		return nil
	}
	return rec.aux.confined.followAll(true)
}

// followAll looks until it finds no new thread. The PMU refuses a second event on a thread
// and CPU, so no harm is done if a thread has inherited some or all of them meanwhile.
func (c *confinement) followAll(first bool) error {
	rec, seen := c.trace.rec, map[int]bool{}
	c.stale = false
	for attempt := range attachAttempts {
		var threads []int
		for _, pid := range procfs.Processes() {
			for _, tid := range procfs.Threads(pid) {
				// A command inherits our events, in case it becomes a target.
				if !seen[tid] && (pid == int(rec.self) && c.trace.opts.Launches || c.followsThread(tid)) {
					threads = append(threads, tid)
				}
				seen[tid] = true
			}
		}
		opened := false
		for _, tid := range threads {
			added, err := c.follow(tid)
			if errors.Is(err, unix.EBUSY) && first && attempt == 0 {
				c.missing("another tracer has the PMU for some threads, whose trace is missing")
			} else if err != nil && !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("thread %d: %w", tid, err)
			}
			opened = opened || added
		}
		if !opened {
			return nil
		}
		awaitForks(threads)
	}
	c.missing("threads keep starting: the trace of some that began during the attach may be missing")
	return nil
}

func (c *confinement) missing(why string) {
	c.trace.rec.gaps = true
	c.trace.rec.reader.noteOnce(why)
}

func (c *confinement) followsThread(tid int) bool {
	status := procFile("%d/status", tid)
	realID := func(key string) uint64 {
		_, rest, _ := strings.Cut(status, "\n"+key+":\t")
		first, _, _ := strings.Cut(rest, "\t")
		id, _ := strconv.ParseUint(first, 10, 32)
		return id
	}
	return status != "" && c.follows(realID("Gid")<<32|realID("Uid"))
}

// follow opens the events that a thread lacks, and reports whether there were any.
func (c *confinement) follow(tid int) (added bool, err error) {
	r := c.trace.rec.reader
	for _, cpu := range r.cpus {
		before := len(cpu.samples.events)
		switch failure := r.add(&cpu.samples, c.trace.source, Where{Task: tid, CPU: cpu.id}, unix.PerfBitInherit); {
		case errors.Is(failure, unix.EBUSY):
			err = failure
		case failure != nil:
			return added, failure
		}
		added = added || len(cpu.samples.events) > before
	}
	return added, err
}

// noteExec takes a side-band record. The kernel takes the events from a process that execs a set-id program.
func (t *auxTrace) noteExec(record Record) {
	if t == nil || t.confined == nil || t.rec.reader.wide == nil || record.Type() != unix.PERF_RECORD_COMM || record.Misc()&unix.PERF_RECORD_MISC_COMM_EXEC == 0 {
		return
	}
	t.confined.execed = append(t.confined.execed, int(le.Uint32(record[headerSize:])))
}

// followJoiners gives the events to the threads that have become targets, and to all that they have started.
func (c *confinement) followJoiners() {
	if c.stale {
		if c.owners != nil {
			_ = c.owners.cover(c.trace.rec.reader) // Without a log, a CPU's pieces count as lost.
		}
		if err := c.followAll(false); err != nil {
			c.missing(err.Error())
		}
	}
	for _, pid := range c.execed {
		if !c.followsThread(pid) {
			continue
		}
		if added, _ := c.follow(pid); added {
			c.followLate(pid)
		}
	}
	c.execed = c.execed[:0]
	for tid, ended := range c.joiners {
		added, err := c.follow(int(tid))
		if errors.Is(err, unix.ESRCH) && !ended {
			// If it had the events, the next drain has a record of it.
			c.joiners[tid] = true
			continue
		}
		delete(c.joiners, tid)
		if added || err != nil && !errors.Is(err, unix.EBUSY) {
			c.followLate(int(tid))
		}
		if err != nil && !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.EBUSY) {
			c.missing(fmt.Sprint("a new target has no trace: ", err))
		}
	}
}

// followLate reports that a thread has run without the events, and follows its relatives.
func (c *confinement) followLate(tid int) {
	c.missing(lateTarget)
	pid := target.ProcessOf(tid)
	if pid == 0 {
		return
	}
	for _, process := range withDescendants([]int{pid}) {
		for _, other := range procfs.Threads(process) {
			if c.followsThread(other) {
				_, _ = c.follow(other) // The gap has been reported.
			}
		}
	}
}
