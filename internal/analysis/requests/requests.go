// Package requests finds the requests of application protocols in a live trace. It follows
// the bytes that the calls on each socket move, and those that pass through a TLS library,
// and gives them to the parsers below package protocol.
package requests

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Options say what a Tracker looks for.
type Options struct {
	// Details keeps headers, parameters and the start of bodies.
	Details bool
	// MaxFrames is the bound of the stacks of calls, or 0 if they have none.
	MaxFrames int
	// HideCalls and HideNotices pass on no calls, and no signals and exits. Those were captured for this stage alone.
	HideCalls, HideNotices bool
	// Hooks says what each of the last sources of the trace is. Their hits are not passed on.
	Hooks []Hook
	// Skip, unless it is nil, is told of a range of a TCP socket's bytes that need not be
	// copied. An empty range takes the place of the last.
	Skip func(inode uint64, sent bool, from, until uint32)
}

// Limits, which docs/requests.md states.
const (
	maxConnections = 1 << 16
	maxOpen        = 1 << 17
)

// These are in nanoseconds of the trace.
const (
	sweepEvery = 50e6
	// linger is how long a connection with an open request outlives a close, since another
	// process or descriptor may share it.
	linger = 1e9
	// quietFor is how long a connection that was joined in mid-stream must be silent to
	// confirm that no response was still on its way.
	quietFor = 100e6
	// giveUpAfter is how long the answer to a datagram is waited for.
	giveUpAfter = 30e9
)

// Tracker is a sink that adds requests to a trace, as samples.
type Tracker struct {
	event.Sink
	decoder *decode.Decoder
	options Options
	source  event.Source
	hooks   map[*event.Source]Hook

	sockets   map[uint64]*socket // by inode
	processes map[event.Identity]*process
	// recent orders the sockets, and recentSessions the sessions, by their last use.
	recent         list[*socket]
	recentSessions list[*session]
	// watched has the streams that something is due to when time passes.
	watched        []*stream
	now, nextSweep uint64
	// losses counts the places at which events were lost.
	losses uint64
	// open counts the requests that are open or held.
	open int
	// spare has requests that were shown, for use again.
	spare []*pending
	tls   tlsState

	// shown and hidden count the events that this stage has added and taken away.
	shown, hidden uint64
	unparsed      event.Unparsed
	// said has the notes that were given.
	said   struct{ ring, tls, http2 bool }
	sample event.Sample
}

// New returns a sink in front of next. The calls must have been captured with
// decode.Options.Payloads, and without a filter on their results.
func New(next event.Sink, d *decode.Decoder, o Options) *Tracker {
	return &Tracker{
		Sink: next, decoder: d, options: o, source: event.RequestSource(o.MaxFrames),
		sockets: map[uint64]*socket{}, processes: map[event.Identity]*process{},
	}
}

func (t *Tracker) Begin(h *event.Header) {
	shown := *h
	shown.Requests, shown.Sources = true, h.Sources[:len(h.Sources)-len(t.options.Hooks)]
	t.now, t.hooks = h.Start, map[*event.Source]Hook{}
	for i, hook := range t.options.Hooks {
		t.hooks[&h.Sources[len(shown.Sources)+i]] = hook
	}
	t.Sink.Begin(&shown)
}

func (t *Tracker) Enter(c *event.Call) {
	if fd := t.decoder.SocketUse(c).Sends; fd != nil && c.Origin == event.Seen {
		if s := t.socket(fd); s != nil {
			s.writer = c
		}
	}
	if !t.options.HideCalls {
		t.Sink.Enter(c)
	}
}

func (t *Tracker) Blocked(c *event.Call) {
	if !t.options.HideCalls {
		t.Sink.Blocked(c)
	}
}

func (t *Tracker) Signal(s *event.Signal) {
	if !t.options.HideNotices {
		t.Sink.Signal(s)
	}
}

// Finish passes the call on first, since the requests that it ends follow from it.
func (t *Tracker) Finish(c *event.Call) {
	if t.now = max(t.now, c.Exit); t.options.HideCalls {
		t.hidden++
	} else {
		t.Sink.Finish(c)
	}
	switch use := t.decoder.SocketUse(c); {
	case use.Action == decode.Moves:
		t.move(c, &use)
	case c.Outcome != event.Returned:
	case use.Action == decode.Connects:
		t.connect(c, use.Socket)
	case use.Action == decode.Accepts:
		t.accept(c)
	case use.Action == decode.Closes:
		t.close(c, use.Socket)
	case use.Action == decode.EntersRing && !t.said.ring:
		t.said.ring = true
		t.Note(&event.Note{Time: t.now, Text: "a target uses io_uring: any requests that it sends or receives through that are not seen"})
	}
}

