// Package event is the one model of what a trace holds. Sources produce it,
// decoders and output formats consume it.
//
// Times are nanoseconds of the traced machine's monotonic clock. Ids are those
// of the tracer's PID namespace.
package event

import (
	"bytes"
	"math"

	"sysreel/internal/abi"
)

// Sink receives a trace in time order. Every pointer that it is given, and all
// that can be reached from one, is valid only until the method returns; a
// *Call alone stays valid from its Enter to its Finish or Discard.
//
// A sink that cannot write remembers the error and returns it from the next
// Advance or End.
type Sink interface {
	// Begin comes first, once.
	Begin(h *Header)
	// Enter starts a call. Exactly one Finish or Discard follows.
	Enter(c *Call)
	// Blocked says, at most once, that c has been pending for BlockedAfter or
	// was pending when the trace began.
	Blocked(c *Call)
	// Finish ends a call, which counts as shown.
	Finish(c *Call)
	// Discard ends a call whose exit was dropped, as part of a Loss, or is past
	// the limit on events.
	Discard(c *Call)
	// Sample is an event of one of Header.Sources, which counts as shown.
	Sample(s *Sample)
	// Span comes only if Header.Spans is set.
	Span(s *Span)
	Signal(s *Signal)
	Exit(e *Exit)
	Loss(l *Loss)
	Note(n *Note)
	// Advance says that nothing older than now will follow, but for the entries of
	// calls that were held back. It is the time to write out what is buffered.
	Advance(now uint64) error
	// Summary comes just before End, and at the end of each period if there are any.
	Summary(s *Summary)
	// End comes last, once, when no call is pending.
	End(t *Totals) error
}

// BlockedAfter is how long a call may be pending, in nanoseconds, before it is
// announced as unfinished.
const BlockedAfter = 100e6

// ShownUnfinished is the Mark that a format gives a call once it has shown it
// without a result. Its end will take a line of its own.
const ShownUnfinished = math.MaxUint64

// KeepWhole is the Mark with which a call may come to Enter. It asks the format to
// show the call as unfinished only if it blocks, and not because other lines wait.
const KeepWhole = math.MaxUint64 - 1

// Header describes a trace as a whole.
type Header struct {
	ABI      abi.ID // the kernel's own
	Start    uint64 // no event is older
	UnixZero int64  // add it to a time to get Unix time
	// Host is the name of the traced machine, if that is known.
	Host    string
	Sources []Source
	// Spans says that the trace has those, and Launched that they are of one launched command.
	Spans, Launched bool
	// Requests says that the trace has requests.
	Requests bool
}

// Task identifies a thread at one moment.
type Task struct {
	PID, TID uint32
	Comm     [16]byte
	// ThreadBirth and ProcessBirth differ between the tasks that have one id in
	// turn. Each is the low half of the start time, or a small number
	// from InferBirths or Forks.
	ThreadBirth, ProcessBirth uint32
	Workload                  *Workload // or nil
}

// Identity names one thread or process for the whole trace, even if its id is reused.
type Identity struct{ ID, Birth, Machine uint32 }

// Thread returns the identity of the thread. A thread that calls execve takes over
// the identity of its process's leader.
func (t *Task) Thread() Identity { return Identity{t.TID, t.ThreadBirth, t.Machine()} }

// Process returns the identity of the process, which is also that of its leader.
func (t *Task) Process() Identity { return Identity{t.PID, t.ProcessBirth, t.Machine()} }

// Name returns the thread's name, which can hold any byte but NUL.
func (t *Task) Name() []byte {
	if n := bytes.IndexByte(t.Comm[:], 0); n >= 0 {
		return t.Comm[:n]
	}
	return t.Comm[:]
}

// SiginfoSize is how much of a siginfo_t the kernel keeps.
const SiginfoSize = 48

// Signal is the delivery of a signal to a thread.
type Signal struct {
	Task
	Time   uint64
	CPU    uint16
	Number int32
	Info   [SiginfoSize]byte // laid out for Header.ABI
	Sender Sender
}

// Exit is the end of a thread.
type Exit struct {
	Task
	Time    uint64
	CPU     uint16
	Status  uint32 // as wait reports it; the process's if Process is set
	Process bool   // it was the last thread of its process
	Sender  Sender // of the signal that killed the process
}

// Loss counts what was dropped at one place in the trace.
type Loss struct {
	Time    uint64
	Events  uint64 // syscalls, io_uring operations and samples
	Notices uint64 // signals and exits
	// MaybeMissed says that events may be missing here without a count, as when
	// the kernel skips a program.
	MaybeMissed bool
	// CallsMissed says that syscalls may be among those. No recording keeps it.
	CallsMissed bool
	// Mappings says that changes to memory mappings were dropped. Addresses in
	// user space have no names from here until the mappings have been read again.
	Mappings bool
	// Host is set only where recordings are merged.
	Host string
}

// Note is a remark of sysreel's own about the trace.
type Note struct {
	Time uint64
	Text string
}

// Totals closes a trace. Events plus Lost is the number of selected calls and
// samples that no filter hid, unless MaybeMissed is set.
type Totals struct {
	Events      uint64
	Lost        uint64
	LostNotices uint64
	MaybeMissed bool
	// LostPoints counts the points of metrics that an export could not deliver.
	LostPoints uint64
	// Causes are those of the losses, as far as they are known.
	Causes LossCauses
	// LostMappings says that some Loss had Mappings set.
	LostMappings bool
	// Damaged says that the trace comes from a file that is cut or damaged.
	Damaged bool
	// Unparsed is zero unless the trace is of requests.
	Unparsed Unparsed
}
