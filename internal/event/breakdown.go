package event

// Breakdown splits the sums of the digests by process, container and time, so that a
// reader can narrow them. Each list of cells adds up to its table, folded rows included.
type Breakdown struct {
	// The row of a cell of Activity is a Topic. Those of Latency are in Syscalls, which
	// has only names, and those of Hits in Events. The others are the digests' own.
	Activity, Latency, Hits, Failures, Reasons, Files, Peers, Requests []Cell
	// The rows of Names are Files.Missing and then Files.Searched.
	Names []Cell
	// Causes has the wall time of the threads, in Count as in Time. Its rows are in CauseNames.
	Causes     []Cell
	CauseNames []string

	Syscalls  []Row
	Events    []string
	Workloads []*Workload // one for each label
	// Rows has the index in Processes.Tree of each process there.
	Rows map[Identity]int
	// Slowest has the longest calls of each process and of each slice that Overview.Slowest lacks.
	Slowest []Example
	// Slow has the slowest requests and the first that failed, the longest first. Each has only its Task and its Request.
	Slow []Sample
}

// Cell is the part of one row that one process has caused in some slices of time.
type Cell struct {
	// Each of these is an index, None or Unknown. The calls of a process without a row
	// count for its nearest ancestor that has one.
	Row, Process, Workload int
	// First and Last are indexes into Overview.Slices.
	First, Last int
	// Bin is, in Latency and Requests, how many bits the durations have, plus one. It is 0 for calls without a duration.
	Bin int
	Sums
}

// These stand in a Cell for an index.
const (
	// None is a folded row, a process without any ancestor that has a row, or no container.
	None = -1
	// Unknown says that the cell has been merged with others to save memory.
	Unknown = -2
)

// Sums are what a Cell counts. Each table uses some of them.
type Sums struct {
	Count, Failed uint64
	// Opens counts the opens of a file, or the connections with a peer.
	Opens, In, Out uint64
	// Max is the longest of the durations that Time adds up.
	Time, Max uint64
}

// Add adds other to s.
func (s *Sums) Add(other *Sums) {
	s.Count += other.Count
	s.Failed += other.Failed
	s.Opens += other.Opens
	s.In += other.In
	s.Out += other.Out
	s.Time += other.Time
	s.Max = max(s.Max, other.Max)
}

// LastWords is what may tell why a process has failed.
type LastWords struct {
	// Misses has the last names that it looked for and did not find afterwards, the latest first.
	Misses []Miss
	// Stderr is what it wrote there. Each gap in that is marked by a remark in brackets.
	Stderr string
	// Reason is that of its last failed call that has one and was no miss, after the name of the call.
	Reason string
	Sender Sender // of the signal that killed it
}

// Miss is a name that one process has looked for in vain.
type Miss struct {
	Name  string
	Path  string // the last that was tried
	Count uint64
}
