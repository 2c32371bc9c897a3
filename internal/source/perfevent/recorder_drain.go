package perfevent

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/selection/filter"
)

// Wait returns when a ring is a quarter full, when wake is readable, or after
// that time.
func (rec *Recorder) Wait(wake int, most time.Duration) {
	rec.polls = append(rec.polls[:0], unix.PollFd{Fd: int32(wake), Events: unix.POLLIN})
	add := func(r *Ring) { rec.polls = append(rec.polls, unix.PollFd{Fd: int32(r.FD()), Events: unix.POLLIN}) }
	for ch := range rec.reader.channels {
		add(ch.ring)
	}
	if rec.owners != nil {
		for _, log := range rec.owners.logs {
			add(log.ring)
		}
	}
	if rt := rec.opts.Runtimes; rt != nil {
		rec.polls = append(rec.polls, unix.PollFd{Fd: int32(rt.FD()), Events: unix.POLLIN})
	}
	timeout := unix.NsecToTimespec(max(most, 0).Nanoseconds())
	rec.poll(&timeout)
}

// Ended reports whether the tasks that FollowTasks found, and those that they
// started, have all exited. It uses up a wake-up, so a Drain must follow.
func (rec *Recorder) Ended() bool {
	return !slices.ContainsFunc(rec.reader.cpus[0].side.events, func(w writer) bool {
		fd := []unix.PollFd{{Fd: int32(w.fd)}}
		_, err := unix.Poll(fd, 0)
		return err != nil || fd[0].Revents&unix.POLLHUP == 0
	})
}

// Drain writes what the rings hold. The Writer may take its time: the rings then
// fill, and the kernel counts what it drops.
func (rec *Recorder) Drain() {
	r := rec.reader
	if !r.stopped && time.Now().After(r.nextCheck) {
		r.checkCPUs()
		rec.coverOwners()
	}
	// checkCPUs writes there if a CPU has come online and missed samples.
	rec.gaps, r.out = rec.gaps || len(r.out) > 0, nil

	now := r.clock.now()
	for ch := range r.channels {
		ch.ring.Begin()
	}
	r.collectRuntimes()
	rec.crowded = rec.crowded || r.samplesCrowded()
	for _, c := range r.cpus {
		c.side.each(func(record Record) {
			if r.observe(&c.side, record); record.Type() == unix.PERF_RECORD_LOST {
				return
			}
			rec.noteFork(record)
			rec.sleeps.noteTask(record, r.timeOf(record))
			rec.aux.noteExec(record)
			if rec.addSide(record); r.wide == nil {
				rec.setID.note(record, r.timeOf(record))
			}
		})
	}
	for _, c := range r.cpus {
		log := rec.owners.begin(c.id)
		c.samples.each(func(record Record) { rec.take(c, log, record) })
		log.end(now - uint64(sampleLag))
	}
	rec.flushSleeps(now)
	rec.aux.drain(now)
	if r.checkGap(rec.w, now) {
		r.rescan(rec.w, func(pids []int, time uint64) {
			if rec.scope != nil {
				rec.scope.reset(time)
			}
			rec.describeProcesses(pids, time)
		})
	}
	for _, remark := range rec.setID.check(r.stopped) {
		// After a gap, an exec whose mappings were lost looks like that of a set-id program.
		if !r.gap.ever {
			r.noteOnce(remark)
			rec.gaps = true
		}
	}
	if rec.drained = now; r.stopped {
		rec.drained = math.MaxUint64
	}
	if rec.scope != nil {
		rec.scope.flush(rec.drained)
	}
	rec.w.EndRound()
}

// LostMappings reports whether changes to threads and mappings were lost, so that some samples have no names.
func (rec *Recorder) LostMappings() bool { return rec.reader.gap.ever }

// samplesCrowded leaves out the side-band rings: they drop no sample, and the
// small one of a CPU that was offline looks crowded even when it is empty.
func (r *Reader) samplesCrowded() bool {
	return slices.ContainsFunc(r.cpus, func(c *cpu) bool { return c.samples.ring != nil && c.samples.ring.crowded() })
}

