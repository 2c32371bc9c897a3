package perfevent

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// Some kernels, Linux 6.12 among them, fill in one sample for all the events that
// watch an occurrence of a software counter. Each then has the id of the first.

// sharesSamples reports whether e counts such occurrences. A clock has a timer
// for each event.
func (e *recorded) sharesSamples() bool { return e.softwareCounter() }

// checkTwins refuses two events that the kernel would mix up.
func (rec *Recorder) checkTwins() error {
	for i, e := range rec.events {
		twin := func(other *recorded) bool { return other.sharesSamples() && other.Config == e.Config }
		if !e.sharesSamples() || !slices.ContainsFunc(rec.events[:i], twin) {
			continue
		}
		if apart, err := tellsTwinsApart(); err != nil {
			return fmt.Errorf("try %s twice: %w", e.name, err)
		} else if !apart {
			return fmt.Errorf("%s is there twice, and this kernel would mix up the samples of the two: name it once, and join the filters with ||", e.name)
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

// countStray counts a sample that bears the id of another tracer's event, and
// perhaps its time and stack, as lost to the first event that it may be of.
func (rec *Recorder) countStray() {
	rec.events[max(slices.IndexFunc(rec.events, (*recorded).sharesSamples), 0)].missed++
	rec.reader.tell("this kernel mixes our samples up with those of another tracer of the same software event: they count as lost")
}
