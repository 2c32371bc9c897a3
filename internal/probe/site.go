// Package probe resolves a probe definition, in perf probe's grammar, to the
// instructions to trap and to how each argument is fetched and typed there.
// It attaches nothing.
package probe

import "os"

// A Site is one instruction to trap. A definition may have several, under one
// name (inlined copies, the exits of a function) or under many (a glob).
type Site struct {
	// Group and Event name the event, as in probe_calc:parse__return.
	Group, Event string
	// Point says where the site is, for people: "parse:3@calc.c", "parse%return".
	Point string

	// Path opens the file from our own mount namespace. It is "" in the kernel.
	Path string
	// File, unless it is nil, identifies the file that Path led to. A trap at the same
	// offset in any other could be inside an instruction.
	File os.FileInfo
	// Symbol is a kernel function, "MODULE:NAME" or "NAME". It is "" in a file.
	Symbol string
	// Offset is into the file, or from Symbol.
	Offset uint64
	// Semaphore is the file offset of a USDT probe's reference counter, or 0.
	Semaphore uint64
	// SemaphoreShadowed says that the kernel sets the wrong copy of the semaphore in a process that
	// loads the file after the probe is attached: that in the RELRO segment, as lld lays files out.
	SemaphoreShadowed bool

	// Return says that a hit is the return of a function.
	Return bool
	// AtRET says that a Return site is a RET instruction, for a plain uprobe. Otherwise
	// it is for the kernel's return probe, and the stack there is as a call leaves it.
	AtRET bool
	// TailCalls is how many jumps to other functions lead to an AtRET site. If there are
	// any, the instruction also runs for calls that the probe is not about.
	TailCalls int
	// Call is set at a Return site, and is shared by all those of one function.
	Call *Call

	// Frameless says that the frame pointer is the caller's here, so that a walk of frame
	// pointers would miss the caller. The return address is then ReturnOffset bytes
	// above the stack pointer on amd64, and in the link register on arm64.
	Frameless    bool
	ReturnOffset int

	Args []Arg
	// Go is nil unless the Args have an interface of Go's.
	Go *GoTypes

	function string // by the name that Event was made from
}

// A Call says how to follow a function's calls from their start to their return.
type Call struct {
	// Entry is the Offset at which a call starts, with the stack pointer as the caller left it.
	Entry uint64
	// Waypoints are the other instructions to trap, by Offset.
	Waypoints map[uint64]Waypoint
	// Shared says that other functions end in this one's code, so that no site is OwnCode.
	Shared bool
	// Endless says that the function never returns. Its one Site only names the event.
	Endless bool
	// Go says that the function is Go's, whose stack moves. Goroutine is then the
	// register that holds the running g, which has the top of its stack at offset 8.
	Go        bool
	Goroutine Register
}

// A Waypoint is a set of facts about an instruction on the way to a return. With
// them, a tail call is told from a plain call of the same function. The values
// are those of the BPF code.
type Waypoint uint16

// The facts.
const (
	// Arrives marks the start of a function that a tail call may lead to.
	Arrives Waypoint = 1 << iota
	// Jumps marks a tail call.
	Jumps
	// Loops marks a jump from a function to its own start, which is no new call.
	Loops
	// Stays marks the instruction after a conditional Jumps or Loops.
	Stays
	// OwnCode marks an instruction that runs only in calls of the probed function.
	OwnCode
)

// Name returns the event's full name.
func (s *Site) Name() string { return s.Group + ":" + s.Event }

// An Arg is a value to fetch at a site. Sites with one name have the same
// argument names in the same order, but each may be Absent at some.
type Arg struct {
	Name string
	Type *Type
	// Pieces, in order, make up the value's Type.Size bytes. Most values are one piece.
	Pieces []Piece
	// Absent, if it is not "", says why there are no Pieces, as in "optimised out".
	Absent string

	// raw is the kernel fetch argument that this was written as, if it was.
	raw string
	// mistake is why the definition makes no sense at this site, where the Arg is then Absent.
	mistake error
	// unnamed says that the definition left naming it to the kernel.
	unnamed bool
	// cast is the kernel's name for Type, if the definition gave one.
	cast string
	// user says that a kernel function points to user memory with it.
	user bool
}

// A Piece says where some bytes of a value are:
//
//	v := the Base, plus the Index, plus the thread pointer if InThread is set
//	for _, offset := range Loads { v = the 8 bytes at v+offset }
//	v += Offset
//
// The bytes are at address v if Memory is set, and else the low bytes of v.
type Piece struct {
	Size     int
	Base     Base
	Register Register // if Base is FromRegister
	Index    Index
	InThread bool
	Loads    []int64
	Offset   int64
	Memory   bool
	// AtEntry says that at a return, the Register is as it was at the function's entry.
	AtEntry bool
	// Count, unless it is nil, makes v an integer of that type before Offset is added, and 0 if that is negative.
	Count *Type
}

// An Index is a register times a Scale, or nothing if that is 0.
type Index struct {
	Register Register
	Scale    int
	// Narrow says that only the low 32 bits count, and Signed that they have a sign.
	Narrow, Signed bool
}

// Base is what a fetch starts from.
type Base uint8

// The bases.
const (
	// FromZero makes Offset a constant or an address.
	FromZero Base = iota
	// FromRegister starts from a register. The instruction pointer is the site's
	// address, and is how the globals of a file are reached.
	FromRegister
	// FromComm is the thread's name, of Kind Chars.
	FromComm
	// FromNowhere is padding, or a part of a value that is optimised out.
	FromNowhere
)

// Register is a general register.
type Register struct {
	// Name is the kernel's, such as "di" or "x0".
	Name string
	// Offset is where it is in struct pt_regs.
	Offset int
}
