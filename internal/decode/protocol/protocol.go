// Package protocol is the interface between the parsers of application protocols, each
// of which is a package below it, and the code that feeds them a connection's bytes.
//
// A parser follows the framing of both directions, names each request and pairs it with
// its response. It knows nothing of sockets, threads or time. It keeps a bounded part of
// each message, and skips the rest by its length.
package protocol

import (
	"errors"

	"sysreel/internal/event"
)

// Side is the sender of some bytes.
type Side uint8

// The sides.
const (
	Client Side = iota
	Server
)

// Verdict is what the first bytes of a message say about its protocol.
type Verdict uint8

// The verdicts.
const (
	No    Verdict = iota
	Maybe         // more bytes would tell
	Yes
)

// MaxHead is how many bytes Detect is given at most. With so many it does not say Maybe.
const MaxHead = 512

// Protocol describes one protocol.
type Protocol struct {
	// Name is the event.Request.Protocol of its requests, unless the parser sets another.
	Name string
	// Detect reports whether head is the start of what a client sends. first says that
	// nothing came before it on the connection.
	Detect func(head []byte, first bool) Verdict
	// New returns the parser of one connection. first is as it was for Detect.
	New func(log Log, first bool) Parser
	// ServerFirst says that the server may send something before it has heard the client.
	ServerFirst bool
	// Tagged says that each response names its request, so that one cannot be taken for another's.
	Tagged bool
}

// Parser follows one connection.
type Parser interface {
	// Feed consumes the next bytes of one side. After an error, in has what was not
	// consumed, and the parser is not used again.
	Feed(from Side, in *Input) error
	// Body returns how many of the side's next bytes the parser will skip unread.
	Body(from Side) uint64
	// Close says that the connection has ended.
	Close()
}

// The errors of Feed.
var (
	// ErrMalformed says that the bytes are not of the protocol, or that a response has no request.
	ErrMalformed = errors.New("malformed message")
	// ErrGap says that bytes which the parser must read were not captured.
	ErrGap = errors.New("the start of a message was not captured")
	// ErrOpaque says that the connection has left requests and responses behind for good.
	ErrOpaque = errors.New("the connection has changed its protocol")
	// ErrTunnel says that the connection starts anew after this byte, as with TLS.
	ErrTunnel = errors.New("the connection carries another")
)

// Log takes a parser's requests. One that is still open when the connection ends, or
// after an error, is ended by the Log.
type Log interface {
	// Begin opens a request whose first byte is being fed.
	Begin() *Exchange
	// Finish ends a request with the byte that is being fed. It is answered unless the parser
	// has set its Outcome. One without an Operation is not shown. x is not to be used again.
	Finish(x *Exchange)
}

// Limits of what an Exchange keeps.
const (
	MaxOperation = 1024
	// maxDetail bounds each detail, and maxDetails all those of a request.
	maxDetail, maxDetails = 1024, 8 << 10
	// detailSize is what a detail costs beside its text.
	detailSize = 48
)

// Exchange is an open request. Its parser sets the Protocol, Operation, Status, Error and
// Details, and counts the bytes.
type Exchange struct {
	event.Request
	// Bytes counts those of the request and those of the response.
	Bytes [2]uint64
	// Detailed says that details are wanted.
	Detailed bool
	// Owner is for the Log.
	Owner any

	detailBytes int
}

// Name sets the operation to a verb and its object, either of which may be empty. cut says
// that the object is only the start.
func (x *Exchange) Name(verb string, object []byte, cut bool) {
	if room := MaxOperation - len(verb) - 1; len(object) > room {
		verb = verb[:min(len(verb), MaxOperation)]
		object, cut = object[:max(room, 0)], true
	}
	if x.Cut = cut; verb != "" && len(object) > 0 {
		x.Operation = verb + " " + string(object)
	} else {
		x.Operation = verb + string(object)
	}
}

// Detail adds a header, a parameter or the like, if those are wanted. Past the limit, one
// last detail says that there are more.
func (x *Exchange) Detail(from Side, name string, value []byte, cut bool) {
	if !x.Detailed {
		return
	}
	if len(value) > maxDetail {
		value, cut = value[:maxDetail], true
	}
	if x.detailBytes += detailSize + len(name) + len(value); x.detailBytes > maxDetails {
		name, value, cut, x.Detailed = "more", nil, true, false
	}
	x.Details = append(x.Details, event.RequestDetail{Response: from == Server, Name: name, Value: string(value), Cut: cut})
}

// BodyShown is how many bytes of a body become a detail.
const BodyShown = 256

// Content adds to the detail that has the start of a side's body. data is what was captured
// of the next n bytes.
func (x *Exchange) Content(from Side, data []byte, n uint64) {
	const name = "(body)"
	if !x.Detailed || n == 0 {
		return
	}
	for i := range x.Details {
		if d := &x.Details[i]; d.Name == name && d.Response == (from == Server) {
			if !d.Cut {
				data = data[:min(len(data), BodyShown-len(d.Value))]
				d.Value, d.Cut = d.Value+string(data), uint64(len(data)) < n
			}
			return
		}
	}
	data = data[:min(len(data), BodyShown)]
	x.Detail(from, name, data, uint64(len(data)) < n)
}

// Queue holds what waits for responses, the oldest first.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// At returns the ith oldest item, which is valid until the next Push or Pop.
func (q *Queue[T]) At(i int) *T { return &q.items[q.head+i] }

// Push adds the newest item.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Pop removes the oldest item.
func (q *Queue[T]) Pop() (item T) {
	const small = 64
	item, q.items[q.head] = q.items[q.head], item
	switch q.head++; {
	case q.Len() == 0 && cap(q.items) > small:
		*q = Queue[T]{}
	case q.head > q.Len():
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	return item
}
