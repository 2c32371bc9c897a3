// Package wire reads and writes the stream between a source and the timeline:
// the records of the BPF programs, as they lay in the rings, and a few that the
// reader of the rings adds. capture/bpf/record.h has the layouts.
//
// Each record stands in a frame as in a BPF ring: its length in 4 bytes, 4
// unused, then the record, padded to a multiple of 8. All is little-endian.
package wire

import (
	"encoding/binary"
	"errors"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

var le = binary.LittleEndian

// ErrMalformed is the error for bytes that are no record.
var ErrMalformed = errors.New("malformed record")

// Sizes, in bytes.
const (
	FrameHeader = 8
	HeaderSize  = 24
	MaxSize     = 256 << 10
)

// FrameSize is the size of the frame of a record of n bytes.
func FrameSize(n uint32) int { return FrameHeader + int(n+7)&^7 }

// Type says what a record is.
type Type uint8

// The types. Those from Watermark on are not the kernel's.
const (
	Entry Type = iota + 1
	Exit
	Signal
	Gone
	Submit
	Complete
	// Task gives a thread's name, and says whether it is a target.
	Task
	// Hit is that of a probe. It has a Comm.
	Hit
	// Wake is empty. It has served to wake the reader.
	Wake

	// Watermark says that no older record follows.
	Watermark Type = iota + 8
	// Lost has a CPU's counts of lost events and notices so far.
	Lost
	// Missed says that the kernel skipped a program after the record's time.
	Missed
	Note
)

// Flags of an Entry or a Submit.
const (
	abiMask    = 0x03
	Before     = 0x04
	Unseen     = 0x08
	ExitMissed = 0x10
	Silent     = 0x20
)

// Flags of an Exit or a Complete.
const (
	NoReturn = 0x01
	Switched = 0x02
	More     = 0x04
	Detached = 0x08
	Replaced = 0x10
)

// Flags of a Gone record.
const (
	Process   = 0x01 // it is the last thread of its process
	OOMVictim = 0x02 // the OOM killer has chosen that process
)

// Flags of a Task record.
const (
	TaskTarget = 0x01
	TaskGone   = 0x02
)

// Flags of a Missed record.
const (
	MissedEntries = 0x01
	MissedExits   = 0x02
)

// Writers is more than the number of any writer.
const Writers = 16

// AttachWriter is the writer of the calls that threads were found blocked in.
const AttachWriter = 6

// Record is one record without its frame. Its methods may be called once Valid
// has passed it.
type Record []byte

const (
	identityEnd  = HeaderSize + 20
	birthAt      = HeaderSize + 24
	entryArgs    = birthAt + 8
	noticeSize   = entryArgs + 8
	submitArgs   = 8
	siginfoBytes = 48
)

// Valid reports whether r is as long as its type needs.
func (r Record) Valid() bool {
	if len(r) < HeaderSize {
		return false
	}
	body, nargs := len(r)-HeaderSize, int(r[15])
	switch r.Type() {
	case Entry:
		return nargs <= 6 && len(r) >= entryArgs+8*nargs
	case Submit:
		return nargs == submitArgs && len(r) >= entryArgs+8*nargs
	case Exit, Missed:
		return body >= 8
	case Complete, Lost:
		return body >= 16
	case Gone, Task:
		return len(r) >= noticeSize
	case Signal:
		return len(r) >= noticeSize+siginfoBytes
	case Sent:
		return len(r) >= sentSize
	case Span:
		return r.validSpan()
	case Hit:
		return r.validHit()
	case Watermark, Note, Wake:
		return true
	}
	return r.validSample()
}

// Time is when the record was made.
func (r Record) Time() uint64 { return le.Uint64(r) }

// TID is the thread. For an Exit it is the id that the thread had at the entry.
func (r Record) TID() uint32 { return le.Uint32(r[8:]) }

// Seq is the same in the two records of one call.
func (r Record) Seq() uint16 { return le.Uint16(r[12:]) }

// Writer names, with the CPU, the keeper of the path slots that items refer to.
func (r Record) Writer() uint8 { return r[14] }

// LostSoFar is the low half of the CPU's count of lost events.
func (r Record) LostSoFar() uint32 { return le.Uint32(r[16:]) }

// Type says what the record is.
func (r Record) Type() Type { return Type(r[20]) }

// Has reports whether a flag is set.
func (r Record) Has(flag uint8) bool { return r[21]&flag != 0 }

// CPU is where the record was made.
func (r Record) CPU() uint16 { return le.Uint16(r[22:]) }

// Comm is the thread's name, in an Entry, Submit, Signal, Gone or Task.
func (r Record) Comm() [16]byte { return [16]byte(r[HeaderSize:]) }

// PID is the process, in the records that have a Comm.
func (r Record) PID() uint32 { return le.Uint32(r[HeaderSize+16:]) }

// Birth tells apart the tasks that have one id in turn, in the records that have a Comm.
func (r Record) Birth() (thread, process uint32) {
	return le.Uint32(r[birthAt:]), le.Uint32(r[birthAt+4:])
}

// Number is the syscall, opcode, signal or wait status, in the records that
// have a Comm.
func (r Record) Number() int32 { return int32(le.Uint32(r[identityEnd:])) }

// ABI is that of an Entry or a Submit.
func (r Record) ABI() abi.ID { return abi.ID(r[21] & abiMask) }

// Args reads the arguments of an Entry or a Submit.
func (r Record) Args(args *[6]uint64) {
	*args = [6]uint64{}
	for i := range min(int(r[15]), len(args)) {
		args[i] = le.Uint64(r[entryArgs+8*i:])
	}
}

// Operation is the id of the io_uring operation of a Submit or a Complete.
func (r Record) Operation() uint64 {
	if r.Type() == Submit {
		return le.Uint64(r[entryArgs+8*6:])
	}
	return le.Uint64(r[HeaderSize+8:])
}

// UserData is the program's tag for the operation of a Submit.
func (r Record) UserData() uint64 { return le.Uint64(r[entryArgs+8*7:]) }

// Ret is the result in an Exit or a Complete.
func (r Record) Ret() int64 { return int64(le.Uint64(r[HeaderSize:])) }

// Items is what a plan captured, in an Entry, Submit, Exit or Complete.
func (r Record) Items() []byte {
	if r.Type() == Complete {
		return r[HeaderSize+16:]
	}
	if r.Type() == Exit {
		return r[HeaderSize+8:]
	}
	return r[entryArgs+8*int(r[15]):]
}

// Siginfo is that of a Signal.
func (r Record) Siginfo() [siginfoBytes]byte { return [siginfoBytes]byte(r[noticeSize:]) }

// Cgroup is that of the thread in a Signal, Gone or Task, or 0.
func (r Record) Cgroup() uint64 { return le.Uint64(r[entryArgs:]) }

// Counts are those of a Lost.
func (r Record) Counts() (events, notices uint64) {
	return le.Uint64(r[HeaderSize:]), le.Uint64(r[HeaderSize+8:])
}

// Causes are those of a Lost.
func (r Record) Causes() event.LossCauses { return event.LossCauses(r[21]) }

// Until is the time before which the programs of a Missed were skipped.
func (r Record) Until() uint64 { return le.Uint64(r[HeaderSize:]) }

// Text is that of a Note.
func (r Record) Text() string { return string(r[HeaderSize:]) }
