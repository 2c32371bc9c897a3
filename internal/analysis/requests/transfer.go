package requests

import (
	"bytes"
	"cmp"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
)

const (
	// maxDeferred bounds the received bytes that wait for a write to return.
	maxDeferred = 512 << 10
	// minSkip is the shortest run of bytes that the kernel is told not to copy. A shorter one
	// would be over before it knew.
	minSkip = 1 << 20
	// maxSkip keeps a range well within the 32 bits of TCP's positions.
	maxSkip = 1 << 30
)

// way is one direction of a connection.
type way struct {
	// position is that of the next byte, if it is known.
	position uint32
	known    bool
	// skipping says that the kernel copies nothing before the position until.
	skipping bool
	until    uint32
	moved    uint64
	// losses is the tracker's count when bytes last went this way.
	losses uint64
}

// transfer is what one call moved.
type transfer struct {
	direction
	at      origin
	payload event.Payload
	// result counts bytes, or if batch is set messages. It is 0 at the end of a stream.
	result uint64
	batch  bool
	errno  int
}

func (t *Tracker) move(c *event.Call, use *decode.SocketUse) {
	for d, fd := range [...]*event.FD{received: use.Receives, sent: use.Sends} {
		s := t.socket(fd)
		if s == nil {
			continue
		}
		x := transfer{
			direction: direction(d), payload: c.Payload, result: uint64(c.Ret), batch: use.Batch, errno: c.Errno(),
			at: origin{task: c.Task, cpu: c.CPU, cgroup: c.Cgroup, stack: c.Stack, first: c.Exit, last: c.Exit},
		}
		if x.direction == sent && c.Origin == event.Seen {
			x.at.first = c.Entry
		}
		if use.Discards && !s.datagrams {
			x.payload.Pieces = nil
		}
		switch moved := c.Outcome == event.Returned && (x.errno != 0 || c.Ret > 0 || x.direction == received && !use.Empty); {
		case c.In.Replaced():
			s.plain.miss(x.direction)
		case !moved || x.errno != 0 && !breaks(x.errno):
		case x.direction == received && s.writer != nil && s.deferredBytes < maxDeferred:
			s.use(c, fd)
			s.postpone(x)
		default:
			if s.use(c, fd); x.direction == received {
				s.flush()
			}
			s.take(&x)
		}
		if s.plain.encrypted && len(t.hooks) > 0 && x.errno == 0 {
			t.tls.saw(c, s, x.direction)
		}
		s.wrote(c)
	}
}

// breaks reports whether an error says that the connection is over.
func breaks(errno int) bool {
	switch unix.Errno(errno) {
	case unix.ECONNRESET, unix.ECONNREFUSED, unix.ECONNABORTED, unix.EPIPE, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH:
		return true
	}
	return false
}

func (s *socket) postpone(x transfer) {
	const overhead = 256
	pieces := make([]event.Piece, len(x.payload.Pieces))
	for i, p := range x.payload.Pieces {
		p.Data = bytes.Clone(p.Data)
		pieces[i], s.deferredBytes = p, s.deferredBytes+len(p.Data)+overhead
	}
	x.payload.Pieces, x.at = pieces, x.at.kept()
	s.deferred, s.deferredBytes = append(s.deferred, x), s.deferredBytes+overhead
}

// wrote is for the end of a call that may be the socket's writer.
func (s *socket) wrote(c *event.Call) {
	if s.writer == c {
		s.writer = nil
		s.flush()
	}
}

func (s *socket) flush() {
	deferred := s.deferred
	s.deferred, s.deferredBytes = nil, 0
	for i := range deferred {
		s.take(&deferred[i])
	}
}

func (s *socket) take(x *transfer) {
	switch {
	case s.datagrams:
		s.takeDatagrams(x)
	case x.errno != 0 || x.result == 0:
		// A server can still answer a client that has stopped sending, and a client can still
		// read from a server that has stopped reading.
		if s.errno = cmp.Or(s.errno, x.errno); x.direction == received && s.plain.parser != nil && s.plain.requests == sent {
			s.plain.end(event.Unanswered, x.at.last, x.errno, x.errno == 0)
		}
	default:
		s.takeBytes(x)
	}
}

func (s *socket) takeBytes(x *transfer) {
	w, total := &s.ways[x.direction], x.result
	if x.batch {
		total = 0
	}
	s.catchUp(x, w)
	var fed, messages uint64
	for _, p := range x.payload.Pieces {
		if p.Message {
			messages++
			continue
		}
		s.plain.feed(x.direction, protocol.Input{Data: p.Data, Gap: p.Len - uint64(len(p.Data))}, &x.at)
		fed += p.Len
	}
	if fed < total {
		s.plain.feed(x.direction, protocol.Input{Gap: total - fed}, &x.at)
	} else if x.batch && messages < x.result {
		s.plain.miss(x.direction)
	}
	w.moved += total
	s.skipBody(x.direction)
}

// catchUp accounts for the bytes that went unseen before a transfer. TCP's positions count
// those exactly. On other sockets, any loss of events may have been of theirs.
func (s *socket) catchUp(x *transfer, w *way) {
	lossy, was := w.losses != s.tracker.losses, *w
	w.position, w.known, w.losses = x.payload.Position, x.payload.Positioned, s.tracker.losses
	if !w.known || !was.known {
		if lossy {
			s.plain.miss(x.direction)
			s.ways[x.direction^1].losses = w.losses
		}
		return
	}
	switch gap := int32(w.position - uint32(x.result) - was.position); {
	case gap == 0, gap == 1 && !lossy: // The end of the stream takes a position too.
	case gap < 0:
		s.plain.miss(x.direction)
	default:
		s.plain.feed(x.direction, protocol.Input{Gap: uint64(gap)}, &x.at)
	}
}

// skipBody has the kernel stop copying a long body, or go on copying after one.
func (s *socket) skipBody(d direction) {
	w, skip := &s.ways[d], s.tracker.options.Skip
	if !w.known || skip == nil || w.skipping && int32(w.until-w.position) > 0 {
		return
	}
	n := min(s.plain.body(d), maxSkip)
	// A body without a length may well be short.
	if n < minSkip || n == maxSkip && w.moved < minSkip {
		n = 0
	}
	if n > 0 || w.skipping {
		w.skipping, w.until = n > 0, w.position+uint32(n)
		skip(s.inode, d == sent, w.position, w.until)
	}
}
