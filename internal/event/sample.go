package event

// SourceKind says what the samples of a source are.
type SourceKind uint8

// The kinds.
const (
	Tracepoint SourceKind = iota
	MajorFault
	MinorFault
	Counter // a software or hardware event
)

// Source is one perf event of a trace.
type Source struct {
	Name string // "sched:sched_switch", "majfault"
	Kind SourceKind
	// Format is a tracepoint's format file.
	Format string
	// Limit is how many samples to show, or 0 for all.
	Limit int
	// MaxFrames bounds its stacks; 0 is for none.
	MaxFrames int
}

// Sample is a hit of a tracepoint, a page fault or a counter's overflow. It
// counts as an event.
type Sample struct {
	Task
	Time   uint64
	CPU    uint16
	Source *Source // one of Header.Sources
	// Cgroup is as in Call, or 0 if it is not known.
	Cgroup uint64
	// Raw is a tracepoint's record, laid out as Source.Format says.
	Raw []byte
	// Code and Data are a fault's instruction and address; Code is a counter's too.
	Code, Data Frame
	Stack      Stack
}
