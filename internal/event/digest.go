package event

// DigestSink is a format that can write digests.
type DigestSink interface {
	Sink
	// Digest comes just before End, and at the end of each period if there are any.
	Digest(d *Digest)
}

// Digest holds what a trace shows about files, processes and peers. A part that was not
// asked for is nil. Its strings hold the traced programs' bytes as they are.
type Digest struct {
	// Start and End are those of the period, or the times of the first and the last event.
	Start, End uint64
	// Filtered says that some calls were not selected, and Lossy that some were
	// or may have been lost. Either way the digest is of the others alone.
	Filtered, Lossy bool
	// Registered counts the io_uring operations on registered files, which have no
	// path or peer and so are in no row.
	Registered uint64

	Files       *Files
	Processes   *Processes
	Peers       *Peers
	Descriptors *Descriptors
	Requests    *RequestGroups
	Overview    *Overview
	// Times is nil also if the trace has no spans.
	Times *Times
}

// Usage sums up the calls on a file or with a peer.
type Usage struct {
	Calls   uint64
	In, Out uint64 // bytes read or received, and written or sent
	Time    uint64 // spent in the calls
	Errors  []ErrnoCount
	// Partial says that earlier calls may be in the folded row, because the table was full.
	Partial bool
}

// Files says which files were used, and which were looked for in vain.
type Files struct {
	Used []UsedFile // by time, the greatest first
	// Missing has the names that were found nowhere, the last missed first. Searched
	// has those that were missed in some places and found in another, the most missed first.
	Missing, Searched []SoughtName

	// Other sums up the files that have no row, if it has any calls.
	Other UsedFile
	// OtherMisses counts the misses of names that have no row.
	OtherMisses uint64
}

// UsedFile is a path that calls named, or reached through a descriptor.
type UsedFile struct {
	// Workload, here and in other rows, is the first with the row's label, or nil.
	Workload *Workload
	Path     string
	Cut      bool // Path is only the end
	Opens    uint64
	Usage
	// ID, here and in other rows, serves only the making of a Breakdown.
	ID uint32
}

// SoughtName is a file name that was looked up in vain, with the paths that were tried.
type SoughtName struct {
	Workload *Workload
	Name     string
	Misses   uint64
	Comm     string   // of the first thread to miss it
	Tried    []string // the first distinct paths, and the last
	More     bool     // others were tried too
	Found    string   // a path with that name that did exist, or ""
	// Partial says that the table may have dropped an earlier row for this name, with
	// its misses and any path that was found.
	Partial bool
	ID      uint32
}

// Processes is the process tree.
type Processes struct {
	Tree []Process // depth first; siblings by start
	// Other counts the processes that have no row, and OtherFailed those of them
	// that did not exit with 0.
	Other, OtherFailed uint64
}

// Process is the life of one process, as far as the trace saw it.
type Process struct {
	Workload *Workload
	PID      uint32
	Parent   uint32 // 0 if its fork was not seen
	Depth    int
	Comm     string // its last name

	// Start is its fork or its first execve if Started is set, and else when it was
	// first seen. End and Status are its exit if Ended is set; else End is the
	// end of the trace.
	Start, End     uint64
	Started, Ended bool
	Status         uint32 // as wait reports it

	Commands []Command
	// OtherCommands counts those that were left out after the first.
	OtherCommands uint64
	// Last is set for a process that has failed, beside a Breakdown.
	Last *LastWords
}

// Failed reports whether it is known to have ended with a status other than 0.
func (p *Process) Failed() bool { return p.Ended && p.Status != 0 }

// Command is an execve, with the failed ones for the same arguments before it.
type Command struct {
	Time uint64
	Path string // "" if it could not be read
	Argv []string
	// Cut says that Argv is only the start. Argc is its true length, or 0 if that
	// is not known.
	Cut  bool
	Argc uint32
	// Tries counts the calls. Errno is 0 if the last succeeded.
	Tries uint64
	Errno int
}

// Peers lists the endpoints that the traced programs talked to.
type Peers struct {
	Rows []Peer // those with failed connections first, then by bytes
	// Other sums up the peers that have no row, if it is Used.
	Other Peer
}

// Peer is the other end of some sockets.
type Peer struct {
	Workload *Workload // of the near end
	Protocol string    // such as "TCP" or "UNIX"
	// Address is "" if the peer has none. For a client of Listener, the port is left out.
	Address string
	// Listener is the local address at which the peer was served, or "".
	Listener string

	// Each connection is counted in one of these fields. It succeeded, failed, has no
	// known outcome, or was made before the trace saw it.
	Connected        uint64
	Failed           []ErrnoCount
	Unknown, Earlier uint64
	// Span adds up the time from the first to the last call of each connection.
	Span uint64
	// Unmeasured counts the messages of long batches whose bytes In and Out lack.
	Unmeasured uint64
	Usage
	ID uint32
}

// Used reports whether anything was counted. In a period, a connection may be
// counted without a call.
func (p *Peer) Used() bool { return p.Calls > 0 || p.Connections() > 0 }

// Connections counts them all, whatever their outcome.
func (p *Peer) Connections() uint64 {
	return p.Connected + SumErrnos(p.Failed) + p.Unknown + p.Earlier
}

// SumErrnos adds up the counts.
func SumErrnos(counts []ErrnoCount) (n uint64) {
	for _, c := range counts {
		n += c.Count
	}
	return n
}

// Overview is what a report page shows besides the other digests.
type Overview struct {
	// Slices cut the time from Digest.Start on into pieces of Width.
	Slices []Slice
	Width  uint64

	// Slowest has the SlowestEach longest calls of each syscall, the longest first.
	Slowest     []Example
	SlowestEach int

	Failures []Failure // the most frequent first
	// OtherFailures counts the failed calls that have no row.
	OtherFailures uint64
	// Reasons and OtherReasons count again the failures that have any, by those.
	Reasons      []Failure
	OtherReasons uint64

	Breakdown *Breakdown // or nil
}

// Topic is what a call was about.
type Topic uint8

// The topics.
const (
	AboutFiles Topic = iota
	AboutNetwork
	AboutProcesses
	AboutOther
	AboutSamples
	Topics // how many there are
)

// Slice counts the calls that ended in one interval.
type Slice struct {
	Events       [Topics]uint64
	Failed, Lost uint64
	MaybeMissed  bool
}

// Example is one call, written out.
type Example struct {
	Task
	Name           string
	Text, Result   string
	Time, Duration uint64
	// AtLeast says that the call began before the trace or outlasted it.
	AtLeast bool
}

// Failure counts the calls of one syscall that failed with one error.
type Failure struct {
	Name     string
	Errno    int
	Why      string // only among Overview.Reasons
	Count    uint64
	Examples []Example // the first few
	Partial  bool      // earlier failures may be among Overview.OtherFailures
	ID       uint32
}
