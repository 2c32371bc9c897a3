package perfdata

import (
	"fmt"
	"math/bits"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
)

// Event is one of the events that a file samples.
type Event struct {
	Index int // in Reader.Events
	Name  string
	// Type, Config and SampleType are those of its perf_event_attr.
	Type       uint32
	Config     uint64
	SampleType uint64
	// Registers has a bit for each user register in a sample.
	Registers uint64
	// Format is a tracepoint's format file, or "" if the file lacks it.
	Format string

	// Samples, Lost and Filtered count what has been read so far. Lost is part of
	// Totals.Lost, and is 0 unless the writer told the losses of each event.
	Samples, Lost, Filtered uint64

	period        uint64 // of samples that give none
	readFormat    uint64
	branchType    uint64
	intrRegisters uint64
	inherited     bool
	layout        layout
	// These are as in the attribute, where rate is the period or the frequency.
	flags, rate uint64
}

// Has reports whether the event's samples have a field, such as unix.PERF_SAMPLE_CPU.
func (e *Event) Has(field uint64) bool { return e.SampleType&field != 0 }

// A layout says where records have their event's id and their time: a sample
// so many bytes from its start, any other record so many from its end. 0 is nowhere.
type layout struct {
	sampleID, sampleTime, trailerID, trailerTime int
}

const minAttrSize = unix.PERF_ATTR_SIZE_VER0

// parseAttr reads a perf_event_attr of any size. Fields that it lacks are zero.
func parseAttr(attr []byte) *Event {
	c := cursor.Cursor{Data: attr}
	e := &Event{Type: uint32(c.Uint(4))}
	c.Uint(4)
	e.Config, e.period, e.SampleType, e.readFormat = c.Uint(8), c.Uint(8), c.Uint(8), c.Uint(8)
	flags := c.Uint(8)
	c.Bytes(24)
	e.branchType, e.Registers = c.Uint(8), c.Uint(8)
	c.Bytes(8)
	e.intrRegisters = c.Uint(8)
	e.flags, e.rate = flags, e.period
	if flags&unix.PerfBitFreq != 0 || e.period == 0 {
		e.period = 1
	}
	e.inherited = flags&unix.PerfBitInherit != 0
	e.layout = layoutOf(e.SampleType, flags&unix.PerfBitSampleIDAll != 0)
	return e
}

func layoutOf(sampleType uint64, trailers bool) (l layout) {
	size := func(fields uint64) int { return 8 * bits.OnesCount64(sampleType&fields) }
	const (
		beforeTime = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID
		afterID    = unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_IDENTIFIER
		fromTime   = unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | afterID
	)
	switch {
	case sampleType&unix.PERF_SAMPLE_IDENTIFIER != 0:
		l.sampleID, l.trailerID = RecordHeaderSize, 8
	case sampleType&unix.PERF_SAMPLE_ID != 0:
		l.sampleID = RecordHeaderSize + size(beforeTime|unix.PERF_SAMPLE_TIME|unix.PERF_SAMPLE_ADDR)
		l.trailerID = 8 + size(afterID)
	}
	if !trailers {
		// Samples cannot be sorted among records that have no time.
		return layout{sampleID: l.sampleID}
	}
	if sampleType&unix.PERF_SAMPLE_TIME != 0 {
		l.sampleTime, l.trailerTime = RecordHeaderSize+size(beforeTime), size(fromTime)
	}
	return l
}

var genericNames = map[uint32][]string{
	unix.PERF_TYPE_HARDWARE: {
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
		"stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	},
	unix.PERF_TYPE_SOFTWARE: {
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
		"alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	},
}

// defaultName is for an event that the file does not name.
func (e *Event) defaultName() string {
	if names := genericNames[e.Type]; e.Config < uint64(len(names)) {
		return names[e.Config] + e.modifiers()
	}
	if e.Tracepoint() {
		return fmt.Sprint("tracepoint-", e.Config)
	}
	return fmt.Sprintf("type-%d/config=%#x/", e.Type, e.Config)
}

// Nanoseconds reports whether the event counts time.
func (e *Event) Nanoseconds() bool {
	return e.Type == unix.PERF_TYPE_SOFTWARE && (e.Config <= unix.PERF_COUNT_SW_TASK_CLOCK || e.Name == "offcpu-time")
}

// Dummy reports whether the event is there only for side-band records.
func (e *Event) Dummy() bool {
	return e.Type == unix.PERF_TYPE_SOFTWARE && e.Config == unix.PERF_COUNT_SW_DUMMY
}

// Tracepoint reports whether the event is a tracepoint.
func (e *Event) Tracepoint() bool { return e.Type == unix.PERF_TYPE_TRACEPOINT }

// HasStacks reports whether its samples have a chain, or a copy of the stack to unwind.
func (e *Event) HasStacks() bool {
	return e.Has(unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_STACK_USER)
}
