package perfevent

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/selection/filter"
)

// Details are the less usual choices of a recording.
type Details struct {
	Clock Clock
	// PerThread follows only the threads that the targets have at the start.
	PerThread bool
	// ThreadCounts asks for a PERF_RECORD_READ from each inherited event at its task's exit.
	ThreadCounts bool
	// Branches has the PERF_SAMPLE_BRANCH_* bits of the hardware events, or is 0.
	Branches uint64
	// Exclude has bits such as unix.PerfBitExcludeKernel and unix.PerfBitExcludeCallchainUser
	// for all events. An event's own modifiers override them.
	Exclude uint64
	AUX     AUXOptions
	// Interruptible lets Interrupt cut a Wait short.
	Interruptible bool
	// FixedIDs says that the Writer can learn no ids after Describe. The records of
	// events that are opened later then get the id of an earlier one.
	FixedIDs bool
}

const (
	privilegeLevels = unix.PerfBitExcludeUser | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	precision       = unix.PerfBitPreciseIPBit1 | unix.PerfBitPreciseIPBit2
)

// Switches describes the event that reports each switch of tasks. It has no samples.
func Switches() Spec {
	a := dummy()
	return Spec{Event: "dummy:u", Type: a.Type, Config: a.Config, kind: event.Counter, period: 1, bits: a.Bits | unix.PerfBitContextSwitch}
}

func (s *Spec) switches() bool { return s.bits&unix.PerfBitContextSwitch != 0 && !s.offCPU }

// hardware reports whether a PMU's driver takes the samples.
func (s *Spec) hardware() bool {
	return s.Type != unix.PERF_TYPE_SOFTWARE && !s.Tracepoint() && !s.AUX()
}

// applyDetails completes the attribute of a new event.
func (rec *Recorder) applyDetails(s *source) {
	d, a := &rec.opts.Details, &s.attr
	if a.Bits |= d.Exclude &^ privilegeLevels; s.bits&privilegeLevels == 0 {
		a.Bits |= d.Exclude
	}
	s.alone = d.PerThread
	switch {
	case s.switches():
		a.Sample_type = identity | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_CPU
	case s.offCPU:
		a.Sample_type &^= unix.PERF_SAMPLE_RAW
	case s.AUX():
		rec.aux.configure(s)
	case d.ThreadCounts:
		a.Bits |= unix.PerfBitInheritStat
		a.Read_format |= unix.PERF_FORMAT_TOTAL_TIME_RUNNING | unix.PERF_FORMAT_ID
	}
	if d.Branches != 0 && s.hardware() {
		a.Sample_type |= unix.PERF_SAMPLE_BRANCH_STACK
		a.Branch_sample_type = d.Branches
	}
	if s.mostPrecise {
		a.Bits |= precision
	}
	rec.joinGroup(s)
}

// ErrNoBranches says that the samples cannot have branch records.
var ErrNoBranches = errors.New("branch records take a hardware event, on a CPU that keeps records of that kind, such as Intel's LBR")

// prepare comes before the events are made.
func (rec *Recorder) prepare() (err error) {
	o := &rec.opts
	if o.Branches != 0 && !slices.ContainsFunc(o.Events, func(f Filtered) bool { return f.hardware() }) {
		return ErrNoBranches
	}
	for _, f := range o.Events {
		if f.read && f.Keep != nil {
			return fmt.Errorf("%s: %w", f.Name, errFilteredCounts)
		}
	}
	if rec.aux, err = newAUXTrace(rec); err != nil {
		return err
	}
	rec.reader.clock = o.Clock
	if o.Interruptible {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
		if err != nil {
			return fmt.Errorf("make an eventfd: %w", err)
		}
		rec.interrupts = &Event{fd: fd}
	}
	return nil
}

// openTrial opens the trial event, with the most precision that the PMU gives if that was asked for.
func (rec *Recorder) openTrial(e *recorded) (trial *Event, err error) {
	w := e.trialPlace()
	w.Clock = rec.opts.Clock
	trial, err = OpenEvent(e.attr, w)
	for e.mostPrecise && e.attr.Bits&precision != 0 && err != nil && !errors.Is(err, unix.EACCES) {
		e.attr.Bits -= unix.PerfBitPreciseIPBit1
		trial, err = OpenEvent(e.attr, w)
	}
	if err == nil && rec.opts.FixedIDs {
		// This is the id for an event that has no other by Describe.
		id, _ := trial.ID() // It fails only for a bad descriptor.
		e.ids = append(e.ids, id)
	}
	if err == nil && e.AUX() {
		// While a task has an event of such a PMU, no CPU can have one.
		trial.Close()
	}
	return trial, err
}

