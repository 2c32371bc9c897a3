package output

import (
	"io"

	"sysreel/internal/event"
)

// Stage says how much of a call a line shows.
type Stage uint8

// A call gets one Whole line, or an Unfinished one and later a Continued one.
const (
	Whole Stage = iota
	Unfinished
	Continued
)

// Layout writes the lines of one format. Each method appends whole lines to b. Calls may
// be formatted in another order than their lines have.
type Layout interface {
	Begin(h *event.Header)
	Call(b []byte, at Place, c *event.Call, stage Stage) []byte
	Sample(b []byte, at Place, s *event.Sample) []byte
	Signal(b []byte, at Place, s *event.Signal) []byte
	// Exit may append nothing.
	Exit(b []byte, at Place, e *event.Exit) []byte
	Loss(b []byte, l *event.Loss) []byte
}

const (
	// maxHoldTime is how long, in nanoseconds, a pending call may hold up others.
	maxHoldTime = 1e6
	// maxSlots and maxHeld bound the memory, however much happens in that time.
	maxSlots = 1 << 13
	maxHeld  = 2 << 20

	// shownUnfinished is the Mark of a call that was printed as unfinished. The Mark of any other
	// call is the number of its slot.
	shownUnfinished = event.ShownUnfinished
)

// slot is one entry in the queue of lines.
type slot struct {
	call               *event.Call // the call that is pending here, or nil
	at                 Place
	blocked, keepWhole bool
	start, end         int // the line in Lines.held, once call is nil
}

// Lines is the event.Sink of a format that prints calls in order of entry.
//
// Enter reserves a slot in a queue, and Finish fills it with one whole line. The call at
// the head of the queue is printed as unfinished when it is blocked or has held up others
// for too long. So short calls of different threads are never split, however they overlap.
// Only events decide that, never Advance: the same events give the same lines, live or
// replayed.
type Lines struct {
	layout Layout
	out    *Buffer

	slots      [maxSlots]slot
	head, tail uint64
	// held has the lines that wait behind a pending call. They are written out in another
	// order than they were added, so held has holes. waiting counts the bytes that are
	// still in use.
	held, spare []byte
	waiting     int

	last    Place // of the newest line that shows a time
	started bool
	newest  uint64 // the time of the newest event

	header event.Header
	period *event.Period // whose tables come next, or nil
}

// NewLines returns a sink that writes layout's lines to w.
func NewLines(w io.Writer, layout Layout) *Lines {
	return &Lines{layout: layout, out: NewBuffer(w)}
}

func (l *Lines) Begin(h *event.Header) {
	l.header = *h
	if h.Requests {
		// A request's line is written at its end and shows its start, which can be before every other line.
		l.take(Place{h.Start, h.Start, h.Start})
	}
	l.layout.Begin(h)
}

func (l *Lines) Enter(c *event.Call) {
	keepWhole := c.Mark == event.KeepWhole
	c.Mark = l.tail
	l.push(slot{call: c, at: l.take(l.placeAt(c.Entry)), keepWhole: keepWhole})
}

func (l *Lines) Blocked(c *event.Call) {
	if c.Mark != shownUnfinished {
		l.slot(c.Mark).blocked = true
		l.release()
	}
}

func (l *Lines) Finish(c *event.Call) {
	l.newest = max(l.newest, c.Exit)
	switch c.Mark {
	case shownUnfinished:
		if c.Outcome != event.Detached {
			l.add(l.layout.Call(l.next(), l.take(l.placeAt(c.Exit)), c, Continued))
		}
		return
	case l.head:
		l.out.Commit(l.layout.Call(l.out.Bytes(), l.slot(l.head).at, c, Whole))
		l.head++
	default:
		s := l.slot(c.Mark)
		l.hold(s, l.layout.Call(l.held, s.at, c, Whole))
	}
	l.release()
}

func (l *Lines) Discard(c *event.Call) {
	if c.Mark != shownUnfinished {
		l.hold(l.slot(c.Mark), l.held)
		l.release()
	}
}

