package profile

import (
	"fmt"

	"sysreel/internal/event"
)

// TraceOptions say how a trace becomes a profile.
type TraceOptions struct {
	Options
	// ByTime weighs each call by the time that it took, instead of counting it.
	ByTime bool
	// CallName names a syscall or an io_uring operation.
	CallName func(*event.Call) string
	// Note is given the trace's notes as they come.
	Note func(string)
	// Done is given the profile at the end of the trace.
	Done func(*Profile, *event.Totals) error
}

// FromTrace returns a sink that makes a profile of a trace. Syscalls, tracepoints,
// faults and probes are one event of the profile, and the name of each is the
// innermost frame of its stack. Each counter, such as cpu-clock, is an event of its own.
func FromTrace(o TraceOptions) event.Sink {
	s := &traceSink{options: o, profile: New(o.Options), counters: map[*event.Source]*Event{}, names: map[threadName]string{}}
	if o.ByTime {
		s.events = s.profile.AddEvent("time", true)
	} else {
		s.events = s.profile.AddEvent("events", false)
	}
	return s
}

type traceSink struct {
	event.Ignore
	options  TraceOptions
	profile  *Profile
	events   *Event
	counters map[*event.Source]*Event
	names    map[threadName]string
	start    uint64
	path     Path
	stacks   bool // whether any event had one
	// untimed counts the events that ByTime leaves out.
	untimed uint64
}

func (s *traceSink) Begin(h *event.Header) {
	if s.start = h.Start; h.UnixZero != 0 {
		s.profile.Start = int64(h.Start) + h.UnixZero
	}
}

func (s *traceSink) Finish(c *event.Call) {
	// A call that was under way at the start or at the end of the trace counts with
	// the part that was seen: a thread that is blocked throughout matters most.
	timed := c.Origin != event.Unseen && c.Outcome != event.NoReturn && c.Exit >= c.Entry
	object := "[syscall]"
	if c.Uring {
		object = "[io_uring]"
	}
	leaf := event.Frame{Addr: uint64(uint32(c.Nr)), Kind: event.KernelFrame, Symbol: s.options.CallName(c), Object: object}
	s.add(s.events, &c.Task, c.CPU, c.Exit, c.Exit-c.Entry, timed, &leaf, c.Stack.Frames, c.Stack.Cut)
}

func (s *traceSink) Sample(sample *event.Sample) {
	e, frames := s.events, sample.Stack.Frames
	leaf := event.Frame{Kind: event.KernelFrame, Symbol: sample.Source.Name, Object: "[event]"}
	if sample.Source.Kind == event.Counter {
		if e = s.counters[sample.Source]; e == nil {
			e = s.profile.AddEvent(sample.Source.Name, false)
			s.counters[sample.Source] = e
		}
		if leaf = sample.Code; len(frames) > 0 && frames[0].InKernel() == leaf.InKernel() {
			frames = frames[1:]
		}
	}
	duration, timed := sample.Duration()
	s.add(e, &sample.Task, sample.CPU, sample.Time, duration, timed, &leaf, frames, sample.Stack.Cut)
}

func (s *traceSink) add(e *Event, t *event.Task, cpu uint16, end, duration uint64, timed bool, leaf *event.Frame, callers []event.Frame, cut bool) {
	weight := uint64(1)
	if s.options.ByTime {
		if weight = duration; !timed {
			s.untimed++
			return
		}
	}
	g := Group{Comm: s.nameOf(t), PID: t.PID, TID: t.TID, CPU: uint32(cpu)}
	if s.path = s.profile.AppendFrames(s.profile.AppendFrames(s.path[:0], *leaf), callers...); cut {
		s.path = s.path.AppendCut()
	}
	s.profile.Add(e, &g, weight, s.path)
	s.stacks = s.stacks || len(callers) > 0
	s.profile.Duration = max(s.profile.Duration, int64(end-s.start))
}

// threadName is what the outermost frame is made of.
type threadName struct {
	comm     [16]byte
	workload *event.Workload
}

// nameOf returns a thread's name without allocating. When the cache is full, it is emptied.
func (s *traceSink) nameOf(t *event.Task) string {
	const maxNames = 1 << 14
	key := threadName{t.Comm, t.Workload}
	name, known := s.names[key]
	if !known {
		if len(s.names) == maxNames {
			clear(s.names)
		}
		if name = string(t.Name()); t.Workload.Label() != "" {
			name = "[" + t.Workload.Label() + "] " + name
		}
		s.names[key] = name
	}
	return name
}

func (s *traceSink) Note(n *event.Note) { s.options.Note(n.Text) }

func (s *traceSink) End(t *event.Totals) error {
	p := s.profile
	if p.Finish(); len(p.Events) == 0 {
		p.Events = []*Event{s.events}
	} else if !s.stacks {
		p.Notes = append(p.Notes, "no event has a stack, so the profile has only commands and events")
	}
	if s.untimed > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("events without a duration are left out of the profile: %d", s.untimed))
	}
	p.Lost = t.Lost
	return s.options.Done(p, t)
}
