package perfevent

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/selection/filter"
)

// OffCPU describes perf's event offcpu-time. It has a sample for each sleep of a thread, with
// the user stack on which that began, and its length as the period.
//
// The kernel is asked for a sample at each context switch, and for the records of the switches.
// The Recorder holds a sample until the record that says that its thread runs again.
func OffCPU(stacks Stacks) Spec {
	stacks.Unwinding = cmp.Or(stacks.Unwinding, FramePointers)
	return Spec{
		Event: "offcpu-time", Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CONTEXT_SWITCHES, Stacks: stacks,
		kind: event.Counter, period: 1, offCPU: true,
		// A switch is in the kernel, so no default may take that level away.
		bits: unix.PerfBitExcludeHv | unix.PerfBitExcludeCallchainKernel | unix.PerfBitContextSwitch,
	}
}

// describeOffCPU makes the attribute in a file that of perf's own event.
func describeOffCPU(a *unix.PerfEventAttr) {
	a.Config, a.Bits = unix.PERF_COUNT_SW_BPF_OUTPUT, a.Bits&^unix.PerfBitContextSwitch
}

// sleeps pairs the samples of the off-CPU event with the switches that end them.
type sleeps struct {
	event *recorded // or nil
	// queue has what has been read and not applied. The rings of CPUs are not in order.
	queue  []sleepEntry
	asleep map[uint32]sleepEntry
	// exited has the times at which threads have ended. Their last switch comes after that.
	exited map[uint32]uint64
}

type sleepEntry struct {
	what sleepChange
	tid  uint32
	time uint64
	// extended is the sample as it is to be written, which can be longer.
	sample, extended Record
}

type sleepChange uint8

const (
	leftCPU sleepChange = iota
	preempted
	backOnCPU
	forked
	exited
	recordsLost
)

func (s *sleeps) add(what sleepChange, tid uint32, time uint64, samples ...Record) {
	// These ids are those of the idle task, and of tasks that are gone or in another PID namespace.
	if what == recordsLost || tid != 0 && tid != math.MaxUint32 {
		e := sleepEntry{what: what, tid: tid, time: time}
		if len(samples) > 0 {
			e.sample, e.extended = samples[0], samples[len(samples)-1]
		}
		s.queue = append(s.queue, e)
	}
}

// hold takes a sample of the event.
func (s *sleeps) hold(sample, extended Record) {
	copies := []Record{bytes.Clone(sample)}
	if len(extended) != len(sample) {
		copies = append(copies, bytes.Clone(extended))
	}
	s.add(leftCPU, le.Uint32(sample[sampleTask+4:]), le.Uint64(sample[sampleTime:]), copies...)
}

// noteTask takes a side-band record.
func (s *sleeps) noteTask(record Record, time uint64) {
	if what := forked; s.event != nil && (record.Type() == unix.PERF_RECORD_FORK || record.Type() == unix.PERF_RECORD_EXIT) {
		if record.Type() == unix.PERF_RECORD_EXIT {
			what = exited
		}
		s.add(what, le.Uint32(record[headerSize+8:]), time)
	}
}

// noteSwitch takes a record from a ring of samples, and reports whether it was only for the
// off-CPU event. last is the time of the ring's newest switch, and is updated.
func (rec *Recorder) noteSwitch(record Record, last *uint64) bool {
	s := &rec.sleeps
	switch {
	case s.event == nil:
		return false
	case record.Type() == unix.PERF_RECORD_LOST:
		s.add(recordsLost, 0, *last+1)
		return false
	case record.Type() != unix.PERF_RECORD_SWITCH && record.Type() != unix.PERF_RECORD_SWITCH_CPU_WIDE,
		rec.reader.byID[le.Uint64(record[len(record)-8:])] != s.event.source:
		return false
	}
	trailer := record[len(record)-8*bits.OnesCount64(s.event.attr.Sample_type&trailerBits):]
	tid := le.Uint32(trailer[4:])
	switch *last = le.Uint64(trailer[8:]); {
	case record.Misc()&unix.PERF_RECORD_MISC_SWITCH_OUT == 0:
		s.add(backOnCPU, tid, *last)
	case record.Misc()&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0:
		s.add(preempted, tid, *last)
	}
	return true
}

// flushSleeps writes the sleeps that have ended before a time, before which all records have
// been read. After the stop it also writes those that go on, as far as they have lasted.
func (rec *Recorder) flushSleeps(until uint64) {
	s, stopped := &rec.sleeps, rec.reader.stopped
	if s.event == nil {
		return
	}
	if s.asleep == nil {
		s.asleep, s.exited = map[uint32]sleepEntry{}, map[uint32]uint64{}
	}
	slices.SortStableFunc(s.queue, func(a, b sleepEntry) int { return cmp.Compare(a.time, b.time) })
	n := 0
	for ; n < len(s.queue) && (s.queue[n].time < until || stopped); n++ {
		rec.applySleep(&s.queue[n])
	}
	s.queue = slices.Delete(s.queue, 0, n)
	maps.DeleteFunc(s.exited, func(_ uint32, time uint64) bool { return time+10*exitLinger < until })
	if stopped {
		for _, tid := range slices.Sorted(maps.Keys(s.asleep)) {
			rec.applySleep(&sleepEntry{what: backOnCPU, tid: tid, time: until})
		}
	}
}

func (rec *Recorder) applySleep(e *sleepEntry) {
	s := &rec.sleeps
	began, asleep := s.asleep[e.tid]
	delete(s.asleep, e.tid)
	switch e.what {
	case leftCPU:
		if asleep {
			s.event.missed++
		}
		if s.exited[e.tid] == 0 {
			s.asleep[e.tid] = *e
		}
	case backOnCPU:
		if asleep && e.time > began.time {
			// With the time of its end, the sample stays in order with the rest of the file.
			le.PutUint64(began.sample[sampleTime:], e.time)
			le.PutUint64(began.extended[sampleTime:], e.time)
			le.PutUint64(began.extended[s.event.layout.fields[filter.Period]:], e.time-began.time)
			s.event.placeInUserSpace(began.extended)
			rec.writeSample(s.event, began.sample, began.extended)
		}
	case forked:
		delete(s.exited, e.tid)
	case exited:
		s.exited[e.tid] = e.time
	case recordsLost:
		// The end of any of these may be among the lost records.
		s.event.missed += uint64(len(s.asleep))
		clear(s.asleep)
	case preempted:
	}
}

// placeInUserSpace gives a sample the address at which its thread entered the kernel, if it has one.
func (e *recorded) placeInUserSpace(sample Record) {
	c := cursor{b: sample[e.layout.tail:]}
	var ip uint64
	if chain := c.bytes(8 * c.word()); len(chain) >= 16 {
		ip = le.Uint64(chain[8:]) // The first word marks the frames as those of user space.
	} else if e.attr.Sample_type&unix.PERF_SAMPLE_REGS_USER != 0 && c.word() != unix.PERF_SAMPLE_REGS_ABI_NONE {
		// This is the number that perf events give the program counter.
		pc := uint64(8)
		if runtime.GOARCH == "arm64" {
			pc = 32
		}
		c.bytes(8 * uint64(bits.OnesCount64(e.attr.Sample_regs_user&(1<<pc-1))))
		ip = c.word()
	}
	if ip != 0 {
		le.PutUint64(sample[sampleIP:], ip)
		le.PutUint16(sample[4:], sample.Misc()&^unix.PERF_RECORD_MISC_CPUMODE_MASK|unix.PERF_RECORD_MISC_USER)
	}
}
