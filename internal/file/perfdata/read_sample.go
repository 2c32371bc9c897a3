package perfdata

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

// Sample is one sample. A field that Event.Has denies is zero, except as noted.
type Sample struct {
	Event *Event
	// Mode is such as unix.PERF_RECORD_MISC_KERNEL.
	Mode     uint8
	PID, TID uint32 // or Nobody
	CPU      uint32
	IP, Addr uint64
	Time     uint64
	// Period is how many events the sample stands for; it is always set.
	Period uint64
	Cgroup uint64
	// Chain has addresses, innermost first, and markers such as unix.PERF_CONTEXT_USER.
	Chain Words
	Raw   []byte
	// Registers has those of Event.Registers. It is empty for a thread of the kernel.
	Registers Words
	Compat    bool // they are those of 32-bit code
	// Stack is the top of the user stack.
	Stack []byte
	// Runtime has the frames of a language runtime, which only sysreel records.
	Runtime []byte

	// counts has the entries of PERF_SAMPLE_READ, and branches those of PERF_SAMPLE_BRANCH_STACK.
	counts, branches []byte
}

// Nobody is the id of a thread that is not known, or that has been reaped.
const Nobody = ^uint32(0)

// Words is an array of 64-bit numbers in a record.
type Words []byte

// Len returns their number.
func (w Words) Len() int { return len(w) / 8 }

// At returns one of them.
func (w Words) At(i int) uint64 { return order.Uint64(w[8*i:]) }

// fields reads a sample. It is cursor.Cursor cut down to what can be inlined.
type fields struct {
	rest  []byte
	has   uint64
	short bool
}

func (f *fields) word() uint64 {
	if len(f.rest) < 8 {
		f.short = true
		return 0
	}
	v := order.Uint64(f.rest)
	f.rest = f.rest[8:]
	return v
}

func (f *fields) optional(field uint64) uint64 {
	if f.has&field == 0 {
		return 0
	}
	return f.word()
}

// array returns n elements of a size.
func (f *fields) array(n, size uint64) []byte {
	if n > uint64(len(f.rest)) || n*size > uint64(len(f.rest)) {
		f.short = true
		return nil
	}
	b := f.rest[:n*size]
	f.rest = f.rest[n*size:]
	return b
}

func ones(mask uint64) uint64 { return uint64(bits.OnesCount64(mask)) }

// parse reports whether rec holds all that the event promises.
func (s *Sample) parse(e *Event, rec []byte) bool {
	f := fields{rest: rec[RecordHeaderSize:], has: e.SampleType}
	s.Event, s.Mode = e, rec[4]&unix.PERF_RECORD_MISC_CPUMODE_MASK
	f.optional(unix.PERF_SAMPLE_IDENTIFIER)
	s.IP = f.optional(unix.PERF_SAMPLE_IP)
	s.PID, s.TID = Nobody, Nobody
	if e.Has(unix.PERF_SAMPLE_TID) {
		ids := f.word()
		s.PID, s.TID = uint32(ids), uint32(ids>>32)
	}
	s.Time = f.optional(unix.PERF_SAMPLE_TIME)
	s.Addr = f.optional(unix.PERF_SAMPLE_ADDR)
	f.optional(unix.PERF_SAMPLE_ID)
	f.optional(unix.PERF_SAMPLE_STREAM_ID)
	s.CPU = uint32(f.optional(unix.PERF_SAMPLE_CPU))
	if s.Period = e.period; e.Has(unix.PERF_SAMPLE_PERIOD) {
		s.Period = f.word()
	}
	if e.Has(unix.PERF_SAMPLE_READ) {
		s.counts = f.counts(e.readFormat)
	}
	s.Chain = f.array(f.optional(unix.PERF_SAMPLE_CALLCHAIN), 8)
	s.Raw, s.Registers, s.Stack, s.Compat, s.Cgroup = nil, nil, nil, false, 0
	if e.Has(unix.PERF_SAMPLE_BRANCH_STACK | unix.PERF_SAMPLE_RAW | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER | unix.PERF_SAMPLE_CGROUP) {
		s.parseTail(e, &f)
	}
	s.Runtime = runtimeIn(f.rest)
	return !f.short
}

func (s *Sample) parseTail(e *Event, f *fields) {
	if e.Has(unix.PERF_SAMPLE_RAW) {
		if size := f.array(1, 4); size != nil {
			s.Raw = f.array(uint64(order.Uint32(size)), 1)
		}
	}
	if e.Has(unix.PERF_SAMPLE_BRANCH_STACK) {
		n := f.word()
		f.array(ones(e.branchType&unix.PERF_SAMPLE_BRANCH_HW_INDEX), 8)
		s.branches = f.array(n, branchSize)
		f.array(n*ones(e.branchType&unix.PERF_SAMPLE_BRANCH_COUNTERS), 8)
	}
	if abi := f.optional(unix.PERF_SAMPLE_REGS_USER); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		s.Registers, s.Compat = f.array(ones(e.Registers), 8), abi == unix.PERF_SAMPLE_REGS_ABI_32
	}
	if size := f.optional(unix.PERF_SAMPLE_STACK_USER); size != 0 {
		s.Stack = f.array(size, 1)
		s.Stack = s.Stack[:min(f.word(), uint64(len(s.Stack)))]
	}
	if !e.Has(unix.PERF_SAMPLE_CGROUP) {
		return
	}
	f.optional(unix.PERF_SAMPLE_WEIGHT | unix.PERF_SAMPLE_WEIGHT_STRUCT)
	f.optional(unix.PERF_SAMPLE_DATA_SRC)
	f.optional(unix.PERF_SAMPLE_TRANSACTION)
	if f.optional(unix.PERF_SAMPLE_REGS_INTR) != unix.PERF_SAMPLE_REGS_ABI_NONE {
		f.array(ones(e.intrRegisters), 8)
	}
	f.optional(unix.PERF_SAMPLE_PHYS_ADDR)
	s.Cgroup = f.word()
}
