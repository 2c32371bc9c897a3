package plan

// Wait says where the kernel side finds the object for which a call sleeps.
type Wait uint8

// The kinds. A call of a kind from WaitSleep on returns 0 when its time is up.
const (
	WaitOther   Wait = iota
	WaitFD           // the first argument is a descriptor
	WaitAddress      // or the address of a futex
	WaitPath         // the high four bits say which argument is a path
	WaitSleep
	WaitPoll
	WaitSelect
	WaitEpoll
)

// Waits has the Wait of each call of the kernel's own ABI, and then of its compat ABI.
type Waits [2][MaxCalls]Wait
