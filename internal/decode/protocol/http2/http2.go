// Package http2 finds the requests of HTTP/2 (RFC 9113), and the calls of gRPC among them.
//
// Headers are compressed against all that came before, so a connection can be followed only
// from its start.
package http2

import (
	"encoding/binary"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"sysreel/internal/decode/protocol"
)

// Protocol is HTTP/2.
var Protocol = protocol.Protocol{Name: "http2", Detect: detect, New: newParser, ServerFirst: true, Tagged: true}

const preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

func detect(head []byte, _ bool) protocol.Verdict { return protocol.Prefix(head, preface) }

// Joined reports whether bytes from the middle of a connection are whole frames, with headers among them.
func Joined(data []byte) (found bool) {
	for len(data) >= headerSize {
		length, kind, _, stream := readHeader(data)
		if kind > frameContinuation || length > uint64(len(data)-headerSize) {
			return false
		}
		found, data = found || kind == frameHeaders && stream%2 == 1, data[headerSize+length:]
	}
	return found && len(data) == 0
}

// Types of frame.
const (
	frameData         = 0
	frameHeaders      = 1
	frameReset        = 3
	framePushPromise  = 5
	frameContinuation = 9
)

// Flags of a frame.
const (
	endStream  = 0x01
	endHeaders = 0x04
	padded     = 0x08
	priority   = 0x20
)

const (
	headerSize = 9
	// maxBlock bounds a frame of headers, and any one name or value. maxTable bounds the table
	// of each side's compression.
	maxBlock, maxTable = 64 << 10, 64 << 10
	initialTable       = 4096
)

// block is the block of headers that a side is sending.
type block struct {
	// x is nil if no open request is concerned.
	x      *protocol.Exchange
	stream uint32
	open   bool
	// ends says that it is the last of its stream from this side.
	ends bool

	method, path, authority, status, grpcStatus string
	grpc                                        bool
}

type side struct {
	frames  protocol.Frames
	decoder *hpack.Decoder
	block
}

type parser struct {
	log protocol.Log
	// preface counts the bytes of that which have yet to come.
	preface uint64
	sides   [2]side
	streams map[uint32]*protocol.Exchange
	newest  uint32
}

func newParser(log protocol.Log, _ bool) protocol.Parser {
	p := &parser{log: log, preface: uint64(len(preface)), streams: map[uint32]*protocol.Exchange{}}
	for from := range p.sides {
		s := &p.sides[from]
		s.decoder = hpack.NewDecoder(initialTable, func(f hpack.HeaderField) { s.field(protocol.Side(from), f) })
		s.decoder.SetAllowedMaxDynamicTableSize(maxTable)
		s.decoder.SetMaxStringLength(maxBlock)
	}
	return p
}

func (p *parser) Close()                         {}
func (p *parser) Body(from protocol.Side) uint64 { return p.sides[from].frames.Body() }
func (p *parser) HeaderSize(protocol.Side) int   { return headerSize }

func (p *parser) Feed(from protocol.Side, in *protocol.Input) error {
	if from == protocol.Client {
		_, n := in.Skip(p.preface)
		p.preface -= n
	}
	return p.sides[from].frames.Feed(p, from, in)
}

func readHeader(h []byte) (length uint64, kind, flags byte, stream uint32) {
	return uint64(binary.BigEndian.Uint32(h) >> 8), h[3], h[4], binary.BigEndian.Uint32(h[5:]) &^ (1 << 31)
}

func (p *parser) Header(from protocol.Side, header []byte) (length uint64, keep int, err error) {
	length, kind, _, stream := readHeader(header)
	if b := &p.sides[from].block; b.open != (kind == frameContinuation) || b.open && b.stream != stream {
		return 0, 0, protocol.ErrMalformed
	}
	switch kind {
	case frameHeaders, framePushPromise, frameContinuation:
		if keep = maxBlock; kind == frameHeaders && from == protocol.Client && stream > p.newest {
			p.streams[stream], p.newest = p.log.Begin(), stream
		}
	case frameReset:
		keep = 4
	case frameData:
		if x := p.streams[stream]; x != nil && x.Detailed {
			keep = 1 + protocol.BodyShown
		}
	}
	return length, keep, nil
}

