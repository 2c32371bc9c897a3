package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// eventSources are the sources of a trace other than syscalls: its perf events and
// its probes. If no perf event is needed, the methods do next to nothing.
type eventSources struct {
	events []selection.Event
	// syscalls says that the trace has syscalls too.
	syscalls bool
	// probes follow the events among the header's sources. notes are about setting them.
	probes []event.Source
	notes  []string
	// hitFilters has the tests of each probe that has any, by its index in probes.
	hitFilters map[int][]decode.Predicate

	// runtimeFrames is how many frames of a language runtime a sample's stack may have.
	runtimeFrames int
	runtimes      *capture.SampledFrames // or nil

	reader  *perfevent.Reader // or nil
	targets *capture.Targets
	session *capture.Session
}

// open has the kernel check every event and filter, completes the session's header,
// and has the session drain the events. It comes before the session has a target.
func (s *eventSources) open(session *capture.Session, targets *capture.Targets, d *decode.Decoder, o perfevent.Options) (err error) {
	s.session, s.targets, session.Header.Sources = session, targets, s.probes
	if len(s.events) == 0 && !o.Mappings {
		return nil
	}
	tracepoints := d.Tracepoints(decode.TracepointOptions{})
	for _, e := range s.events {
		var parts []string
		for _, filter := range e.Filters {
			part, err := tracepoints.Filter(e.Format, filter)
			if err != nil {
				return fmt.Errorf("filter %q for %s: %w", filter, e.Event, err)
			}
			parts = append(parts, part)
		}
		if e.Filter = strings.Join(parts, ") && ("); len(parts) > 1 {
			e.Filter = "(" + e.Filter + ")"
		}
		o.Specs = append(o.Specs, e.Spec)
	}
	o.CPUs, o.Inherit = targets.CPUs, targets.Inherit
	if err := s.openRuntimes(&o); err != nil {
		return err
	}
	if s.reader, err = perfevent.Open(o); err != nil {
		return err
	}
	session.Header.Sources = slices.Concat(s.reader.Sources(), s.probes)
	s.reader.Describe(slices.Concat(targets.Processes, targets.Threads), targets.Wide)
	s.delay()
	return session.Add(s.reader)
}

// delay starts the delay of the selection, as the session does at Attach and again at Launch.
func (s *eventSources) delay() {
	if s.targets.Delay > 0 {
		s.reader.SkipUntil(uint64(time.Now().Add(s.targets.Delay).UnixNano() - s.session.Header.UnixZero))
	}
}

// follow starts the events on running targets, once the session has attached to them.
func (s *eventSources) follow(l *selection.LiveTargets) error {
	switch {
	case s.reader == nil || !s.targets.Attaches():
		return nil
	case s.targets.Wide && len(l.CgroupDirs) == 1 && !l.Follows():
		return s.reader.FollowAll(l.CgroupDirs[0])
	case s.targets.Wide:
		return s.reader.FollowAll("")
	}
	return s.reader.FollowThreads(s.session.Threads)
}

// launch wraps start, so that the command inherits the events if it is the target.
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

// limit wraps sink, so that hits must pass their filters, and an event stops once it has
// been shown as often as its nr= term says. The trace stops when no source is left.
func (s *eventSources) limit(sink event.Sink) event.Sink {
	sink = s.filterHits(sink)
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

func (s *eventSources) close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.runtimes != nil {
		s.runtimes.Close()
	}
}
