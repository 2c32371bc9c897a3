package event

import "sysreel/internal/abi"

// Origin says how the start of a call is known.
type Origin uint8

// The origins. Only a Seen call has a duration; for the others, Entry is when
// the call was first noticed and its arguments were read then.
const (
	Seen   Origin = iota // at its entry
	Before               // it was under way when the trace began
	Unseen               // only at its exit: seccomp refused it, or the entry hook was skipped
)

// Outcome says how a call ended.
type Outcome uint8

// The outcomes. Only a call that Returned has Ret and Out.
const (
	Pending  Outcome = iota
	Returned         // with Ret
	NoReturn         // its thread ended in it, or its exit was never reported
	Detached         // the trace ended first
)

// Call is a syscall or an io_uring operation.
type Call struct {
	Task
	ABI     abi.ID
	Origin  Origin
	Outcome Outcome
	CPU     uint16

	// Nr is the syscall's number, or the opcode if Uring is set.
	Nr int32
	// Args holds the argument registers, zero-extended for a 32-bit ABI. Those
	// past the call's last are zero. For restart_syscall, Args[0] is the number
	// of the interrupted call plus one, or 0 if that is not known. For an
	// io_uring operation see the Uring indexes.
	Args [6]uint64
	// Ret is the result, sign-extended. Errno says whether it is an error.
	Ret         int64
	Entry, Exit uint64

	// In is what the entry plan captured, Out what the exit plan did.
	In, Out Snapshot
	// Cgroup is the id of the thread's cgroup, if the summary is by those.
	Cgroup uint64
	// Child is the thread that a fork or clone made, or 0 if that is not followed.
	// Ret has its id in the caller's PID namespace, which may not be ours.
	Child uint32
	// Stack is the thread's at the entry, if stacks were asked for.
	Stack Stack
	// Payload is what it moved through a socket, if requests were asked for.
	Payload Payload

	// Why has the reasons for a failure, if they were asked for. They are set before Finish.
	Why []Reason
	// Evidence is what those are drawn from, or nil. Only a live trace has any.
	Evidence *Evidence

	// Uring marks an io_uring operation, which is pending from its submission
	// to its completion. A thread can have many of those at once.
	Uring    bool
	UserData uint64

	// Mark is a value that the sink may set for its own use. Other stages may only compare
	// it with ShownUnfinished. At Enter it is zero or KeepWhole.
	Mark uint64
}

// Where the fields of a submission queue entry stand in Call.Args.
const (
	UringFD      = iota // fd; an index if UringFlags has IOSQE_FIXED_FILE
	UringAddr           // addr
	UringLen            // len
	UringOffset         // off, addr2
	UringOpFlags        // rw_flags and its kin; file_index in the high half
	UringFlags          // flags, then ioprio from bit 16 and buf_index from bit 32
)

// Errno returns the error that the call returned, or 0.
func (c *Call) Errno() int {
	if uint32(c.Ret) < 1<<32-abi.MaxErrno {
		return 0
	}
	return c.errno()
}

func (c *Call) errno() int {
	switch {
	case c.Outcome != Returned:
		return 0
	case (c.Uring || c.Origin == Unseen) && c.Ret < 0 && c.Ret >= -abi.MaxErrno:
		// A syscall's own conventions do not hold for these: seccomp may have refused it.
		return int(-c.Ret)
	}
	return c.ABI.ErrnoOf(c.Nr, c.Args[1], c.Ret)
}

// Silent reports whether c is an io_uring operation that posts no completion if it
// succeeds, so it may have ended although it seems pending.
func (c *Call) Silent() bool {
	const skipSuccess = 1 << 6 // IOSQE_CQE_SKIP_SUCCESS
	return c.Uring && c.Args[UringFlags]&skipSuccess != 0
}

// Duration returns how long the call took, if that is known.
func (c *Call) Duration() (ns uint64, known bool) {
	if c.Origin != Seen || c.Outcome != Returned {
		return 0, false
	}
	return c.Exit - c.Entry, true
}