func (t *Tracker) Discard(c *event.Call) {
	if !t.options.HideCalls {
		t.Sink.Discard(c)
	}
	if fd := t.decoder.SocketUse(c).Sends; fd != nil {
		if s := t.sockets[fd.Inode]; s != nil {
			s.wrote(c)
		}
	}
}

func (t *Tracker) Sample(s *event.Sample) {
	t.now = max(t.now, s.Time)
	if hook, own := t.hooks[s.Source]; own {
		t.hidden++
		t.hit(hook, s)
	} else {
		t.Sink.Sample(s)
	}
}

func (t *Tracker) Exit(e *event.Exit) {
	t.now = max(t.now, e.Time)
	if delete(t.tls.last, e.TID); e.Process {
		t.exit(e.Task.Process())
	}
	if !t.options.HideNotices {
		t.Sink.Exit(e)
	}
}

func (t *Tracker) Loss(l *event.Loss) {
	if l.Events > 0 || l.CallsMissed {
		t.losses++
	}
	t.Sink.Loss(l)
}

func (t *Tracker) Advance(now uint64) error {
	if t.now = max(t.now, now); t.now >= t.nextSweep {
		t.nextSweep = t.now + sweepEvery
		t.watched = slices.DeleteFunc(t.watched, func(s *stream) bool {
			s.watched = s.tick()
			return !s.watched
		})
	}
	return t.Sink.Advance(now)
}

func (t *Tracker) End(totals *event.Totals) error {
	for t.recentSessions.len > 0 {
		t.recentSessions.first.owner.end(event.Unfinished, t.now)
	}
	for t.recent.len > 0 {
		t.recent.first.owner.end(event.Unfinished)
	}
	totals.Events, totals.Unparsed = totals.Events+t.shown-t.hidden, t.unparsed
	return t.Sink.End(totals)
}

func (t *Tracker) show(p *pending) {
	t.shown++
	t.sample = event.Sample{
		Task: p.task, Time: max(t.now, p.End), CPU: p.cpu, Cgroup: p.cgroup, Source: &t.source, Stack: p.stack, Request: &p.Request,
	}
	t.Sink.Sample(&t.sample)
}

func (t *Tracker) newPending() *pending {
	if len(t.spare) == 0 {
		return &pending{}
	}
	p := t.spare[len(t.spare)-1]
	t.spare, *p = t.spare[:len(t.spare)-1], pending{}
	return p
}

func (t *Tracker) retire(p *pending) {
	const maxSpare = 256
	if len(t.spare) < maxSpare {
		t.spare = append(t.spare, p)
	}
}

// tally counts the bytes of one connection in which no requests were found.
type tally struct {
	bytes, encrypted uint64
	// known says that some requests were found.
	known bool
}

func (t *Tracker) count(c *tally) {
	add := func(to *event.Traffic, bytes uint64) {
		if bytes > 0 {
			to.Connections++
			to.Bytes += bytes
		}
	}
	if add(&t.unparsed.Encrypted, c.encrypted); c.known {
		add(&t.unparsed.Skipped, c.bytes)
	} else {
		add(&t.unparsed.Unrecognised, c.bytes)
	}
}

// list is a doubly linked list whose links are part of their owners.
type list[T any] struct {
	first, last *link[T]
	len         int
}

type link[T any] struct {
	previous, next *link[T]
	owner          T
}

func (l *list[T]) push(k *link[T], owner T) {
	*k = link[T]{previous: l.last, owner: owner}
	if l.last == nil {
		l.first = k
	} else {
		l.last.next = k
	}
	l.last = k
	l.len++
}

func (l *list[T]) remove(k *link[T]) {
	if k.previous == nil {
		l.first = k.next
	} else {
		k.previous.next = k.next
	}
	if k.next == nil {
		l.last = k.previous
	} else {
		k.next.previous = k.previous
	}
	k.previous, k.next = nil, nil
	l.len--
}

// touch makes k the last.
func (l *list[T]) touch(k *link[T]) {
	if l.last != k {
		l.remove(k)
		l.push(k, k.owner)
	}
}
