// Package postgres finds the requests of version 3 of PostgreSQL's protocol.
//
// A request is a simple query, or in the extended protocol an Execute with the messages
// that lead up to it. A statement that is prepared and not run is a request of its own, and
// so is a login that fails.
package postgres

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"sysreel/internal/decode/protocol"
)

// Protocol is PostgreSQL's.
var Protocol = protocol.Protocol{Name: "pg", Detect: detect, New: newParser}

// The first message has no type, and one of these codes after its length.
const (
	version3      = 3 << 16
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

const (
	maxStartup = 10000
	maxMessage = 1 << 30
	// maxKept is how much of a message with names or text is kept.
	maxKept = 4 << 10
	// maxName bounds the names that are remembered, and maxNames their number.
	maxName, maxNames = 256, 1024
	// maxWaiting bounds the queue, whose Syncs are no requests and so are counted nowhere else.
	maxWaiting = 1 << 17
)

var be = binary.BigEndian

func detect(head []byte, first bool) protocol.Verdict {
	switch {
	case first && protocol.Prefix(head, "\x00\x00") != protocol.No:
		if len(head) < 8 {
			return protocol.Maybe
		}
		if code := be.Uint32(head[4:]); be.Uint32(head) <= maxStartup && (code&^0xffff == version3 || code >= cancelRequest && code <= gssRequest) {
			return protocol.Yes
		}
	case first || len(head) < 6 || head[1] != 0:
	case head[0] == 'Q' || head[0] == 'P' || head[0] == 'B':
		if length := int(be.Uint32(head[1:])) - 4; length > 0 && plausible(head[0], head[5:min(len(head), 5+length)], length) {
			return protocol.Yes
		}
	}
	return protocol.No
}

// plausible reports whether a body starts with the strings that its type of message has.
func plausible(kind byte, body []byte, length int) bool {
	isText := func(b []byte) bool {
		return !bytes.ContainsFunc(b, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' })
	}
	first, rest, ended := bytes.Cut(body, nul)
	if kind == 'Q' {
		return isText(first) && (len(first) == length-1 || !ended && len(body) < length)
	}
	second, _, _ := bytes.Cut(rest, nul)
	return ended && isText(first) && isText(second) && (kind == 'B' || len(second) > 0)
}

var nul = []byte{0}

// step is something that the server will answer.
type step struct {
	// x is nil for a Sync.
	x    *protocol.Exchange
	kind stepKind
}

type stepKind uint8

const (
	login stepKind = iota
	query
	prepare
	execute
	sync
)

// statement is the operation of a prepared statement or a portal.
type statement struct {
	text []byte
	cut  bool
}

type parser struct {
	log    protocol.Log
	frames [2]protocol.Frames
	// starting says that the client's next message has no type, and negotiating that the
	// server's next is one byte.
	starting, negotiating bool

	waiting protocol.Queue[step]
	// open is the step whose messages the client is sending. parsed is the name that it has
	// prepared, if bare says that it has done nothing else.
	open   step
	parsed string
	bare   bool
	// failed says that the server ignores all up to the next Sync.
	failed              bool
	statements, portals map[string]statement
}

func newParser(log protocol.Log, first bool) protocol.Parser {
	return &parser{log: log, starting: first, statements: map[string]statement{}, portals: map[string]statement{}}
}

func (p *parser) Close()                         {}
func (p *parser) Body(from protocol.Side) uint64 { return p.frames[from].Body() }

func (p *parser) Feed(from protocol.Side, in *protocol.Input) error {
	if from == protocol.Server && p.negotiating && len(in.Data) > 0 {
		answer, _ := in.Skip(1)
		if p.negotiating = false; answer[0] != 'N' {
			return protocol.ErrTunnel
		}
	}
	return p.frames[from].Feed(p, from, in)
}

func (p *parser) HeaderSize(from protocol.Side) int {
	if from == protocol.Client && p.starting {
		return 4
	}
	return 5
}

func (p *parser) Header(from protocol.Side, header []byte) (length uint64, keep int, err error) {
	const clientTypes, serverTypes = "QPBEDCSHFXpdcf", "RKSZCEINTDtn123sAGHWdcVv"
	length = uint64(be.Uint32(header[len(header)-4:]))
	types, kept, kind := clientTypes, "QPBEC", header[0]
	if from == protocol.Server {
		types, kept = serverTypes, "CE"
	}
	switch {
	case len(header) == 4 && length >= 8 && length <= maxStartup:
		return length - 4, maxKept, nil
	case len(header) == 4 || length < 4 || length > maxMessage || !among(kind, types) || p.waiting.Len() > maxWaiting:
		return 0, 0, protocol.ErrMalformed
	case from == protocol.Client && among(kind, "QFPBE") && p.open.x == nil:
		p.open.x = p.log.Begin()
	}
	if among(kind, kept) {
		keep = maxKept
	}
	return length - 4, keep, nil
}

func among(c byte, set string) bool { return bytes.IndexByte([]byte(set), c) >= 0 }

func (p *parser) Message(from protocol.Side, header, body []byte, length uint64) error {
	size := uint64(len(header)) + length
	switch {
	case len(header) == 4:
		return p.startup(body, size)
	case from == protocol.Client:
		return p.fromClient(header[0], body, size)
	}
	return p.fromServer(header[0], body, size)
}

func (p *parser) startup(body []byte, size uint64) error {
	if len(body) < 4 {
		return protocol.ErrGap
	}
	switch be.Uint32(body) {
	case sslRequest, gssRequest:
		p.negotiating = true
	case cancelRequest:
		return protocol.ErrOpaque
	default:
		var m pgproto3.StartupMessage
		_ = m.Decode(body) // Without its parameters, the login merely has a shorter name.
		x := p.log.Begin()
		x.Name("LOGIN", []byte(m.Parameters["user"]), false)
		x.Bytes[protocol.Client], p.starting = size, false
		p.waiting.Push(step{x: x, kind: login})
	}
	return nil
}

func (p *parser) fromClient(kind byte, body []byte, size uint64) error {
	first, rest, ended := bytes.Cut(body, nul)
	second, _, secondEnded := bytes.Cut(rest, nul)
	if among(kind, "PBEC") && !ended || kind == 'B' && !secondEnded {
		return protocol.ErrGap
	}
	// A statement that is prepared beside the one that runs is a request of its own.
	if p.bare && (among(kind, "QFPE") || kind == 'B' && string(second) != p.parsed) {
		p.push(prepare)
	}
	if among(kind, "QFPBE") && p.open.x == nil {
		p.open.x = p.log.Begin()
	}
	x := p.open.x
	if n := p.waiting.Len(); x != nil {
		x.Bytes[protocol.Client] += size
	} else if n > 0 && p.waiting.At(n-1).x != nil {
		p.waiting.At(n - 1).x.Bytes[protocol.Client] += size
	}
	switch kind {
	case 'Q':
		x.Name("", orEmpty(first, !ended), !ended)
		p.push(query)
	case 'F':
		x.Name("FUNCTION CALL", nil, false)
		p.push(query)
	case 'P':
		text := orEmpty(second, !secondEnded)
		s := statement{bytes.Clone(text[:min(len(text), protocol.MaxOperation)]), !secondEnded || len(text) > protocol.MaxOperation}
		remember(p.statements, first, s)
		x.Name("PREPARE", s.text, s.cut)
		p.parsed, p.bare = string(first), true
	case 'B':
		s, known := p.statements[string(second)]
		if !known {
			s.text = append([]byte("EXECUTE "), nameOr(second)...)
		}
		remember(p.portals, first, s)
		if x.Name("BIND", s.text, s.cut); x.Detailed {
			addParameters(x, body)
		}
		p.bare = false
	case 'E':
		s, known := p.portals[string(first)]
		if !known {
			s.text = append([]byte("FETCH "), nameOr(first)...)
		}
		x.Name("", s.text, s.cut)
		p.push(execute)
	case 'C':
		if len(first) > 0 && first[0] == 'S' {
			delete(p.statements, string(first[1:]))
		}
	case 'H':
		if p.bare {
			p.push(prepare)
		}
	case 'S':
		if x != nil {
			p.push(prepare)
		}
		p.push(sync)
	}
	return nil
}

func orEmpty(text []byte, cut bool) []byte {
	switch {
	case len(text) > 0:
		return text
	case cut:
		return []byte("?")
	}
	return []byte("(empty)")
}

func nameOr(name []byte) []byte {
	if len(name) == 0 {
		return []byte("(unnamed)")
	}
	return name[:min(len(name), maxName)]
}

// remember keeps a statement by its name. When the cache is full, it is emptied.
func remember(all map[string]statement, name []byte, s statement) {
	if _, known := all[string(name)]; !known && len(all) == maxNames {
		clear(all)
	}
	if len(name) <= maxName {
		all[string(name)] = s
	}
}

func addParameters(x *protocol.Exchange, body []byte) {
	var m pgproto3.Bind
	if m.Decode(body) != nil {
		x.Detail(protocol.Client, "parameters", nil, true)
		return
	}
	for i, value := range m.Parameters {
		name := "$" + strconv.Itoa(i+1)
		if value == nil {
			name += " is NULL"
		}
		x.Detail(protocol.Client, name, value, false)
	}
}

func (p *parser) push(kind stepKind) {
	p.open.kind = kind
	p.waiting.Push(p.open)
	p.open, p.bare = step{}, false
}
