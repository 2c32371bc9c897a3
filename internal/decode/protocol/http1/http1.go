// Package http1 finds the requests of HTTP/1.0 and HTTP/1.1, framed as RFC 9112 says.
package http1

import (
	"bytes"
	"math"

	"sysreel/internal/decode/protocol"
)

// Protocol is HTTP/1.
var Protocol = protocol.Protocol{Name: "http", Detect: detect, New: newParser}

const (
	maxMethod = 20
	// maxLine is how much of a line is kept.
	maxLine = 2 << 10
)

func detect(head []byte, _ bool) protocol.Verdict {
	method, target, spaced := bytes.Cut(head[:min(len(head), 2*maxMethod)], []byte{' '})
	switch {
	case !isMethod(method) || spaced && len(method) < 3:
		return protocol.No
	case len(target) == 0:
		return protocol.Maybe
	case target[0] == '/' || target[0] == '*' && string(method) == "OPTIONS" || string(method) == "CONNECT":
		return protocol.Yes
	}
	return max(protocol.Prefix(target, "http://"), protocol.Prefix(target, "https://"))
}

func isMethod(text []byte) bool {
	for _, c := range text {
		if (c < 'A' || c > 'Z') && c != '-' && c != '_' {
			return false
		}
	}
	return len(text) > 0 && len(text) <= maxMethod
}

// stage is what a side sends next.
type stage uint8

const (
	startLine stage = iota
	headers
	body
	chunkSize
	chunkData
	chunkEnd
	trailers
	untilClose
)

// message is the one that a side is sending.
type message struct {
	stage stage
	lines protocol.Lines
	// x is nil between messages, and for the rest of a request that has been answered already.
	x      *protocol.Exchange
	status uint64
	// left counts the bytes of a body or a chunk.
	left                  uint64
	sized, coded, chunked bool
}

type request struct {
	x             *protocol.Exchange
	head, connect bool
}

type parser struct {
	log     protocol.Log
	sides   [2]message
	waiting protocol.Queue[request]
}

func newParser(log protocol.Log, _ bool) protocol.Parser { return &parser{log: log} }

func (p *parser) Body(from protocol.Side) uint64 {
	switch m := &p.sides[from]; m.stage {
	case body, chunkData:
		return m.left
	case untilClose:
		return math.MaxUint64
	}
	return 0
}

func (p *parser) Close() {
	if p.sides[protocol.Server].stage == untilClose {
		p.answer()
	}
}

func (p *parser) Feed(from protocol.Side, in *protocol.Input) (err error) {
	for m := &p.sides[from]; in.Len() > 0 && err == nil; {
		if m.stage == body || m.stage == chunkData || m.stage == untilClose {
			p.skip(from, in)
			continue
		}
		if from == protocol.Client && m.stage == startLine && m.x == nil && len(in.Data) > 0 && in.Data[0] > ' ' {
			m.x = p.log.Begin()
		}
		if m.stage == headers && m.x != nil && !m.x.Detailed && !m.lines.Begun() {
			_, n := in.Skip(idleHeaders(in.Data))
			m.x.Bytes[from] += n
		}
		var line protocol.Line
		if line, err = m.lines.Next(in, maxLine); line.Size > 0 {
			err = p.line(from, line)
		}
	}
	return err
}

// idleHeaders returns the size of the whole header lines at the start of data that cannot
// affect the framing, as the length of their names shows.
func idleHeaders(data []byte) (size uint64) {
	for {
		end := bytes.IndexByte(data, '\n')
		if end < 0 || end > maxLine {
			return size
		}
		if name := bytes.IndexByte(data[:end], ':'); name < 0 || name == len("content-length") || name == len("transfer-encoding") {
			return size
		}
		data, size = data[end+1:], size+uint64(end)+1
	}
}

func (p *parser) skip(from protocol.Side, in *protocol.Input) {
	m := &p.sides[from]
	data, n := in.Skip(p.Body(from))
	if m.x != nil {
		m.x.Bytes[from] += n
		m.x.Content(from, data, n)
	}
	if m.stage == untilClose {
		return
	}
	if m.left -= n; m.left == 0 && m.stage == body {
		p.end(from)
	} else if m.left == 0 {
		m.stage = chunkEnd
	}
}

func (p *parser) line(from protocol.Side, line protocol.Line) (err error) {
	m, empty := &p.sides[from], len(line.Text) == 0
	if m.stage == startLine {
		switch {
		case empty:
			return nil // Some clients send a line's end after a body.
		case from == protocol.Client:
			err = p.requestLine(line)
		default:
			err = p.statusLine(line.Text)
		}
	}
	if m.x != nil {
		m.x.Bytes[from] += line.Size
	}
	switch {
	case m.stage == startLine:
		m.stage = headers
	case m.stage == headers && empty:
		return p.endHeaders(from)
	case m.stage == trailers && empty:
		p.end(from)
	case m.stage == headers || m.stage == trailers:
		return m.field(from, line)
	case m.stage == chunkEnd && empty:
		m.stage = chunkSize
	case m.stage == chunkSize:
		return m.chunk(line.Text)
	default:
		return protocol.ErrMalformed
	}
	return err
}

