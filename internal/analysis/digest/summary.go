package digest

import (
	"cmp"
	"fmt"
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Options say what a summary holds.
type Options struct {
	// Lines passes every event on, as -S does. Otherwise only losses, notes and
	// the end get through.
	Lines    bool
	Grouping event.Grouping
	// Errnos counts each error by itself (--errno-summary).
	Errnos bool
	// Histograms adds percentiles and bins (--histogram), and the latencies of return probes.
	Histograms bool
	// CallSites also counts the events by their stacks (-k). Calls that the kernel
	// counts have none.
	CallSites bool
	// Runtimes says that Kernel reports CPU time (--sched).
	Runtimes bool
	// MaxRows cuts each table (--max-summary); 0 keeps all.
	MaxRows int

	// Kernel, if not nil, is asked once, just before the end, for what was counted
	// without becoming an event. add keeps nothing that it is given.
	Kernel func(add func(*event.Tally)) error
	// KernelBefore, if not nil, is asked at the start of each period for what was
	// counted in the earlier ones. Neither it nor Kernel reports those counts again.
	KernelBefore func(period uint64, add func(*event.Tally)) error
	// CgroupPath, if not nil, names a cgroup, or returns "".
	CgroupPath func(machine uint32, id uint64) string
}

// ParseGrouping reads the value of --summary-mode.
func ParseGrouping(s string) (event.Grouping, error) {
	i := slices.Index(event.GroupingNames, s)
	if i < 0 {
		return 0, fmt.Errorf("unknown summary mode %q: choose thread, process, cgroup or total", s)
	}
	return event.Grouping(i), nil
}

// Summary is a sink that sums up a trace for the sink behind it.
type Summary struct {
	// Sink takes the single events. It is next if lines are shown, and else ignores them.
	event.Sink
	next    event.Sink
	decoder *decode.Decoder
	options Options
	native  abi.ID

	groups *groups
	// events counts those in the tables that have been written.
	events uint64
}

// NewSummary returns a sink in front of next. d only names the calls.
func NewSummary(next event.Sink, d *decode.Decoder, o Options) *Summary {
	lines := next
	if !o.Lines {
		lines = event.Ignore{}
	}
	s := &Summary{Sink: lines, next: next, decoder: d, options: o}
	s.groups = newGroups(&s.options, limits{maxGroups, maxSummaryRows * rowSize})
	return s
}

func (s *Summary) Begin(h *event.Header) {
	s.native = h.ABI
	s.next.Begin(h)
}

func (s *Summary) Finish(c *event.Call) {
	if c.Outcome == event.Returned {
		s.count(c)
	}
	s.Sink.Finish(c)
}

func (s *Summary) Sample(sample *event.Sample) {
	g, name := s.groups.of(&sample.Task, sample.Cgroup, sample.Time), rowKey{name: sample.Source.Name}
	g.row.hit(sample.Source)
	ns, timed := sample.Duration()
	if s.options.Histograms && sample.Source.Kind == event.ProbeReturn {
		s.addEvent(g.row.returns.row(name), 0, ns, timed, true)
	}
	if s.groups.sites != nil && sample.Source.MaxFrames > 0 {
		s.addEvent(s.groups.sites.row(g, name, &sample.Stack), 0, ns, timed, false)
	}
	s.Sink.Sample(sample)
}

func (s *Summary) Exit(e *event.Exit) {
	s.groups.rename(&e.Task, e.Time)
	s.Sink.Exit(e)
}

func (s *Summary) Loss(l *event.Loss)         { s.next.Loss(l) }
func (s *Summary) Note(n *event.Note)         { s.next.Note(n) }
func (s *Summary) Advance(now uint64) error   { return s.next.Advance(now) }
func (s *Summary) Summary(sum *event.Summary) { s.next.Summary(sum) }

// End sets t.Events to the number in the tables, unless lines were shown. If it cannot
// get the kernel's counts, it writes no summary, since that would look complete.
func (s *Summary) End(t *event.Totals) error {
	if s.options.Kernel != nil {
		if err := s.options.Kernel(s.add); err != nil {
			return cmp.Or(s.next.Advance(0), fmt.Errorf("read the kernel's counts: %w", err))
		}
	}
	if s.write(); !s.options.Lines {
		t.Events = s.events
	}
	return s.next.End(t)
}

// endPeriod writes the tables of the periods before the next one.
func (s *Summary) endPeriod(next uint64) error {
	if s.options.KernelBefore != nil {
		if err := s.options.KernelBefore(next, s.add); err != nil {
			return fmt.Errorf("read the kernel's counts: %w", err)
		}
	}
	s.write()
	return nil
}

// write passes the tables on, and starts new ones.
func (s *Summary) write() {
	tables := s.groups.take()
	s.events += tables.Events
	s.next.Summary(tables)
}

func (s *Summary) count(c *event.Call) {
	g, name := s.groups.of(&c.Task, c.Cgroup, c.Entry), s.nameOf(c)
	ns, timed := c.Duration()
	s.addEvent(s.groups.row(g, name), c.Errno(), ns, timed, true)
	if s.groups.sites != nil {
		s.addEvent(s.groups.sites.row(g, name, &c.Stack), c.Errno(), ns, timed, false)
	}
}

// addEvent counts one call or hit. timed says that ns is its duration, and binned
// that the row may have a histogram.
func (s *Summary) addEvent(r *row, errno int, ns uint64, timed, binned bool) {
	if r.calls++; errno != 0 {
		r.errors++
		s.addErrno(r, errno, 1)
	}
	if timed {
		r.time(1, ns, ns, ns, float64(ns)*float64(ns))
	}
	if timed && binned {
		s.addBucket(r, event.Bucket(ns), 1)
	}
}

func (s *Summary) add(t *event.Tally) {
	if t.Kind == event.TallyRuntime {
		s.groups.of(&t.Task, t.Cgroup, t.First).row.runtime += t.Total
		return
	}
	if t.Count == 0 {
		return
	}
	call := event.Call{ABI: t.ABI, Nr: t.Nr, Args: [6]uint64{uint64(t.Sub)}}
	r := s.groups.row(s.groups.of(&t.Task, t.Cgroup, t.First), s.nameOf(&call))
	switch t.Kind {
	case event.TallyTimes:
		r.calls += t.Count
		r.errors += t.Errors
		r.time(t.Count, t.Total, t.Min, t.Max, t.Squares)
	case event.TallyErrno:
		s.addErrno(r, int(t.Detail), t.Count)
	case event.TallyBucket:
		s.addBucket(r, t.Detail, t.Count)
	}
}

func (s *Summary) addErrno(r *row, errno int, n uint64) {
	if s.options.Errnos {
		r.errnos.add(errno, n)
	}
}

func (s *Summary) addBucket(r *row, bucket uint32, n uint64) {
	if s.options.Histograms {
		r.buckets.add(bucket, n)
	}
}

func (s *Summary) nameOf(c *event.Call) rowKey {
	key := rowKey{name: s.decoder.Name(c), uring: c.Uring}
	if !c.Uring && c.ABI != s.native {
		key.abi = c.ABI.String()
	}
	return key
}
