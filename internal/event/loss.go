package event

// LossCauses is a set of reasons why events were lost.
type LossCauses uint8

// The causes. With the first three, the rings were full.
const (
	Burst       LossCauses = 1 << iota // the events came faster than the rings could be emptied
	SlowOutput                         // the backlog was full too
	Starved                            // the tracer was stopped, or waited for a CPU or the disk
	KernelLimit                        // a table in the kernel was full, or an event could not be told from another
	Undelivered                        // the receiver of an export did not acknowledge them
)
