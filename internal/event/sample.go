package event

import "encoding/binary"

// SourceKind says what the samples of a source are.
type SourceKind uint8

// The kinds.
const (
	Tracepoint SourceKind = iota
	MajorFault
	MinorFault
	Counter     // a software or hardware event
	Probe       // a place in code, probed for this trace alone
	ProbeReturn // the return of a function, likewise
	Requests    // which are found in the bytes of sockets. Their source is not among Header.Sources
)

// Source is one perf event or probe of a trace. Several may have the same name.
type Source struct {
	Name string // "sched:sched_switch", "majfault"
	Kind SourceKind
	// Format is a tracepoint's format file, or the layout of a probe's values.
	Format string
	// Limit is how many samples to show, or 0 for all.
	Limit int
	// MaxFrames bounds the source's stacks. With 0, no stacks are captured.
	MaxFrames int
}

// Sample is a hit of a tracepoint or a probe, a page fault or a counter's
// overflow. It counts as an event.
type Sample struct {
	Task
	Time   uint64
	CPU    uint16
	Source *Source // one of Header.Sources
	// Cgroup is as in Call, or 0 if it is not known.
	Cgroup uint64
	// Raw is a tracepoint's or a probe's record, laid out as Source.Format says.
	Raw []byte
	// Code and Data are a fault's instruction and address; Code is a counter's too.
	Code, Data Frame
	Stack      Stack
	// Request is set if the source is of the kind Requests. Time is then at or after its End.
	Request *Request
}

// RequestSource returns the source of a trace's requests, whose stacks have at most so many frames.
func RequestSource(maxFrames int) Source {
	return Source{Name: "request", Kind: Requests, MaxFrames: maxFrames}
}

// HasFields reports whether the samples of that kind have named values in Raw.
func (k SourceKind) HasFields() bool { return k == Tracepoint || k.IsProbe() }

// IsProbe reports whether k is Probe or ProbeReturn.
func (k SourceKind) IsProbe() bool { return k == Probe || k == ProbeReturn }

// Duration returns, for a ProbeReturn, how long the function ran until s.Time. It is known
// only if the function's entry was seen. For a request it is the request's.
func (s *Sample) Duration() (ns uint64, known bool) {
	if s.Request != nil {
		return s.Request.Duration()
	}
	if s.Source.Kind != ProbeReturn || len(s.Raw) < 8 {
		return 0, false
	}
	ns = binary.LittleEndian.Uint64(s.Raw)
	return ns, ns != 0
}
