// Package plan defines capture plans: small programs that tell the kernel side
// which memory to copy and which descriptors to name for a call. The syscall
// table compiles to them, so that the BPF code knows no single syscall.
//
// A plan runs on sixteen 64-bit registers, until End or MaxSteps. Each step
// costs the target some nanoseconds, and each copy some tens.
package plan

// Reg is a register.
type Reg uint8

// The registers. Arguments are as at the entry, also in an exit plan. A plan
// may overwrite any but Zero; what it wrote does not outlast it, and
// temporaries start with any value.
const (
	Arg0     Reg = 0 // to Arg0+5
	Ret      Reg = 6 // in an exit plan
	FirstTmp Reg = 7
	LastTmp  Reg = 14
	Zero     Reg = 15
)

// Code is an operation. Below, "the operand" is register B plus Imm.
type Code uint8

// The operations. Comparisons are unsigned. Copy, String and Strings do
// nothing for a NULL address, and Copy nothing for a length of 0.
const (
	End  Code = iota
	Move      // A = the operand
	Add       // A += the operand
	Sub       // A -= the operand
	Mul       // A *= the operand
	And       // A &= the operand
	Shr       // A >>= the operand
	Min       // A = the lesser of A and the operand

	Load    // A = the Size (1 to 8) bytes at the operand, zero-extended; 0 if unreadable. Not recorded.
	Copy    // record as many bytes at A as the operand says, at most Limit; a Size of 1 marks a message
	String  // record the string at A, at most Limit bytes of it
	Strings // record the array at A, of pointers of Size bytes: its length and Limit bytes of its strings
	FD      // record the name of descriptor int32(A)
	DirFD   // the same, and the working directory for AT_FDCWD

	JumpEq // go to op Limit if A == the operand
	JumpNe // if A != the operand
	JumpLt // if A < the operand
	JumpGe // if A >= the operand

	Reject // in an entry plan: the call is not selected after all
	Expect // in an io_uring plan: at the completion, record what was read into the buffer at A, whose size is the operand
)

// Limits of the kernel side.
const (
	MaxCopy  = 64 << 10 // the greatest Limit of a copy
	MaxSteps = 8192
	// MaxNetlink is the least limit for the copy of a message from a netlink socket. The
	// kernel puts no more into one part of a dump.
	MaxNetlink = 32 << 10
	// MaxExpected is the most that is recorded of what an io_uring operation has read.
	MaxExpected = 4096
	// MaxCalls is the number of syscalls in a table. Greater numbers share the
	// Unknown entry.
	MaxCalls = 1024
	// MaxUringOps is the number of io_uring opcodes.
	MaxUringOps = 256
)

// Op is one step, laid out as the BPF side reads it.
type Op struct {
	Code  Code
	A, B  Reg
	Size  uint8
	Limit uint32 // a number of bytes, or a jump's target as an index of Set.Ops
	Imm   uint64
}

// Flags tell the kernel side how to treat a call.
type Flags uint8

// The flags. Forks, Execs and Restarts are set whether or not the call is selected.
const (
	Selected    Flags = 1 << iota
	Forks             // a new task returns from it without having entered it
	Execs             // on success, the memory that it was given is gone
	Restarts          // restart_syscall
	Multiplexes       // its first argument says which call it is
	IntResult         // its result is an int that the kernel does not sign-extend
	Closes            // it closes the descriptor that is its first argument
	Stack             // the stack pointer is recorded as its first argument
)

// Call is the plan for one syscall or io_uring opcode.
type Call struct {
	// Entry and Exit index Set.Ops; 0 means nothing to do. The exit plan runs
	// for a failed call too. If the entry plan met unreadable memory, it runs
	// again at the exit, when the kernel has faulted the pages in.
	Entry, Exit uint16
	Args        uint8 // how many argument registers to record
	Flags       Flags
}

// Set is every plan of one trace.
type Set struct {
	Ops []Op // Ops[0] is End
	// Native is the kernel's own ABI. Compat is i386 on amd64, and else all
	// Unknown.
	Native, Compat [MaxCalls]Call
	Uring          [MaxUringOps]Call // entry plans only
	Unknown        Call
}

// Exits returns where c's exit plan starts for a call that succeeded and for one that
// failed, or 0 if it has nothing to do. Most exit plans start with a jump that tells the
// two apart, and the target is spared that step.
func (s *Set) Exits(c Call) (success, failure uint16) {
	const leastError = 1<<64 - 4095
	first := s.Ops[c.Exit]
	if first.Code != JumpGe || first.A != Ret || first.B != Zero || first.Imm != leastError {
		return c.Exit, c.Exit
	}
	if s.Ops[first.Limit].Code == End {
		return c.Exit + 1, 0
	}
	return c.Exit + 1, uint16(first.Limit)
}
