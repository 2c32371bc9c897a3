package wire

import "sysreel/internal/event"

// The types that the reader of perf events writes. Their LostSoFar is unused.
const (
	// Sample is a hit of one of the trace's sources.
	Sample Type = iota + 32
	// SamplesLost counts samples that were dropped just before it.
	SamplesLost
	// Mapped says that a process has mapped memory.
	Mapped
	// Forked says that a thread has started; if its process is not its parent's,
	// that has started too.
	Forked
	// Execed says that a process has a new program.
	Execed
	// Left says that perf events have ceased to follow a thread, as at its end.
	Left
	// MappingsLost says that records of the four types above may be missing from here on.
	MappingsLost
	// MappingsRestored says that the records since the last MappingsLost are complete.
	MappingsRestored
)

// Flags of a Sample.
const (
	Compat   = 0x01 // the thread runs 32-bit code
	ChainCut = 0x02 // the kernel's limit may have ended the list of addresses
)

// Uncounted is the flag of a SamplesLost after which the count may fall short.
const Uncounted = 0x01

// Inherited is the flag of a Left that came from the thread's own events, not
// from those of its CPU.
const Inherited = 0x01

const executable = 0x01

// The words of a Sample and a Mapped. The first word of any of these types but
// SamplesLost has the process in its low half.
const (
	sampleCode = iota + 1
	sampleData
	sampleCgroup
	sampleLengths
	sampleRegisters
	sampleWords = sampleRegisters + 4
	mappedWords = 6
)

// SampleBody is what a Sample holds. Kernel and User are arrays of addresses.
type SampleBody struct {
	PID, Source    uint32
	Code, Data     uint64
	Cgroup         uint64
	PC, SP, FP, LR uint64
	Kernel, User   []byte
	Raw, Memory    []byte
	Runtime        []byte
}

func pair(low, high uint32) uint64 { return uint64(low) | uint64(high)<<32 }

// AppendSample adds the frame of a Sample. No part of s may exceed 65535 bytes.
func AppendSample(b []byte, h Header, s *SampleBody) []byte {
	start := len(b)
	h.Type = Sample
	lengths := uint64(len(s.Kernel)) | uint64(len(s.User))<<16 | uint64(len(s.Raw))<<32 | uint64(len(s.Memory))<<48
	b = Append(b, h, nil, pair(s.PID, s.Source), s.Code, s.Data, s.Cgroup, lengths, s.PC, s.SP, s.FP, s.LR)
	b = append(append(append(append(b, s.Kernel...), s.User...), s.Raw...), s.Memory...)
	b = append(b, s.Runtime...)
	n := len(b) - start - FrameHeader
	le.PutUint32(b[start:], uint32(n))
	return append(b, make([]byte, -n&7)...)
}

// AppendMapped adds the frame of a Mapped.
func AppendMapped(b []byte, time uint64, m *event.Mapping) []byte {
	h := Header{Type: Mapped, Time: time}
	if m.Executable {
		h.Flags = executable
	}
	return Append(b, h, []byte(m.Path), uint64(m.PID), m.Start, m.Size, m.Offset, m.Device, m.Inode)
}

// AppendThread adds the frame of a Forked, an Execed or a Left. parent is the
// process that made the thread of a Forked.
func AppendThread(b []byte, h Header, pid, parent uint32) []byte {
	return Append(b, h, nil, pair(pid, parent))
}

func (r Record) word(i int) uint64 { return le.Uint64(r[HeaderSize+8*i:]) }

func (r Record) validSample() bool {
	body := len(r) - HeaderSize
	switch r.Type() {
	case Sample:
		if body -= 8 * sampleWords; body < 0 {
			return false
		}
		for lengths := r.word(sampleLengths); lengths != 0; lengths >>= 16 {
			body -= int(uint16(lengths))
		}
		return body >= 0 // The rest is Runtime.
	case Mapped:
		return body >= 8*mappedWords
	case SamplesLost, Forked, Execed, Left, MappingsLost, MappingsRestored:
		return body >= 8
	}
	return false
}

// Sample reads a Sample. s then refers to the record.
func (r Record) Sample(s *SampleBody) {
	s.PID, s.Source = r.Processes()
	s.Code, s.Data, s.Cgroup = r.word(sampleCode), r.word(sampleData), r.word(sampleCgroup)
	s.PC, s.SP = r.word(sampleRegisters), r.word(sampleRegisters+1)
	s.FP, s.LR = r.word(sampleRegisters+2), r.word(sampleRegisters+3)
	lengths, rest := r.word(sampleLengths), r[HeaderSize+8*sampleWords:]
	for _, part := range [...]*[]byte{&s.Kernel, &s.User, &s.Raw, &s.Memory} {
		n := uint16(lengths)
		*part, rest, lengths = rest[:n:n], rest[n:], lengths>>16
	}
	s.Runtime = rest
}

// Stack gives to the stack that was captured with s, keeping its memory.
func (s *SampleBody) Stack(to *event.Stack) {
	*to = event.Stack{
		Kernel: appendWords(to.Kernel[:0], s.Kernel), User: appendWords(to.User[:0], s.User),
		PC: s.PC, SP: s.SP, FP: s.FP, LR: s.LR, Runtime: s.Runtime, Frames: to.Frames[:0],
	}
	if len(s.Memory) > 0 {
		to.Memory = s.Memory
	} else if len(to.User) == 0 && s.PC != 0 {
		to.User = append(to.User, s.PC)
	}
}

// Mapping is that of a Mapped.
func (r Record) Mapping() event.Mapping {
	return event.Mapping{
		PID: uint32(r.word(0)), Start: r.word(1), Size: r.word(2), Offset: r.word(3),
		Device: r.word(4), Inode: r.word(5), Executable: r.Has(executable),
		Path: string(r[HeaderSize+8*mappedWords:]), Time: r.Time(),
	}
}

// Processes are those given to AppendThread.
func (r Record) Processes() (pid, parent uint32) { return uint32(r.word(0)), uint32(r.word(0) >> 32) }

// SamplesLost is the count of a SamplesLost.
func (r Record) SamplesLost() uint64 { return r.word(0) }
