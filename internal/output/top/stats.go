package top

import (
	"maps"
	"slices"

	"sysreel/internal/event"
)

// stats sums up calls.
type stats struct {
	calls, errors uint64
	// timed counts the calls with a known duration. time and buckets cover only those
	// calls.
	timed, time     uint64
	buckets, errnos counts
}

// counts is a map that takes no memory until it is used.
type counts map[uint32]uint64

func (c *counts) add(key uint32, n uint64) {
	if *c == nil {
		*c = counts{}
	}
	(*c)[key] += n
}

func (s *stats) addTally(t *event.Tally) {
	switch t.Kind {
	case event.TallyTimes:
		s.calls, s.errors, s.timed, s.time = s.calls+t.Count, s.errors+t.Errors, s.timed+t.Count, s.time+t.Total
	case event.TallyErrno:
		s.errnos.add(t.Detail, t.Count)
	case event.TallyBucket:
		s.buckets.add(t.Detail, t.Count)
	}
}

func (s *stats) addCall(c *event.Call) {
	s.calls++
	if errno := c.Errno(); errno != 0 {
		s.errors++
		s.errnos.add(uint32(errno), 1)
	}
	if ns, known := c.Duration(); known {
		s.timed, s.time = s.timed+1, s.time+ns
		s.buckets.add(event.Bucket(ns), 1)
	}
}

func (s *stats) merge(o *stats) {
	s.calls, s.errors, s.timed, s.time = s.calls+o.calls, s.errors+o.errors, s.timed+o.timed, s.time+o.time
	for bucket, n := range o.buckets {
		s.buckets.add(bucket, n)
	}
	for errno, n := range o.errnos {
		s.errnos.add(errno, n)
	}
}

func (s *stats) mean() uint64 { return s.time / max(s.timed, 1) }

// p99 is within a sixteenth of the least duration that 99% of the calls did not exceed.
func (s *stats) p99() uint64 {
	if s.timed <= 1 {
		return s.time
	}
	var all, seen uint64
	for _, n := range s.buckets {
		all += n
	}
	for _, bucket := range slices.Sorted(maps.Keys(s.buckets)) {
		if seen += s.buckets[bucket]; seen*100 >= all*99 {
			low, high := event.BucketBounds(bucket)
			return event.Percentile{Low: low, High: high}.Estimate()
		}
	}
	return 0
}

// commonestErrno returns 0 if there is none.
func (s *stats) commonestErrno() (errno uint32) {
	for e, n := range s.errnos {
		if most := s.errnos[errno]; n > most || n == most && e < errno {
			errno = e
		}
	}
	return errno
}
