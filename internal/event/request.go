package event

import "cmp"

// Request is a request of an application's protocol, with its response. It reaches a sink
// in a Sample of the kind Requests, once its outcome is known. The sample's thread and
// stack are those that sent or received the request's first byte.
//
// Its strings hold the traced program's bytes as they are. Unlike the rest of a sample,
// they may be kept.
type Request struct {
	// Server says that the traced program received the request, and did not send it.
	Server bool
	// Protocol is "http", "http2", "grpc", "pg", "redis" or "dns".
	Protocol string
	// TLS says that the bytes were taken from a TLS library.
	TLS bool
	// Peer and Local are the two ends, and Socket is the socket's inode. Each is zero if
	// it is not known.
	Peer, Local string
	Socket      uint64

	// Operation is such as "GET /checkout". Cut says that it is only the start.
	Operation string
	Cut       bool
	// Status is such as "200" or "1 row". It is "" if no response has told it.
	Status  string
	Outcome RequestOutcome
	// Error says that the status is an error in its protocol.
	Error bool
	// Errno is the error that ended the connection of an Unanswered request, or 0.
	Errno int

	// Start is when the first byte of the request was sent or received, and End the last
	// of the response. Without a whole response, End is when the outcome came about.
	Start, End uint64
	// Sent and Received count the traced program's bytes, with the protocol's framing.
	Sent, Received uint64
	// MidStream says that the trace had not seen what came before on the connection, so
	// that the start of the request was recognised by its form and by its response alone.
	MidStream bool
	// Details has headers, parameters and the start of bodies, if those were asked for.
	Details []RequestDetail
}

// RequestOutcome says how a request ended.
type RequestOutcome uint8

// The outcomes.
const (
	Answered   RequestOutcome = iota
	Unanswered                // the connection ended, or a datagram was given up, before a whole response
	Unfinished                // the trace ended first
	Unfollowed                // the trace lost track of the connection
)

func (o RequestOutcome) String() string {
	return [...]string{"answered", "unanswered", "unfinished", "unknown"}[o]
}

// RequestDetail is a header, a parameter or the start of a body.
type RequestDetail struct {
	// Response says that it is part of the response.
	Response    bool
	Name, Value string
	Cut         bool
}

// Role returns "client" or "server".
func (r *Request) Role() string {
	if r.Server {
		return "server"
	}
	return "client"
}

// Failed reports whether the request is known to have had an error or no answer.
func (r *Request) Failed() bool { return r.Error || r.Outcome == Unanswered }

// Duration returns how long the request took. If that is not known, it took at least so long.
func (r *Request) Duration() (ns uint64, known bool) {
	return r.End - r.Start, r.Outcome == Answered || r.Outcome == Unanswered
}

// Result returns the status, or words for the lack of one.
func (r *Request) Result() string {
	return cmp.Or(r.Status, [...]string{"?", "no answer", "unfinished", "unknown"}[r.Outcome])
}

// Unparsed counts the traffic on sockets in which no requests could be found.
type Unparsed struct {
	// Encrypted is TLS whose plain text was not captured. Unrecognised is in no known
	// protocol, or was joined in mid-stream at no place that could be told for a request.
	// Skipped is the part of a known protocol's connection that could not be followed.
	Encrypted, Unrecognised, Skipped Traffic
}

// Traffic is a number of bytes, and of the connections that carried them.
type Traffic struct{ Connections, Bytes uint64 }