// sampleLag bounds the delay between a sample's time and its arrival in a ring.
const sampleLag = 10 * time.Millisecond

// each visits what the ring held at Begin.
func (ch *channel) each(visit func(Record)) {
	if ch.ring == nil {
		return
	}
	taken := 0
	for record := ch.ring.Next(); record != nil; record = ch.ring.Next() {
		visit(record)
		if taken += len(record); taken >= pieceSize {
			ch.ring.Release()
			taken = 0
		}
	}
	ch.ring.Release()
}

// take writes a record from a ring of samples, if it belongs in the file.
func (rec *Recorder) take(c *cpu, log *ownerLog, record Record) {
	r := rec.reader
	if rec.noteSwitch(record, &c.lastSwitch) {
		return
	}
	switch record.Type() {
	case unix.PERF_RECORD_SAMPLE:
		s, stray := r.sourceOf(record)
		if e := rec.events[s.index]; stray {
			e.missed++
		} else if rec.ofTarget(c, e, record) && e.passes(log, record) {
			rec.addSample(e, record, rec.withRuntimeFrames(e, c.id, record))
		}
		return
	case unix.PERF_RECORD_LOST_SAMPLES: // by the hardware
		if s := r.byID[le.Uint64(record[len(record)-8:])]; s != nil {
			rec.events[s.index].missed += le.Uint64(record[headerSize:])
			return
		}
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE, unix.PERF_RECORD_READ:
		rec.takeTaskRecord(log, record)
		return
	case unix.PERF_RECORD_LOST:
		rec.crowded = true
	case unix.PERF_RECORD_THROTTLE:
		rec.gaps = true
		r.noteOnce("the kernel throttles the samples: give a lower -F or a greater -c, or raise kernel.perf_event_max_sample_rate")
	}
	rec.w.Add(record)
}

// ofTarget rejects the samples that inherited events take of tasks that are no targets, and duplicates.
func (rec *Recorder) ofTarget(c *cpu, e *recorded, sample Record) bool {
	r, pid := rec.reader, le.Uint32(sample[sampleTask:])
	switch {
	case r.wide != nil:
		return true
	case pid == rec.self && !e.echoes, e.noInherit && r.command != 0 && pid != r.command:
		return false
	}
	return !e.echoes || !c.echo.repeats(e.rawOf(sample), le.Uint64(sample[e.layout.stream:]), le.Uint64(sample[sampleTime:]))
}

// passes applies the reader's part of the filter, and counts the samples that fail it.
func (e *recorded) passes(log *ownerLog, sample Record) bool {
	if e.inReader == nil {
		return true
	}
	s := e.fieldsOf(sample)
	if e.needsOwners() {
		owner, known := log.ownerOf(uint32(s[filter.TID]), s[filter.Time])
		if !known {
			e.missed++
			return false
		}
		s[filter.UID], s[filter.GID] = uint64(uint32(owner)), owner>>32
	}
	holds := e.inReader.Holds(&s)
	if !holds {
		e.filtered++
	}
	return holds
}

// Crowded reports whether a ring of samples has been full or nearly so. The
// kernel counts samples as lost for other causes too.
func (rec *Recorder) Crowded() bool { return rec.crowded }

// Dropped counts the samples of an event that Drain has not written.
type Dropped struct{ Filtered, Lost uint64 }

// Dropped returns the counts of each event so far. gaps says that more samples are
// missing, of which there is no count.
func (rec *Recorder) Dropped() (counts []Dropped, gaps bool, err error) {
	for _, e := range rec.events {
		t := Dropped{Filtered: e.filtered, Lost: e.lost + e.missed}
		if e.program != nil {
			dropped, err := e.program.Dropped()
			if err != nil {
				return nil, true, err
			}
			t.Filtered += dropped
		}
		counts = append(counts, t)
	}
	for _, c := range rec.reader.cpus {
		for _, w := range c.samples.events {
			open, _ := w.Counts() // It fails only for a bad descriptor.
			counts[w.source.index].Lost += open.Lost
		}
	}
	return counts, rec.gaps, nil
}
