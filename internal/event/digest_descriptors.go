package event

// Descriptors lists the descriptors that were opened during a trace and are still open.
// What a process held at its exit counts as open.
type Descriptors struct {
	Rows []OpenDescriptors // the most numerous first
	// Other counts the open descriptors that have no row.
	Other uint64
	// Incomplete says that some descriptors could not be followed, since there were too
	// many or their numbers were not captured.
	Incomplete bool
	// SharedTables says that processes shared their descriptors, or that a thread had its
	// own. A descriptor that is listed may then have been closed.
	SharedTables bool
}

// OpenDescriptors are those of one kind that one call opened in processes of one name.
type OpenDescriptors struct {
	Workload *Workload
	Comm     string
	// Kind is "file", "pipe", a protocol such as "TCP", an anonymous inode such as
	// "eventfd", or "unknown".
	Kind string
	Call string
	// Stack is the call's, if the trace has stacks.
	Stack Stack
	// Inherited says that a parent opened them, and these are the copies of a fork.
	Inherited bool

	Count uint64
	// AtExit counts those whose process has ended.
	AtExit uint64
	// Processes counts those that hold some, of which PID holds the most.
	Processes uint64
	PID       uint32
	// Examples are the oldest of that process. One whose Kind is unknown has only a number.
	Examples []FD
}
