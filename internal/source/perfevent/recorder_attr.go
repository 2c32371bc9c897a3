package perfevent

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/selection/filter"
)

// sampleBits has the PERF_SAMPLE_* bit for each field that is not always there.
var sampleBits = [...]uint64{
	filter.CPU: unix.PERF_SAMPLE_CPU, filter.Addr: unix.PERF_SAMPLE_ADDR, filter.PhysAddr: unix.PERF_SAMPLE_PHYS_ADDR,
	filter.CodePageSize: unix.PERF_SAMPLE_CODE_PAGE_SIZE, filter.DataPageSize: unix.PERF_SAMPLE_DATA_PAGE_SIZE,
	filter.Weight: unix.PERF_SAMPLE_WEIGHT, filter.Transaction: unix.PERF_SAMPLE_TRANSACTION,
	filter.DataSource: unix.PERF_SAMPLE_DATA_SRC, filter.Cgroup: unix.PERF_SAMPLE_CGROUP,
}

// trailerBits are the fields that also end every record other than a sample.
const trailerBits = identity | unix.PERF_SAMPLE_CPU

func (rec *Recorder) newEvent(f Filtered) *recorded {
	if f.period == 0 && f.frequency == 0 {
		f.period, f.frequency = rec.opts.Period, rec.opts.Frequency
	}
	f.noInherit = f.noInherit || !rec.opts.Inherit
	s := &source{Spec: f.Spec, index: uint32(len(rec.events)), attr: f.attr(), echoes: echoes(f.Event), held: true}

	a := &s.attr
	a.Sample_type |= rec.opts.Fields | unix.PERF_SAMPLE_IP
	if !s.echoes {
		a.Sample_type &^= unix.PERF_SAMPLE_STREAM_ID
	}
	// A clock's sample can stand for several periods, if its timer was late.
	if a.Bits&unix.PerfBitFreq != 0 || f.clock() {
		a.Sample_type |= unix.PERF_SAMPLE_PERIOD
	}
	if f.Tracepoint() {
		a.Sample_type |= unix.PERF_SAMPLE_CPU
	}
	switch f.Stacks.Unwinding {
	case FramePointers:
		a.Sample_type &^= unix.PERF_SAMPLE_REGS_USER
		a.Sample_regs_user = 0
	case DWARF:
		a.Sample_regs_user = allRegisters
	}
	a.Sample_max_stack = uint16(min(f.source().MaxFrames, maxStack()))

	needed := f.Keep.Fields()
	for field, bit := range sampleBits {
		if needed.Has(filter.Field(field)) {
			a.Sample_type |= bit
		}
	}
	if needed&filter.WeightParts != 0 {
		a.Sample_type = a.Sample_type&^unix.PERF_SAMPLE_WEIGHT | unix.PERF_SAMPLE_WEIGHT_STRUCT
	}
	rec.applyDetails(s)
	return &recorded{source: s, name: cmp.Or(f.label, f.Name), layout: layoutOf(a.Sample_type)}
}

func (rec *Recorder) sideBits() uint64 {
	b := rec.reader.sideBits()
	if slices.ContainsFunc(rec.events, func(e *recorded) bool { return e.attr.Sample_type&unix.PERF_SAMPLE_CGROUP != 0 }) {
		b |= bitCgroup
	}
	return b
}

// Description is what a reader of the records must know of an event.
type Description struct {
	Name string
	Attr unix.PerfEventAttr
	IDs  []uint64
	// A tracepoint has its "system:name", and its format file.
	Tracepoint, Format string
	// Members is the size of the group that it leads, or 0.
	Members int
}