func (p *parser) Message(from protocol.Side, header, body []byte, length uint64) error {
	_, kind, flags, stream := readHeader(header)
	x := p.streams[stream]
	if x != nil {
		x.Bytes[from] += headerSize + length
	}
	switch {
	case kind == frameHeaders || kind == framePushPromise || kind == frameContinuation:
		if uint64(len(body)) < length {
			return protocol.ErrGap
		}
		return p.headers(from, kind, flags, stream, body)
	case x == nil:
	case kind == frameData:
		if flags&padded != 0 && len(body) > 0 {
			length -= min(length, 1+uint64(body[0]))
			body = body[1:min(uint64(len(body)), 1+length)]
		}
		if x.Content(from, body, length); from == protocol.Server && flags&endStream != 0 {
			p.finish(stream)
		}
	case kind == frameReset:
		if len(body) < 4 {
			return protocol.ErrGap
		}
		x.Status, x.Error = "reset "+nameOf(resetCodes, uint64(binary.BigEndian.Uint32(body))), true
		p.finish(stream)
	}
	return nil
}

// headers takes a fragment of a block. Every block must be decoded, since it changes the table.
func (p *parser) headers(from protocol.Side, kind, flags byte, stream uint32, fragment []byte) error {
	s := &p.sides[from]
	if kind != frameContinuation {
		start, padding := 0, 0
		if flags&padded != 0 && len(fragment) > 0 {
			start, padding = 1, int(fragment[0])
		}
		if kind == framePushPromise {
			start += 4
		} else if flags&priority != 0 {
			start += 5
		}
		if start+padding > len(fragment) {
			return protocol.ErrMalformed
		}
		fragment, s.block = fragment[start:len(fragment)-padding], block{stream: stream}
		if kind == frameHeaders {
			s.x, s.ends = p.streams[stream], flags&endStream != 0
		}
	}
	if p.streams[stream] == nil {
		s.x = nil // The other side may reset a stream between two fragments.
	}
	if _, err := s.decoder.Write(fragment); err != nil {
		return protocol.ErrMalformed
	}
	if s.open = flags&endHeaders == 0; s.open {
		return nil
	}
	if s.decoder.Close() != nil {
		return protocol.ErrMalformed
	}
	b := s.block
	switch s.block = (block{}); {
	case b.x == nil:
	case from == protocol.Client:
		b.request()
	default:
		if b.response(); b.ends {
			p.finish(stream)
		}
	}
	return nil
}

func (b *block) field(from protocol.Side, f hpack.HeaderField) {
	switch f.Name {
	case ":method":
		b.method = f.Value
	case ":path":
		b.path = f.Value
	case ":authority":
		b.authority = f.Value
	case ":status":
		b.status = f.Value
	case "grpc-status":
		b.grpcStatus = f.Value
	case "content-type":
		// gRPC-Web has its status in the body, and so stays plain HTTP/2.
		rest, found := strings.CutPrefix(f.Value, "application/grpc")
		b.grpc = found && !strings.HasPrefix(rest, "-")
	}
	if b.x != nil && b.x.Detailed {
		b.x.Detail(from, f.Name, []byte(f.Value), false)
	}
}

const grpc = "grpc"

func (b *block) request() {
	switch {
	case b.method == "": // These are trailers.
	case b.grpc:
		b.x.Protocol = grpc
		b.x.Name("", []byte(b.path), false)
	case b.path == "":
		b.x.Name(b.method, []byte(b.authority), false)
	default:
		b.x.Name(b.method, []byte(b.path), false)
	}
}

func (b *block) response() {
	x := b.x
	if code, ok := protocol.Number([]byte(b.grpcStatus), 10); ok && x.Protocol == grpc {
		x.Status, x.Error = nameOf(grpcCodes, code), code != 0
	} else if len(b.status) == 3 && b.status >= "200" && (x.Protocol != grpc || b.status != "200") {
		x.Status, x.Error = b.status, b.status >= "400" || x.Protocol == grpc
	}
}

func (p *parser) finish(stream uint32) {
	x := p.streams[stream]
	if x.Protocol == grpc && x.Status == "" {
		x.Status, x.Error = "no grpc-status", true
	}
	delete(p.streams, stream)
	p.log.Finish(x)
}

var (
	resetCodes = []string{
		"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED", "FRAME_SIZE_ERROR",
		"REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
	}
	grpcCodes = []string{
		"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED",
		"RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
		"UNAUTHENTICATED",
	}
)

func nameOf(names []string, code uint64) string {
	if code < uint64(len(names)) {
		return names[code]
	}
	return strconv.FormatUint(code, 10)
}