func (l *Lines) Sample(s *event.Sample) {
	l.add(l.layout.Sample(l.next(), l.take(l.placeAt(s.Time)), s))
}

// Span has nothing to write: only digests show spans.
func (*Lines) Span(*event.Span) {}

func (l *Lines) Signal(s *event.Signal) {
	l.add(l.layout.Signal(l.next(), l.take(l.placeAt(s.Time)), s))
}

func (l *Lines) Exit(e *event.Exit) {
	at, before := l.placeAt(e.Time), l.next()
	if b := l.layout.Exit(before, at, e); len(b) > len(before) {
		l.take(at)
		l.add(b)
	}
}

func (l *Lines) Loss(loss *event.Loss) {
	l.newest = max(l.newest, loss.Time)
	l.add(l.layout.Loss(l.next(), loss))
}

func (l *Lines) Note(n *event.Note) {
	l.newest = max(l.newest, n.Time)
	l.add(appendNote(l.next(), n.Text))
}

func (l *Lines) Advance(uint64) error { return l.out.Flush() }

func (l *Lines) End(t *event.Totals) error {
	for _, summary := range [...]string{UnparsedSummary(&t.Unparsed), LossSummary(t)} {
		if summary != "" {
			l.add(appendNote(l.next(), summary))
		}
	}
	return l.out.Flush()
}

func (l *Lines) slot(n uint64) *slot { return &l.slots[n%maxSlots] }

// placeAt returns the place that the next line would have.
func (l *Lines) placeAt(t uint64) Place {
	l.newest = max(l.newest, t)
	if !l.started {
		return Place{l.newest, l.newest, l.newest}
	}
	return Place{Time: l.newest, First: l.last.First, Previous: l.last.Time}
}

func (l *Lines) take(at Place) Place {
	l.last, l.started = at, true
	return at
}

// next returns the slice to which a line that follows all others is appended. The result
// must be passed to add.
func (l *Lines) next() []byte {
	if l.head == l.tail {
		return l.out.Bytes()
	}
	return l.held
}

func (l *Lines) add(b []byte) {
	if l.head == l.tail {
		l.out.Commit(b)
		return
	}
	var s slot
	l.hold(&s, b)
	l.push(s)
}

// hold assigns to s the line that was appended to held to make b.
func (l *Lines) hold(s *slot, b []byte) {
	s.call, s.start, s.end = nil, len(l.held), len(b)
	l.held = b
	l.waiting += s.end - s.start
}

func (l *Lines) push(s slot) {
	*l.slot(l.tail) = s
	if l.tail++; l.tail-l.head > 1 {
		l.release()
	}
}

// release writes out the lines at the head of the queue, as far as it may. It
// leaves a slot free.
func (l *Lines) release() {
	for ; l.head != l.tail; l.head++ {
		switch s := l.slot(l.head); {
		case s.call == nil:
			l.out.Commit(append(l.out.Bytes(), l.held[s.start:s.end]...))
			l.waiting -= s.end - s.start
		case l.overdue(s):
			l.out.Commit(l.layout.Call(l.out.Bytes(), s.at, s.call, Unfinished))
			s.call.Mark = shownUnfinished
		default:
			if len(l.held) > 2*l.waiting+batchSize {
				l.compact()
			}
			return
		}
	}
	// Starting over keeps a lone thread on one slot, which stays in the cache.
	l.head, l.tail, l.held = 0, 0, l.held[:0]
}

func (l *Lines) overdue(head *slot) bool {
	queued := l.tail - l.head
	return head.blocked ||
		queued > 1 && !head.keepWhole && l.newest-head.at.Time > maxHoldTime ||
		queued == maxSlots || l.waiting > maxHeld
}

// compact closes the holes in held, for when the queue never runs empty.
func (l *Lines) compact() {
	b := l.spare[:0]
	for n := l.head; n != l.tail; n++ {
		if s := l.slot(n); s.call == nil {
			start := len(b)
			b = append(b, l.held[s.start:s.end]...)
			s.start, s.end = start, len(b)
		}
	}
	l.held, l.spare = b, l.held
}
