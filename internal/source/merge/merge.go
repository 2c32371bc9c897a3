// Package merge plays the recordings of several machines as one trace, in the order of their
// wall clocks.
//
// Each recording plays in a coroutine of its own, which waits inside its sink until its event
// is the oldest. So no event is copied or queued, and memory grows only with the number of
// recordings.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"

	"sysreel/internal/event"
)

// Input is one recording.
type Input struct {
	// Host labels its events.
	Host string
	// Play sends the whole recording to a sink. Stop, unless it is nil, makes that end early.
	Play func(event.Sink) (event.Totals, error)
	Stop func()
	// Wrap, unless it is nil, returns a stage that gets the events of this input alone, but
	// neither Begin nor End. shift has been added to their times.
	Wrap func(next event.Sink, shift uint64) event.Sink
	// Ended, unless it is nil, is called after the input's last event. It returns notes to add.
	Ended func() []string
}

// Merger merges its inputs once. It gives each task a workload with the input's host, and with
// the input's index as the machine.
type Merger struct {
	lanes []*lane
	// missing names the machines whose recordings are wanted and not there.
	missing []string
	// waiting is a heap of the lanes that have not ended, by time. The first one runs.
	waiting []turn
	// limit is the time up to which that one may run on.
	limit  uint64
	header event.Header
	totals event.Totals
}

// turn is a lane with the time of its next event. It has all that comparing needs, since the
// lanes themselves do not fit in the CPU's cache.
type turn struct {
	time    uint64
	machine uint32
}

// before returns 1 if t comes first, and else 0. It has no branch, which could not be predicted.
func (t turn) before(other turn) uint64 {
	_, borrow := bits.Sub64(uint64(t.machine), uint64(other.machine), 0)
	_, borrow = bits.Sub64(t.time, other.time, borrow)
	return borrow
}

// New takes from 1 to event.MaxMachines inputs. Each host in missing makes the trace incomplete.
func New(inputs []Input, missing []string) *Merger {
	m := &Merger{missing: missing}
	for i, input := range inputs {
		m.lanes = append(m.lanes, newLane(m, input, uint32(i)))
	}
	return m
}

// Current returns the index of the input whose event is being played.
func (m *Merger) Current() int { return int(m.waiting[0].machine) }

// RecordedSample returns the sample that is being played as its input has it, with that input's source.
func (m *Merger) RecordedSample() *event.Sample { return m.lanes[m.Current()].recorded }

// Adopt changes a tally of an input as that input's events were changed.
func (m *Merger) Adopt(input int, t *event.Tally) {
	l := m.lanes[input]
	l.adopt(&t.Task)
	t.First += l.shift
}

// Stop ends Play early. It is for the sink to call.
func (m *Merger) Stop() {
	for _, l := range m.lanes {
		if l.input.Stop != nil {
			l.input.Stop()
		}
	}
}

// Play sends the merged trace to sink. Its times are those of the monotonic clock of the
// machine whose recording starts first.
func (m *Merger) Play(sink event.Sink) (event.Totals, error) {
	defer m.abandon()
	for _, l := range m.lanes {
		l.resume, l.cancel = iter.Pull(l.run)
		if _, began := l.resume(); !began {
			return m.totals, l.failure(errors.New("the recording has no start"))
		}
	}
	m.begin(sink)
	for len(m.waiting) > 0 {
		m.limit = math.MaxUint64
		for _, other := range m.waiting[1:min(3, len(m.waiting))] {
			m.limit = min(m.limit, other.time)
		}
		l := m.lanes[m.Current()]
		if next, more := l.step(); more {
			m.waiting[0].time = next
		} else if err := l.failure(nil); err != nil {
			return m.totals, err
		} else {
			last := len(m.waiting) - 1
			m.waiting[0], m.waiting = m.waiting[last], m.waiting[:last]
		}
		m.siftDown()
	}
	err := sink.End(&m.totals) // which a filter changes
	return m.totals, err
}

// abandon ends the coroutines that a failure has left waiting.
func (m *Merger) abandon() {
	m.Stop()
	for _, l := range m.lanes {
		if l.cancel != nil {
			l.cancel()
		}
	}
}

// begin makes one header of all, once each lane has its own.
func (m *Merger) begin(sink event.Sink) {
	wall := func(h *event.Header) int64 { return int64(h.Start) + h.UnixZero }
	first := m.lanes[0].header
	for _, l := range m.lanes {
		if wall(l.header) < wall(first) {
			first = l.header
		}
	}
	m.header = *first
	m.header.Host, m.header.Sources = "", nil
	for _, l := range m.lanes {
		m.header.Spans = m.header.Spans || l.header.Spans
		m.header.Requests = m.header.Requests || l.header.Requests
		for _, s := range l.header.Sources {
			if !slices.Contains(m.header.Sources, s) {
				m.header.Sources = append(m.header.Sources, s)
			}
		}
	}
	for _, l := range m.lanes {
		l.shift = uint64(l.header.UnixZero - first.UnixZero)
		l.now, l.Sink = l.header.Start+l.shift, sink
		if l.input.Wrap != nil {
			l.Sink = l.input.Wrap(sink, l.shift)
		}
		m.waiting = append(m.waiting, turn{l.now, l.own.Machine})
	}
	slices.SortStableFunc(m.waiting, func(a, b turn) int { return cmp.Compare(a.time, b.time) })
	sink.Begin(&m.header)
	for _, host := range m.missing {
		sink.Note(&event.Note{Time: m.header.Start, Text: fmt.Sprintf("%s: all events of this machine are missing", host)})
		sink.Loss(&event.Loss{Time: m.header.Start, MaybeMissed: true, Host: host})
		m.totals.MaybeMissed = true
	}
}

// siftDown moves the first lane of the heap down to its place.
func (m *Merger) siftDown() {
	heap, at := m.waiting, 0
	if len(heap) == 0 {
		return
	}
	moved := heap[0]
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) {
			child += int(heap[child+1].before(heap[child]))
		}
		if heap[child].before(moved) == 0 {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = moved
}

func (m *Merger) count(t *event.Totals) {
	sum := &m.totals
	sum.Events += t.Events
	sum.Lost += t.Lost
	sum.LostNotices += t.LostNotices
	sum.Causes |= t.Causes
	sum.MaybeMissed = sum.MaybeMissed || t.MaybeMissed
	sum.LostMappings = sum.LostMappings || t.LostMappings
	sum.Damaged = sum.Damaged || t.Damaged
	add := func(to *event.Traffic, from event.Traffic) {
		to.Connections += from.Connections
		to.Bytes += from.Bytes
	}
	add(&sum.Unparsed.Encrypted, t.Unparsed.Encrypted)
	add(&sum.Unparsed.Unrecognised, t.Unparsed.Unrecognised)
	add(&sum.Unparsed.Skipped, t.Unparsed.Skipped)
}