// Descriptions returns one for each event. Their ids grow when a CPU comes online.
func (rec *Recorder) Descriptions() []Description {
	sources := make([]Description, len(rec.events))
	for i, e := range rec.events {
		sources[i] = Description{Name: e.name, Attr: e.attr, IDs: slices.Clone(e.ids), Members: e.members}
		a := &sources[i].Attr
		a.Bits, a.Read_format = a.Bits|unix.PerfBitDisabled, a.Read_format|readFormat
		if rec.opts.Clock.apply(a); e.offCPU {
			describeOffCPU(a)
		}
		if e.read && e.member {
			leader := &e.leader.attr
			a.Sample_type, a.Sample_regs_user, a.Branch_sample_type = leader.Sample_type, leader.Sample_regs_user, leader.Branch_sample_type
		}
		if e.Tracepoint() {
			sources[i].Tracepoint, sources[i].Format = e.Event, e.Format
		}
	}
	sources[0].Attr.Bits |= rec.sideBits()
	sources[0].IDs = append(sources[0].IDs, rec.reader.side.ids...)
	return sources
}

// layout has the offsets of a sample's fields: from its start, or if negative
// from its end, or 0 if absent. All that varies in size lies between the two.
type layout struct {
	fields       [len(sampleBits)]int
	stream, tail int // tail is where a callchain or the raw data starts
}

// Every sample starts with its header, IDENTIFIER, IP, TID and TIME.
const (
	sampleID = headerSize + 8*iota
	sampleIP
	sampleTask
	sampleTime
	sampleRest
)

func layoutOf(sampleType uint64) (l layout) {
	at, step := sampleRest, 8
	place := func(bit uint64, offset *int) {
		if sampleType&bit != 0 {
			*offset, at = at, at+step
		}
	}
	place(unix.PERF_SAMPLE_ADDR, &l.fields[filter.Addr])
	place(unix.PERF_SAMPLE_STREAM_ID, &l.stream)
	place(unix.PERF_SAMPLE_CPU, &l.fields[filter.CPU])
	place(unix.PERF_SAMPLE_PERIOD, &l.fields[filter.Period])
	l.tail = at

	at, step = -8, -8
	place(unix.PERF_SAMPLE_CODE_PAGE_SIZE, &l.fields[filter.CodePageSize])
	place(unix.PERF_SAMPLE_DATA_PAGE_SIZE, &l.fields[filter.DataPageSize])
	place(unix.PERF_SAMPLE_CGROUP, &l.fields[filter.Cgroup])
	place(unix.PERF_SAMPLE_PHYS_ADDR, &l.fields[filter.PhysAddr])
	place(unix.PERF_SAMPLE_TRANSACTION, &l.fields[filter.Transaction])
	place(unix.PERF_SAMPLE_DATA_SRC, &l.fields[filter.DataSource])
	place(unix.PERF_SAMPLE_WEIGHT|unix.PERF_SAMPLE_WEIGHT_STRUCT, &l.fields[filter.Weight])
	l.fields[filter.ID], l.fields[filter.IP], l.fields[filter.Time] = sampleID, sampleIP, sampleTime
	return l
}

// fieldsOf reads all but the uid and the gid.
func (e *recorded) fieldsOf(sample Record) (s filter.Sample) {
	// The fixed period of a counter is not sampled: that would make a sample of each occurrence.
	s[filter.Period] = e.attr.Sample
	for field, offset := range e.layout.fields {
		if offset > 0 {
			s[field] = le.Uint64(sample[offset:])
		} else if offset < 0 {
			s[field] = le.Uint64(sample[len(sample)+offset:])
		}
	}
	s[filter.PID], s[filter.TID] = uint64(le.Uint32(sample[sampleTask:])), uint64(le.Uint32(sample[sampleTask+4:]))
	return s
}

// rawOf returns the record of a tracepoint.
func (e *recorded) rawOf(sample Record) []byte {
	c := cursor{b: sample[e.layout.tail:]}
	e.skipCounts(&c)
	if e.attr.Sample_type&unix.PERF_SAMPLE_CALLCHAIN != 0 {
		c.bytes(8 * c.word())
	}
	return c.bytes(uint64(c.half()))
}

func (e *recorded) needsOwners() bool {
	return e.inReader.Fields()&filter.Set(filter.UID, filter.GID) != 0
}
