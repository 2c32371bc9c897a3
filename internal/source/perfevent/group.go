package perfevent

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// Group makes a group of events, which the kernel counts all at once or not at all. The
// first is its leader. On a hybrid machine the result has a group for each kind of core.
func Group(events []Filtered) (grouped []Filtered, err error) {
	var kinds []string
	read := false
	for _, e := range events {
		if e.AUX() {
			return nil, fmt.Errorf("%s cannot be in a group; use perf record for aux-output and aux-sample-size", e.Event)
		}
		if e.cpus != "" && !slices.Contains(kinds, e.cpus) {
			kinds = append(kinds, e.cpus)
		}
		read = read || e.read
	}
	if kinds == nil {
		kinds = []string{""}
	}
	for _, cpus := range kinds {
		leader := len(grouped)
		for _, e := range events {
			if e.cpus != "" && e.cpus != cpus {
				continue
			}
			e.cpus, e.read, e.Optional, e.member = cpus, read, false, len(grouped) > leader
			if e.member {
				e.bits &^= unix.PerfBitPinned
				e.noInherit = grouped[leader].noInherit
			}
			grouped = append(grouped, e)
		}
		grouped[leader].members = len(grouped) - leader
	}
	return grouped, nil
}

// ReadsCounts reports whether s has the modifier S, so that its samples hold the counts of its group.
func (s *Spec) ReadsCounts() bool { return s.read }

// joinGroup makes s a member of the last group, or the leader of its own.
func (rec *Recorder) joinGroup(s *source) {
	a := &s.attr
	if s.member {
		last := rec.events[len(rec.events)-1].source
		if s.leader = last; last.leader != nil {
			s.leader = last.leader
		}
	}
	if !s.read {
		return
	}
	// Before Linux 6.12 such an event cannot be inherited. Later, its counts would be those
	// of single threads under one id, which older versions of perf take for one count.
	s.alone = true
	a.Read_format |= unix.PERF_FORMAT_ID | unix.PERF_FORMAT_TOTAL_TIME_RUNNING
	if s.member {
		// It is only counted. Readers give it the fields of its leader's samples.
		a.Sample, a.Bits = 0, a.Bits&^(unix.PerfBitFreq|precision)
		a.Sample_type, a.Branch_sample_type, s.mostPrecise = identity, 0, false
		return
	}
	if a.Sample_type |= unix.PERF_SAMPLE_READ; s.members > 1 {
		a.Read_format |= unix.PERF_FORMAT_GROUP
	}
}

var errFilteredCounts = errors.New("with :S a sample stands for all that was counted since the one before it, so none can be filtered out")

// skipCounts passes the PERF_SAMPLE_READ field of a sample.
func (e *recorded) skipCounts(c *cursor) {
	const times, counts = 2 * 8, 3 * 8 // Each count is a value, its id and its losses.
	if e.attr.Sample_type&unix.PERF_SAMPLE_READ == 0 {
		return
	}
	n := uint64(1)
	if e.attr.Read_format&unix.PERF_FORMAT_GROUP != 0 {
		n = c.word()
	}
	c.bytes(times + n*counts)
}

// FollowsNoForks reports whether some events are not inherited. A command must then
// be held at its exec, and be followed as a running process.
func (rec *Recorder) FollowsNoForks() bool {
	return slices.ContainsFunc(rec.events, func(e *recorded) bool { return e.alone })
}

// noteFork takes a side-band record, and says so if a new task has escaped an event with :S.
func (rec *Recorder) noteFork(record Record) {
	if record.Type() == unix.PERF_RECORD_FORK && rec.reader.wide == nil && !rec.opts.PerThread && rec.FollowsNoForks() {
		rec.gaps = true
		rec.reader.noteOnce("events with :S are not inherited, so they miss the threads and processes that the target has started; -a and -G sample those")
	}
}
