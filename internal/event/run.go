package event

// Run is what a whole trace did, without its order and its repetitions: all that is
// needed to compare it with another. A Step counts the calls that had ended before
// something first happened. Two runs of a program reach one place at about the same
// step, however fast each was.
type Run struct {
	// Processes is the tree, depth first.
	Processes []RunProcess
	Facts     []Fact
	Peers     []RunPeer
	// Directory is the first working directory that was seen, or "".
	Directory string
	// IDs has those of its processes and threads, and Ports those of its sockets.
	IDs, Ports map[uint32]bool
	Duration   uint64
	// Folded says that there were too many processes, facts or peers to keep all.
	Folded bool
}

// RunProcess is a process of a Run.
type RunProcess struct {
	Process
	// Environment is that of its last command, each variable ending with a NUL. It is
	// "" unless it was captured whole.
	Environment         string
	FirstStep, LastStep uint64
}

// Fact says that a program made a call on an object, with one outcome.
type Fact struct {
	// Program is the name of the processes. Call is "" for the time between their calls.
	Program, Call string
	// Object is a path, the kind of a descriptor that has none, or "".
	Object string
	// Errno is 0 also for an error that only says to try again or answers a question.
	Errno int
	Use   Use
	// Target is the file that an open reached, past all links.
	Target string
	// Why has the reasons of the first failure that has any.
	Why string

	Step uint64
	// Process is the index of the first process that did it, or -1.
	Process int
	Time    uint64
}

// Use says what a call did with its object.
type Use uint8

// The uses.
const (
	Names    Use = 1 << iota // the object is a path among the arguments
	Loads                    // it opens or executes it
	Invents                  // it creates it, and would fail if the name were taken
	Conceals                 // nobody but its owner may use what it creates
	Removes                  // it takes the name away
)

// RunPeer is a peer of a Run.
type RunPeer struct {
	Peer
	Program string // the first to connect or send to it, or ""
	Step    uint64
}
