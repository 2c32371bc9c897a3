package event

import (
	"math/bits"

	"sysreel/internal/abi"
)

// TallyKind says what a Tally counts.
type TallyKind uint8

// The kinds.
const (
	TallyTimes   TallyKind = iota // Count calls, Errors of which failed, with Total, Min, Max and Squares
	TallyErrno                    // Count of those calls failed with the errno in Detail
	TallyBucket                   // Count of those calls took a time whose Bucket is Detail
	TallyRuntime                  // the thread ran for Total; no syscall is meant
)

// Tally is a count that the kernel kept, of calls with a known duration. Any
// number of tallies may concern the same thread and syscall; they add up.
type Tally struct {
	Task
	Cgroup uint64 // only if the summary is by cgroup
	Period uint64 // counted from 0, if the summary has periods
	ABI    abi.ID
	Nr     int32
	Sub    uint32 // the first argument of socketcall or ipc
	Kind   TallyKind
	Detail uint32

	Count, Errors   uint64
	Total, Min, Max uint64
	Squares         float64 // the sum of the squares of the durations
	// First is when Task was read. The latest tally has the thread's last name.
	First uint64
}

// Bucket returns the histogram bucket of a duration. Each power of two is cut
// into eight, so a bucket is at most an eighth as wide as its lower bound.
func Bucket(ns uint64) uint32 {
	if ns < 8 {
		return uint32(ns)
	}
	msb := uint32(bits.Len64(ns) - 1)
	return 8*(msb-2) + uint32(ns>>(msb-3)&7)
}

// BucketBounds returns the least and the greatest duration in a bucket.
func BucketBounds(bucket uint32) (low, high uint64) {
	if bucket < 8 {
		return uint64(bucket), uint64(bucket)
	}
	shift := bucket/8 - 1
	low = uint64(8+bucket%8) << shift
	return low, low + (1<<shift - 1)
}

// Grouping says what each table of a summary is about.
type Grouping uint8

// The groupings.
const (
	ByThread Grouping = iota
	ByProcess
	ByCgroup
	InTotal
)

// GroupingNames is indexed by Grouping.
var GroupingNames = []string{ByThread: "thread", ByProcess: "process", ByCgroup: "cgroup", InTotal: "total"}

// Summary holds the tables of counts and latencies for a trace.
type Summary struct {
	Grouping Grouping
	Events   uint64  // of all groups
	Groups   []Group // as in perf: cgroups by time, the greatest first; others by events, the fewest first
	// Runtimes says that Group.Runtime was measured, and Histograms that rows
	// have percentiles and bins.
	Runtimes, Histograms bool
}

// Group is the table of one thread, process or cgroup, or of the whole trace.
type Group struct {
	// Task has the last name of the thread, or of the process, whose TID is its PID.
	Task
	Cgroup     uint64 // 0 if it is not known
	CgroupPath string // "" if it is not known

	// Folded says that the group sums up all those for which there was no room.
	// Partial says that some of this subject's events may be in that group.
	Folded, Partial bool

	Events                   uint64 // calls and samples, each once
	MajorFaults, MinorFaults uint64
	Runtime                  uint64 // CPU time

	Rows    []Row // the greatest total first
	Omitted int   // how many more rows there would be without a limit
	Hits    []Hits
	// Returns has the latencies of the return probes, if the summary has histograms.
	Returns []Row

	// Sites counts the events again, by their stacks, if that was asked for. The
	// greatest total comes first. FoldedSiteEvents counts the events of the sites left out.
	Sites            []CallSite
	FoldedSiteEvents uint64
}

// CallSite sums up the calls of one syscall, or the hits of one event, that had one stack.
type CallSite struct {
	Row
	Stack Stack
	// Partial says that earlier events of this site may be among the folded ones.
	Partial bool
}

// Period is a span of time that has tables of its own.
type Period struct {
	Number     uint64 // from 0
	Start, End uint64
	// Lossy says that events were or may have been lost in it.
	Lossy bool
}

// PeriodSink is a format that can write tables for each period.
type PeriodSink interface {
	// Period comes before the summary and the digests of that period.
	Period(p *Period)
}

// Hits counts the samples of a tracepoint or a counter.
type Hits struct {
	Name  string
	Count uint64
}

// Row sums up the calls of one syscall or io_uring operation.
type Row struct {
	Name  string
	ABI   string // empty for the kernel's own
	Uring bool

	Calls, Errors uint64
	Errnos        []ErrnoCount // if asked for; by number

	// Timed is how many of the calls have a known duration. What follows is about
	// those alone.
	Timed           uint64
	Total, Min, Max uint64
	// Spread is the standard error of the mean, in percent of the mean. perf
	// calls it "stddev".
	Spread   float64
	P50, P99 Percentile
	Bins     []Bin // those that are not empty, in order
}

// Mean returns the average duration, or 0 if none is known.
func (r *Row) Mean() uint64 { return r.Total / max(r.Timed, 1) }

// ErrnoCount says how often calls failed with one error.
type ErrnoCount struct {
	Errno int
	Count uint64
}

// Percentile bounds a duration that was only counted in a bucket.
type Percentile struct{ Low, High uint64 }

// Estimate is within a sixteenth of the exact value.
func (p Percentile) Estimate() uint64 { return p.Low + (p.High-p.Low)/2 }

// Bin counts the durations from Low to High, both included.
type Bin struct{ Low, High, Count uint64 }
