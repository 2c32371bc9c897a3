// Package dns finds the queries of DNS, in datagrams and in streams.
package dns

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
)

var (
	// Datagrams is DNS over UDP. Each input is one message.
	Datagrams = protocol.Protocol{Name: "dns", Detect: detect, New: newParser, Tagged: true}
	// Stream is DNS over TCP and TLS, where a length comes before each message.
	Stream = protocol.Protocol{Name: "dns", Detect: detectFramed, New: newFramedParser, Tagged: true}
)

const (
	lengthSize, headerSize = 2, 12
	// maxKept is how much of a message in a stream is kept.
	maxKept = 4 << 10
	// maxQuestion is the most that the header and the question take.
	maxQuestion = headerSize + 255 + 4
)

// detect takes a standard query with one question, of a known class.
func detect(head []byte, _ bool) protocol.Verdict {
	const unicastResponse = 0x8000 // of multicast DNS
	var p dnsmessage.Parser
	if h, err := p.Start(head); err != nil || h.Response || h.OpCode != 0 || h.RCode != 0 || binary.BigEndian.Uint32(head[4:]) != 1<<16 {
		return protocol.No
	}
	q, err := p.Question()
	if class := q.Class &^ unicastResponse; err != nil || class != dnsmessage.ClassINET && class != dnsmessage.ClassCHAOS && class != dnsmessage.ClassANY {
		return protocol.No
	}
	return protocol.Yes
}

func detectFramed(head []byte, first bool) protocol.Verdict {
	const oneQuestion, longestQuery = "\x00\x01\x00\x00", 1 << 11
	if len(head) > 0 && int(head[0]) >= longestQuery>>8 || protocol.Prefix(head[min(len(head), lengthSize+4):], oneQuestion) == protocol.No {
		return protocol.No
	}
	if len(head) < lengthSize || len(head) < lengthSize+min(int(binary.BigEndian.Uint16(head)), maxQuestion) {
		return protocol.Maybe
	}
	return detect(head[lengthSize:], first)
}

// key pairs a response with its query. A resolver may send two questions with one id.
type key struct {
	id   uint16
	kind dnsmessage.Type
	name string // in lower case
}

type parser struct {
	log     protocol.Log
	framed  bool
	frames  [2]protocol.Frames
	waiting map[key]*protocol.Exchange
}

func newParser(log protocol.Log, _ bool) protocol.Parser { return &parser{log: log} }

func newFramedParser(log protocol.Log, _ bool) protocol.Parser {
	return &parser{log: log, framed: true}
}

func (p *parser) Close()                         {}
func (p *parser) Body(from protocol.Side) uint64 { return p.frames[from].Body() }
func (p *parser) HeaderSize(protocol.Side) int   { return lengthSize }

func (p *parser) Header(_ protocol.Side, header []byte) (length uint64, keep int, err error) {
	return uint64(binary.BigEndian.Uint16(header)), maxKept, nil
}

func (p *parser) Feed(from protocol.Side, in *protocol.Input) error {
	if p.framed {
		return p.frames[from].Feed(p, from, in)
	}
	err := p.Message(from, nil, in.Data, in.Len())
	if err == nil {
		in.Skip(in.Len())
	}
	return err
}

func (p *parser) Message(from protocol.Side, prefix, message []byte, length uint64) error {
	var m dnsmessage.Parser
	h, err := m.Start(message)
	if err != nil || h.Response != (from == protocol.Server) {
		return protocol.ErrMalformed
	}
	q, err := m.Question()
	name := q.Name.String()
	k := key{h.ID, q.Type, strings.ToLower(name)}
	if err != nil && (!h.Response || !p.findByID(&k)) {
		return protocol.ErrMalformed
	}
	x := p.waiting[k]
	switch {
	case !h.Response:
		if x != nil { // The client has given up on that, and asks again.
			x.Outcome = event.Unanswered
			p.log.Finish(x)
		}
		if len(name) > 1 {
			name = strings.TrimSuffix(name, ".")
		}
		if x = p.log.Begin(); p.waiting == nil {
			p.waiting = map[key]*protocol.Exchange{}
		}
		x.Name(typeName(q.Type), []byte(name), false)
		x.Bytes[from], p.waiting[k] = uint64(len(prefix))+length, x
	case x == nil:
		return protocol.ErrMalformed
	default:
		x.Bytes[from] = uint64(len(prefix)) + length
		if x.Status, x.Error = status(h, binary.BigEndian.Uint16(message[6:])), h.RCode != dnsmessage.RCodeSuccess; x.Detailed {
			addAnswers(x, &m)
		}
		delete(p.waiting, k)
		p.log.Finish(x)
	}
	return nil
}

// findByID completes the key of a response that repeats no question, as some errors do not.
func (p *parser) findByID(k *key) bool {
	const mostSearched = 64
	if len(p.waiting) > mostSearched {
		return false
	}
	found := 0
	for other := range p.waiting {
		if other.id == k.id {
			*k, found = other, found+1
		}
	}
	return found == 1
}

func status(h dnsmessage.Header, answers uint16) string {
	names := [...]string{"", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED"}
	switch {
	case int(h.RCode) >= len(names):
		return "RCODE" + strconv.Itoa(int(h.RCode))
	case h.RCode != dnsmessage.RCodeSuccess:
		return names[h.RCode]
	case h.Truncated:
		return "truncated"
	}
	return protocol.Count(uint64(answers), "record")
}

// typeName spells a type that has no name here as RFC 3597 does.
func typeName(t dnsmessage.Type) string {
	if name, named := strings.CutPrefix(t.String(), "Type"); named {
		return strings.Replace(name, "ALL", "ANY", 1)
	}
	return "TYPE" + strconv.Itoa(int(t))
}

// addAnswers adds a detail for each answer, with the address or the name that it holds.
func addAnswers(x *protocol.Exchange, m *dnsmessage.Parser) {
	if m.SkipAllQuestions() != nil {
		return
	}
	for answer, err := m.Answer(); err == nil && x.Detailed; answer, err = m.Answer() {
		value, shown := "", true
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			value = netip.AddrFrom4(body.A).String()
		case *dnsmessage.AAAAResource:
			value = netip.AddrFrom16(body.AAAA).String()
		case *dnsmessage.CNAMEResource:
			value = body.CNAME.String()
		case *dnsmessage.PTRResource:
			value = body.PTR.String()
		default:
			shown = false
		}
		x.Detail(protocol.Server, typeName(answer.Header.Type), []byte(value), !shown)
	}
}
