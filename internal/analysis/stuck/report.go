// Package stuck says what the threads of a process wait in and whom they wait
// for. It only reads: no thread is stopped, woken or signalled.
package stuck

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/perfevent"
)

// Report is a snapshot of what some processes wait for.
type Report struct {
	// Threads are in the order of the tree, and then those that were only waited for.
	Threads   []*Thread
	Deadlocks []Deadlock
	// Notes say what the report lacks.
	Notes []string

	sections []section
	decoder  *decode.Decoder
	native   abi.ID
}

// Party is a process, or one of its threads if TID is not 0.
type Party struct {
	PID, TID int
	Comm     string
}

// Thread is what one thread was doing.
type Thread struct {
	Party
	// Related says that its process was asked about, or descends from one that was.
	Related bool
	// Workload is nil outside a container.
	Workload *event.Workload
	State    string
	// Channel is the kernel function in which it sleeps, if that is known.
	Channel string
	// Call is nil if the thread sleeps in no syscall, or if the call could not be read.
	Call  *event.Call
	Stack event.Stack
	// Spots are where a running thread was sampled, the most frequent first.
	Spots []Spot
	// LanguageSpots are the same for the stack of its interpreter, which is read at other moments.
	LanguageSpots []Spot
	// Waits has one element, except for a call that watches several descriptors.
	Waits []Wait
	// Watching says that the call is an epoll_wait, or a poll or select on several descriptors.
	// Unlisted counts its descriptors that are not in Waits.
	Watching bool
	Unlisted int
	// Timed says that the call has a timeout.
	Timed bool
	// Woke says that it ran while the report was made.
	Woke bool
	// Remarks are what its language runtime says of it, such as "holds the GIL".
	Remarks []string

	name    string // of the call
	status  status
	samples []perfevent.BurstSample
	steady  bool // See runtimeWait.
}

// Kind says what is waited for.
type Kind string

// The kinds. Their values are part of the JSON.
const (
	Flock      Kind = "flock"
	PosixLock  Kind = "posix_lock"
	Mutex      Kind = "mutex"
	Monitor    Kind = "monitor"
	Condition  Kind = "condition"
	Join       Kind = "thread"
	Futex      Kind = "futex"
	Child      Kind = "child"
	Pipe       Kind = "pipe"
	UnixSocket Kind = "unix"
	TCP        Kind = "tcp"
	Connection Kind = "connection"
	Descriptor Kind = "descriptor"
	Time       Kind = "time"
	Signal     Kind = "signal"
	Unknown    Kind = "unknown"

	// Only the threads and goroutines of language runtimes wait for these.
	GIL       Kind = "gil"
	GoChannel Kind = "channel"
	RWMutex   Kind = "rwmutex"
	WaitGroup Kind = "waitgroup"
	Semaphore Kind = "semaphore"
)

func (k Kind) isLock() bool {
	return k == Flock || k == PosixLock || k == Mutex || k == GIL || k == Monitor
}

// Wait is something that a thread waits for.
type Wait struct {
	Kind Kind
	// Object is a path, an address or such as "pipe:[7]".
	Object string
	// Peer is the address of a TCP connection's other end.
	Peer string
	// Holders has a list for each thing that must happen before the wait ends. Any one
	// party of a list can make that thing happen.
	Holders [][]Party
	// Unknown says why there are no holders, or why there may be more.
	Unknown string

	// what and relation put it in words: "data from pipe:[7]", "whose other end is held by".
	what, relation string
	// reads says that it is for input, which is how an idle program waits too.
	reads bool
}

// Deadlock is a set of threads that wait for each other.
type Deadlock struct {
	Threads []*Thread
	// Unless says what could still end it. It is empty if only a signal can.
	Unless string
}
