package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// eventSources is what eventFlags chose, and the perf events that serve it. A
// tracer calls, in this order:
//
//	open     once the kernel's types are known; then close, whatever happens
//	join     after capture.Open, before the session has a target
//	follow   after Session.Attach, before it says "attached"
//	launch   to wrap the function that it gives Session.Launch
//	limit    to wrap the sink that it gives the timeline
//
// Where no perf event is needed, they do nothing.
type eventSources struct {
	// selection has the syscalls, and syscalls says that it has any.
	selection *decode.Selection
	syscalls  bool

	specs   []perfevent.Spec
	filters [][]string // of each spec
	// probes follow the specs among the sources. notes are about setting them.
	probes []event.Source
	notes  []string

	reader  *perfevent.Reader // or nil
	targets *capture.Targets
	session *capture.Session
}

// add takes an event once, however often it is named in the same way.
func (s *eventSources) add(spec perfevent.Spec, filters []string) {
	if !spec.Tracepoint() {
		filters = nil
	}
	for i, old := range s.specs {
		if old.Optional = spec.Optional; old == spec && slices.Equal(s.filters[i], filters) {
			return
		}
	}
	s.specs, s.filters = append(s.specs, spec), append(s.filters, filters)
}

// sampled reports whether there are events or faults. They need
// capture.Options.Announce, and a resolver for the timeline.
func (s *eventSources) sampled() bool { return len(s.specs) > 0 }

// open has the kernel check every event and filter. Of o the caller gives
// Mappings (for the stacks of syscalls), OnMapping, Note, Cgroups and RingBytes.
func (s *eventSources) open(o perfevent.Options, targets *capture.Targets, t *decode.Tracepoints) (err error) {
	if !s.sampled() && !o.Mappings {
		return nil
	}
	for i := range s.specs {
		spec := &s.specs[i]
		var parts []string
		for _, filter := range s.filters[i] {
			part, err := t.Filter(spec.Format, filter)
			if err != nil {
				return fmt.Errorf("filter %q for %s: %w", filter, spec.Event, err)
			}
			parts = append(parts, part)
		}
		if spec.Filter = strings.Join(parts, ") && ("); len(parts) > 1 {
			spec.Filter = "(" + spec.Filter + ")"
		}
	}
	o.Specs, o.CPUs, o.Inherit = s.specs, targets.CPUs, targets.Inherit
	s.targets = targets
	s.reader, err = perfevent.Open(o)
	return err
}

// join completes the session's header, and has it drain the events.
func (s *eventSources) join(session *capture.Session) error {
	if s.session, session.Header.Sources = session, s.probes; s.reader == nil {
		return nil
	}
	session.Header.Sources = slices.Concat(s.reader.Sources(), s.probes)
	s.reader.Describe(slices.Concat(s.targets.Processes, s.targets.Threads), s.targets.Wide)
	s.delay()
	return session.Add(s.reader)
}

// delay starts the time of -D, as the session does at Attach and again at Launch.
func (s *eventSources) delay() {
	if s.targets.Delay > 0 {
		s.reader.SkipUntil(uint64(time.Now().Add(s.targets.Delay).UnixNano() - s.session.Header.UnixZero))
	}
}

// follow starts the events on running targets. cgroup is the directory of the
// scope's cgroup if there is exactly one, and else "".
func (s *eventSources) follow(cgroup string) error {
	if s.reader == nil || !s.targets.Attaches() {
		return nil
	}
	if s.targets.Wide {
		return s.reader.FollowAll(cgroup)
	}
	return s.reader.FollowThreads(s.session.Threads)
}

// launch returns start, made to hand the events to the command if that is the target.
func (s *eventSources) launch(start func() error) func() error {
	if s.reader == nil {
		return start
	}
	return func() error {
		s.delay()
		if s.targets.Attaches() {
			return start()
		}
		return s.reader.FollowCommand(start)
	}
}

// limit returns sink, made to end each event that has been shown as often as its
// nr= says, and the trace once nothing is left to show.
func (s *eventSources) limit(sink event.Sink) event.Sink {
	if s.reader == nil || !slices.ContainsFunc(s.session.Header.Sources, func(e event.Source) bool { return e.Limit > 0 }) {
		return sink
	}
	return &limiter{Sink: sink, sources: s, shown: map[*event.Source]int{}}
}

type limiter struct {
	event.Sink
	sources *eventSources
	shown   map[*event.Source]int
	ended   int
}

func (l *limiter) Sample(sample *event.Sample) {
	l.Sink.Sample(sample)
	if l.shown[sample.Source]++; l.shown[sample.Source] != sample.Source.Limit {
		return
	}
	all := l.sources.session.Header.Sources
	for i := range all {
		if &all[i] == sample.Source {
			l.sources.reader.Silence(i)
		}
	}
	if l.ended++; l.ended == len(all) && !l.sources.syscalls {
		l.sources.session.Stop()
	}
}

// manyTracepoints take the kernel seconds to let go of, since it waits out a
// grace period for one after the other.
const manyTracepoints = 50

// close is slow, so it comes after the trace is written.
func (s *eventSources) close() {
	if s.reader == nil {
		return
	}
	if len(s.specs) > manyTracepoints && term.IsTerminal(unix.Stderr) {
		say(fmt.Sprintf("done; the kernel takes a while to let go of %d events", len(s.specs)))
	}
	s.reader.Close()
}