// explainTrial adds the cause to an error of openTrial.
func (rec *Recorder) explainTrial(e *recorded, err error) error {
	worksWithout := func(change func(*unix.PerfEventAttr, *Where)) bool {
		a, w := e.attr, e.trialPlace()
		change(&a, &w)
		trial, err := OpenEvent(a, w)
		if err == nil {
			trial.Close()
		}
		return err == nil
	}
	switch {
	case !rec.opts.Clock.Monotonic() && worksWithout(func(*unix.PerfEventAttr, *Where) {}):
		return errors.New("the kernel can stamp this event only with the clocks monotonic and monotonic_raw")
	case e.attr.Branch_sample_type != 0 && worksWithout(func(a *unix.PerfEventAttr, _ *Where) { a.Sample_type &^= unix.PERF_SAMPLE_BRANCH_STACK }):
		return ErrNoBranches
	case e.AUX() && (errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EOPNOTSUPP)):
		return fmt.Errorf("%w: the PMU lacks one of these terms or modifiers; see %s/caps", err, e.auxPMU)
	}
	return explain(err, &e.attr)
}

// place completes where an event of s is opened, and reports whether it is opened there at all.
func (r *Reader) place(s *source, w *Where) bool {
	w.Clock, s.opened = r.clock, nil
	if s.leader != nil {
		if w.Leader = s.leader.opened; w.Leader == nil {
			return false
		}
	}
	return s.runsOn(w.CPU) && (s.aux == nil || s.aux.place(w))
}

// Interrupt ends a Wait, or the next one. It may be called from any goroutine.
func (rec *Recorder) Interrupt() {
	_, _ = unix.Write(rec.interrupts.fd, le.AppendUint64(nil, 1)) // It fails only if the counter is full.
}

// poll is the end of Wait.
func (rec *Recorder) poll(timeout *unix.Timespec) {
	if rec.interrupts != nil {
		rec.polls = append(rec.polls, unix.PollFd{Fd: int32(rec.interrupts.fd), Events: unix.POLLIN})
	}
	first := len(rec.polls)
	rec.polls = rec.aux.addPolls(rec.polls)
	_, _ = unix.Ppoll(rec.polls, timeout, nil) // To return early does no harm.
	rec.aux.polled(rec.polls[first:])
	if rec.interrupts != nil && rec.polls[first-1].Revents != 0 {
		_, _ = unix.Read(rec.interrupts.fd, make([]byte, 8))
	}
}

// trailer holds the fields that end a record other than a sample.
type trailer struct {
	pid, tid     uint32
	time, stream uint64
}

// trailerOf reads a record of an event whose samples have trailerBits.
func trailerOf(record Record) trailer {
	c := cursor{b: record[max(len(record)-5*8, 0):]}
	return trailer{pid: c.half(), tid: c.half(), time: c.word(), stream: c.word()}
}

// holds applies a filter on tasks. owner has a gid above a uid.
func (t trailer) holds(keep *filter.Expr, owner uint64) bool {
	var s filter.Sample
	s[filter.PID], s[filter.TID], s[filter.UID], s[filter.GID] = uint64(t.pid), uint64(t.tid), uint64(uint32(owner)), owner>>32
	return keep == nil || keep.Holds(&s)
}

// takeTaskRecord writes a switch or the counts of a thread, if that thread is a target.
func (rec *Recorder) takeTaskRecord(log *ownerLog, record Record) {
	r := rec.reader
	s := r.byID[le.Uint64(record[len(record)-8:])]
	if s == nil {
		return
	}
	e := rec.events[s.index]
	if !e.switches() {
		// A thread's counts include what its filter has left out. They are written only if there is none.
		if e.inReader == nil && e.program == nil {
			rec.w.Add(record)
		}
		return
	}
	at := trailerOf(record)
	if r.wide == nil && (at.pid == rec.self || e.noInherit && r.command != 0 && at.pid != r.command) {
		return
	}
	var owner uint64
	if e.needsOwners() {
		var known bool
		if owner, known = log.ownerOf(at.tid, at.time); !known {
			e.missed++
			return
		}
	}
	if at.holds(e.inReader, owner) {
		rec.addOfTask(record, at)
	}
}

// addOfTask writes a record for which its reader needs to know the process.
func (rec *Recorder) addOfTask(record Record, at trailer) {
	if rec.w.Add(record); rec.scope != nil {
		rec.scope.sampled(at.pid, at.time)
	}
}

// fixedIDs is the Writer of a Recorder whose readers know only the ids up to last.
type fixedIDs struct {
	Writer
	rec  *Recorder
	last uint64
}

func (rec *Recorder) withFixedIDs(w Writer) Writer {
	if !rec.opts.FixedIDs {
		return w
	}
	f := fixedIDs{Writer: w, rec: rec}
	for _, d := range rec.Descriptions() {
		f.last = max(f.last, slices.Max(d.IDs))
	}
	return f
}

// Add relies on the kernel to give out ids in rising order.
func (f fixedIDs) Add(record []byte) {
	at := len(record) - 8
	if Record(record).Type() == unix.PERF_RECORD_SAMPLE {
		at = sampleID
	}
	if id := le.Uint64(record[at:]); id > f.last {
		var known uint64 // Readers take 0 for the first event, to which the side-band records belong.
		if s := f.rec.reader.byID[id]; s != nil && s != f.rec.reader.side {
			known = s.ids[0]
		}
		record = bytes.Clone(record)
		le.PutUint64(record[at:], known)
	}
	f.Writer.Add(record)
}