func (p *parser) requestLine(line protocol.Line) error {
	x, operation := p.sides[protocol.Client].x, line.Text
	if !line.Cut {
		end := bytes.LastIndexByte(operation, ' ')
		if !isVersion(operation[end+1:]) {
			return protocol.ErrMalformed
		}
		operation = operation[:max(end, 0)]
	}
	method, _, spaced := bytes.Cut(operation, []byte{' '})
	if x == nil || !spaced || !isMethod(method) {
		return protocol.ErrMalformed
	}
	x.Name("", operation, line.Cut)
	p.waiting.Push(request{x, string(method) == "HEAD", string(method) == "CONNECT"})
	return nil
}

func isVersion(text []byte) bool { return string(text) == "HTTP/1.1" || string(text) == "HTTP/1.0" }

func (p *parser) statusLine(text []byte) error {
	m := &p.sides[protocol.Server]
	version, rest, _ := bytes.Cut(text, []byte{' '})
	code, _, _ := bytes.Cut(rest, []byte{' '})
	status, ok := protocol.Number(code, 10)
	if !ok || len(code) != 3 || !isVersion(version) || p.waiting.Len() == 0 {
		return protocol.ErrMalformed
	}
	if m.x, m.status = p.waiting.At(0).x, status; !m.interim() {
		m.x.Status, m.x.Error = string(code), status >= 400
	}
	return nil
}

const switchingProtocols = 101

func (m *message) interim() bool { return m.status < 200 && m.status != switchingProtocols }

func (m *message) field(from protocol.Side, line protocol.Line) error {
	if line.Text[0] == ' ' || line.Text[0] == '\t' {
		return nil // It continues the line before.
	}
	name, value, found := bytes.Cut(line.Text, []byte{':'})
	if !found {
		return protocol.ErrMalformed
	}
	if m.x != nil && m.x.Detailed {
		m.x.Detail(from, string(name), bytes.TrimSpace(value), line.Cut)
	}
	switch {
	case m.stage == trailers:
	case is(name, "content-length"):
		length, ok := protocol.Number(bytes.TrimSpace(value), 10)
		if !ok || m.sized && length != m.left {
			return protocol.ErrMalformed
		}
		m.left, m.sized = length, true
	case is(name, "transfer-encoding"):
		m.coded, m.chunked = true, is(bytes.TrimSpace(value[bytes.LastIndexByte(value, ',')+1:]), "chunked")
	}
	return nil
}

func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

// endHeaders decides how the body is framed.
func (p *parser) endHeaders(from protocol.Side) error {
	m := &p.sides[from]
	if from == protocol.Server {
		switch r := p.waiting.At(0); {
		case m.interim():
			*m = message{}
			return nil
		case m.status == switchingProtocols:
			p.answer()
			return protocol.ErrOpaque
		case r.connect && m.status < 300:
			p.answer()
			return protocol.ErrTunnel
		case r.head || m.status == 204 || m.status == 304:
			p.answer()
			return nil
		}
	}
	switch {
	case m.chunked:
		m.stage = chunkSize
	case from == protocol.Server && (m.coded || !m.sized):
		m.stage = untilClose
	case m.coded:
		return protocol.ErrMalformed
	case m.left > 0:
		m.stage = body
	default:
		p.end(from)
	}
	return nil
}

func (m *message) chunk(text []byte) error {
	digits, _, _ := bytes.Cut(text, []byte{';'})
	// Some servers pad the size with zeros, to 16 digits.
	for digits = bytes.TrimSpace(digits); len(digits) > 1 && digits[0] == '0'; {
		digits = digits[1:]
	}
	size, ok := protocol.Number(digits, 16)
	if !ok {
		return protocol.ErrMalformed
	}
	if m.left, m.stage = size, chunkData; size == 0 {
		m.stage = trailers
	}
	return nil
}

func (p *parser) end(from protocol.Side) {
	if from == protocol.Server {
		p.answer()
	} else {
		p.sides[from] = message{}
	}
}

// answer ends the oldest request. A server may answer before the request is whole.
func (p *parser) answer() {
	x := p.waiting.Pop().x
	if client := &p.sides[protocol.Client]; client.x == x {
		client.x = nil
	}
	p.sides[protocol.Server] = message{}
	p.log.Finish(x)
}
