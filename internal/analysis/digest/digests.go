// Package digest folds events into tables. [NewSummary] counts calls and their
// times, [New] reports on files, processes and peers, and [Fold] joins the two, for
// a whole trace or for each period. Memory grows with the number of rows, never with
// the number of events.
package digest

import (
	"fmt"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Kinds is a set of digests.
type Kinds uint8

// The digests.
const (
	Files Kinds = 1 << iota
	Exec
	Net
	Descriptors
	Time

	All = Files | Exec | Net | Descriptors | Time
	// WithSpans are those that read spans.
	WithSpans = Net | Time
	// WithStacks are those that show call sites.
	WithStacks = Descriptors | Time

	// Requests is not among All, since it needs the bytes of sockets.
	Requests Kinds = 1 << 7
)

// kinds has the word by which --digest names each digest, and the calls that it reads.
var kinds = []struct {
	kind        Kinds
	name, calls string
}{
	{Files, "files", "%file,%desc"},
	{Exec, "exec", "%process"},
	{Net, "net", "%net,%desc"},
	{Descriptors, "fds", decode.DescriptorCalls + ",connect"},
	{Time, "time", ""},
	{Requests, "requests", ""},
}

// KindNames lists the words of --digest, as in "files, exec and net".
func KindNames() string {
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// ParseKinds reads the value of --digest.
func ParseKinds(list string) (set Kinds, err error) {
	named := map[string]Kinds{"all": All}
	for _, k := range kinds {
		named[k.name] = k.kind
	}
	for name := range strings.SplitSeq(list, ",") {
		kind, known := named[strings.TrimSpace(name)]
		if !known {
			return 0, fmt.Errorf("unknown digest %q: choose among %s, or all", name, KindNames())
		}
		set |= kind
	}
	return set, nil
}

// Syscalls returns an expression for decode.Select with every call that the digests read.
func (set Kinds) Syscalls() string {
	var groups []string
	for _, k := range kinds {
		if set&k.kind != 0 && k.calls != "" {
			groups = append(groups, k.calls)
		}
	}
	return strings.Join(groups, ",")
}

// A Speller formats a finished call with its arguments, and its result.
type Speller func(*event.Call) (text, result string)

// Request says which digests to make.
type Request struct {
	Kinds Kinds
	// MaxRows cuts each table, and folds the rest into its last row; 0 keeps all.
	MaxRows int
	// Filtered says that calls which the digests read may not be selected.
	Filtered bool
	// Spell, if not nil, asks for an overview too, and spells its calls.
	Spell Speller
	// Breakdown adds one to the overview. It needs Spell and All, and a trace without periods.
	Breakdown bool
}

// Digests is a sink that folds a trace for the format behind it. Of the events,
// only losses and notes get through.
type Digests struct {
	event.DigestSink
	decoder *decode.Decoder
	request Request

	started    bool
	start, end uint64
	call       call
	registered uint64
	// lastPeriod is set just before End, if the trace has periods.
	lastPeriod *event.Period

	files     *files
	processes *processes
	peers     *peers
	open      *descriptors
	requests  *requestGroups
	overview  *overview
	breakdown *breakdown
	times     *times
	// unexplained says that some time of an earlier period was.
	unexplained bool
}

// New returns a sink in front of next.
func New(next event.DigestSink, d *decode.Decoder, r Request) *Digests {
	s := &Digests{DigestSink: next, decoder: d, request: r}
	if r.Kinds&Files != 0 {
		s.files = newFiles()
	}
	if r.Kinds&Exec != 0 {
		s.processes = newProcesses()
	}
	if r.Kinds&Net != 0 {
		s.peers = newPeers()
	}
	if r.Kinds&Descriptors != 0 {
		s.open = newDescriptors()
	}
	if r.Kinds&Requests != 0 {
		s.requests = newRequestGroups()
	}
	if r.Spell != nil {
		s.overview = newOverview(r.Spell)
	}
	if r.Breakdown {
		s.breakdown = newBreakdown(s)
	}
	return s
}

// Begin leaves the start to the first event: a flight recorder's is long after its header's.
func (s *Digests) Begin(h *event.Header) {
	if s.start, s.end = h.Start, h.Start; s.breakdown != nil {
		s.breakdown.native = h.ABI
	}
	s.beginTimes(h)
	s.DigestSink.Begin(h)
}

// since notes the time of an event, and returns how long after the start it is.
func (s *Digests) since(t uint64) uint64 {
	if !s.started {
		s.started, s.start = true, t
	}
	s.end = max(s.end, t)
	return max(t, s.start) - s.start
}

func (s *Digests) Enter(c *event.Call) {
	s.since(c.Entry)
	if s.processes != nil && !c.Uring {
		// A filter on the result holds an entry back, so this may be older than the start.
		s.processes.see(&c.Task, max(c.Entry, s.start))
	}
	if s.open != nil {
		s.open.enter(c, s.decoder)
	}
}

func (s *Digests) Blocked(*event.Call)  {}
func (s *Digests) Signal(*event.Signal) {}

func (s *Digests) Discard(c *event.Call) {
	if s.open != nil {
		s.open.endFork(c)
	}
}

func (s *Digests) Finish(finished *event.Call) {
	at := s.since(max(finished.Exit, finished.Entry))
	c := &s.call
	c.read(s.decoder, finished)
	if (s.files != nil || s.peers != nil) && s.decoder.UsesRegisteredFile(finished) {
		s.registered++
	}
	if s.files != nil {
		s.files.add(c)
	}
	if s.processes != nil {
		s.processes.finish(c)
	}
	if s.peers != nil {
		s.peers.add(c)
	}
	if s.open != nil {
		s.open.add(c)
	}
	if s.overview != nil {
		s.overview.add(c, at)
	}
	if s.breakdown != nil {
		s.breakdown.call(c, at)
	}
}

func (s *Digests) Sample(sample *event.Sample) {
	if s.requests != nil && sample.Request != nil {
		s.requests.add(sample)
	}
	if s.times != nil && sample.Request != nil {
		s.times.requests.request(sample)
	}
	if at := s.since(sample.Time); s.overview != nil {
		s.overview.slice(at).Events[event.AboutSamples]++
		if s.breakdown != nil {
			s.breakdown.sample(sample, at)
		}
	}
}

func (s *Digests) Exit(e *event.Exit) {
	s.since(e.Time)
	if s.processes != nil && e.Process {
		s.processes.exit(e)
	}
	if s.open != nil && e.Process {
		s.open.exit(e)
	}
}

func (s *Digests) Loss(l *event.Loss) {
	if at := s.since(l.Time); s.overview != nil {
		slice := s.overview.slice(at)
		slice.Lost += l.Events + l.Notices
		slice.MaybeMissed = slice.MaybeMissed || l.MaybeMissed
	}
	if s.times != nil {
		s.times.losses++
	}
	s.DigestSink.Loss(l)
}

func (s *Digests) End(t *event.Totals) error {
	if p := s.lastPeriod; p != nil {
		s.write(p.Start, p.End, p.Lossy, true)
	} else {
		s.write(s.start, s.end, t.Lost > 0 || t.LostNotices > 0 || t.MaybeMissed, true)
	}
	t.MaybeMissed = t.MaybeMissed || s.unexplained && t.Lost == 0
	return s.DigestSink.End(t)
}

// write passes on the digests of what has happened since it was last called.
func (s *Digests) write(start, end uint64, lossy, last bool) {
	d := &event.Digest{Start: start, End: end, Registered: s.registered, Filtered: s.request.Filtered, Lossy: lossy}
	s.registered = 0
	if s.files != nil {
		d.Files = s.files.take(s.request.MaxRows)
	}
	if s.processes != nil {
		d.Processes = s.processes.take(end, s.request.MaxRows)
	}
	if s.peers != nil {
		d.Peers = s.peers.take(s.request.MaxRows, last)
	}
	if s.open != nil {
		d.Descriptors = s.open.take(s.request.MaxRows, last)
	}
	if s.requests != nil {
		d.Requests = s.requests.take(s.request.MaxRows)
	}
	if s.times != nil {
		d.Lossy, s.unexplained = d.Lossy || s.times.unexplained, s.unexplained || s.times.unexplained
		d.Filtered, d.Times = d.Filtered && s.request.Kinds != Time, s.times.take(s.request.MaxRows, last)
	}
	if s.overview != nil {
		d.Overview = s.overview.tables(end - start)
	}
	if s.breakdown != nil {
		s.breakdown.finish(d)
	}
	s.Digest(d)
}
