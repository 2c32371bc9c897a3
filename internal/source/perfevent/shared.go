package perfevent

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// Some kernels, Linux 6.12 among them, fill in one sample for all the events that
// watch an occurrence of a software counter. Every copy then has the id of the first
// event, which may be another tracer's. Clocks are not affected: each event has a
// timer of its own.

// checkTwins refuses two events that the kernel would mix up. The error ends with cure.
func (r *Reader) checkTwins(cure string) error {
	for i, s := range r.sources {
		twin := func(other *source) bool { return other.softwareCounter() && other.Config == s.Config }
		if !s.softwareCounter() || !slices.ContainsFunc(r.sources[:i], twin) {
			continue
		}
		if apart, err := tellsTwinsApart(); err != nil {
			return fmt.Errorf("try %s twice: %w", s.Event, err)
		} else if !apart {
			return fmt.Errorf("%s is there twice, and this kernel would mix up the samples of the two: %s", s.Event, cure)
		}
		break
	}
	return nil
}

// tellsTwinsApart samples a fault of our own with two events.
func tellsTwinsApart() (bool, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return false, err
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		return false, err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &allowed) }() // it has just held

	ring, err := NewRing(cpu, os.Getpagesize())
	if err != nil {
		return false, err
	}
	defer ring.Close()
	attr := dummy()
	attr.Config, attr.Sample, attr.Sample_type = unix.PERF_COUNT_SW_PAGE_FAULTS, 1, unix.PERF_SAMPLE_IDENTIFIER
	var events [2]*Event
	for i := range events {
		if events[i], err = OpenEvent(attr, Where{Task: ThisThread, CPU: cpu}); err != nil {
			return false, err
		}
		defer events[i].Close()
		if err = events[i].WriteTo(ring); err == nil {
			err = events[i].Enable()
		}
		if err != nil {
			return false, err
		}
	}
	page, err := unix.Mmap(-1, 0, 1, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return false, err
	}
	page[0] = 1

	// The last two samples are of one fault.
	var previous, last uint64
	ring.Begin()
	for record := ring.Next(); record != nil; record = ring.Next() {
		previous, last = last, le.Uint64(record[sampleID:])
	}
	return previous != last, unix.Munmap(page)
}

// sourceOf returns the source of a sample. A stray sample bears the id of another
// tracer's event, and perhaps its time and stack, so it must be counted as lost.
// Its source is then the first that it may belong to.
func (r *Reader) sourceOf(sample Record) (s *source, stray bool) {
	if s := r.byID[le.Uint64(sample[sampleID:])]; s != nil {
		return s, false
	}
	r.noteOnce("this kernel mixes our samples up with those of another tracer of the same software event: they count as lost")
	return r.sources[max(slices.IndexFunc(r.sources, (*source).softwareCounter), 0)], true
}
