package otlp

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	coltrace "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// maxSpanName is the semantic conventions' limit for the summary of a query.
const maxSpanName = 255

func (s *sink) span(sample *event.Sample) {
	r := sample.Request
	pattern := string(protocol.AppendPattern(nil, r))
	span := &trace.Span{
		TraceId: randomID(2), SpanId: randomID(1), Kind: trace.Span_SPAN_KIND_CLIENT,
		Name:              validText(cmp.Or(pattern[:min(len(pattern), maxSpanName)], r.Protocol)),
		StartTimeUnixNano: s.unix(r.Start), EndTimeUnixNano: s.unix(r.End),
	}
	if r.Server {
		span.Kind = trace.Span_SPAN_KIND_SERVER
	}
	a := conventional(r, pattern).ends(r).thread(&sample.Task)
	if s.options.Contents {
		a = a.text("sysreel.request.operation", r.Operation).details(r.Details)
		joinTrace(span, r.Details)
	}
	a = a.text("sysreel.request.protocol", r.Protocol).text("sysreel.request.status", r.Status).text("sysreel.request.outcome", r.Outcome.String()).
		number("sysreel.request.sent_bytes", int64(r.Sent)).number("sysreel.request.received_bytes", int64(r.Received)).
		flag("sysreel.request.tls", r.TLS).flag("sysreel.request.mid_stream", r.MidStream)
	// By the conventions, a status of 4xx is the client's error and not the server's.
	if code := httpStatus(r); r.Failed() && (!r.Server || code/100 != 4) {
		kind := cmp.Or(r.Status, r.Outcome.String())
		if r.Errno != 0 {
			kind = output.ErrnoName(r.Errno)
		}
		a, span.Status = a.text("error.type", kind), &trace.Status{Code: trace.Status_STATUS_CODE_ERROR}
	}
	span.Attributes, s.now = a, max(s.now, sample.Time)
	if s.spans.add(sample.Workload, span, proto.Size(span), load{events: 1}); s.spans.full() {
		s.sendSpans()
	}
}

// randomID returns so many words of eight bytes, none of which is zero.
func randomID(words int) (id []byte) {
	for range words {
		id = binary.BigEndian.AppendUint64(id, max(rand.Uint64(), 1))
	}
	return id
}

// httpStatus returns 0 unless the request has one.
func httpStatus(r *event.Request) int64 {
	if r.Protocol != "http" && r.Protocol != "http2" {
		return 0
	}
	code, _ := strconv.ParseInt(r.Status, 10, 16)
	return code
}

// conventional returns the attributes that the semantic conventions have for a protocol.
func conventional(r *event.Request, pattern string) (a attributes) {
	verb, object, _ := strings.Cut(r.Operation, " ")
	switch r.Protocol {
	case "http", "http2":
		path := protocol.WithoutParameters(object)
		if a = a.text("http.request.method", verb); strings.HasPrefix(path, "/") {
			a = a.text("url.path", path)
		}
		if code := httpStatus(r); code != 0 {
			a = a.number("http.response.status_code", code)
		}
	case "grpc":
		a = a.text("rpc.system.name", "grpc").text("rpc.method", strings.TrimPrefix(r.Operation, "/"))
	case "pg":
		a = a.text("db.system.name", "postgresql").text("db.query.text", pattern)
	case "redis":
		a = a.text("db.system.name", "redis").text("db.operation.name", verb).text("db.query.text", pattern)
	case "dns":
		a = a.text("dns.question.name", object)
	}
	return a
}

// ends adds the two ends of the connection.
func (a attributes) ends(r *event.Request) attributes {
	peerRole := "server"
	if r.Server {
		peerRole, a = "client", a.address("server", r.Local)
	}
	return a.address(peerRole, r.Peer).address("network.peer", r.Peer)
}

func (a attributes) address(prefix, end string) attributes {
	if at, err := netip.ParseAddrPort(end); err == nil {
		return a.text(prefix+".address", at.Addr().String()).number(prefix+".port", int64(at.Port()))
	}
	return a.text(prefix+".address", end)
}

// details joins the values of one name, since the keys of attributes must differ.
func (a attributes) details(details []event.RequestDetail) attributes {
	var keys []string
	values := map[string][]string{}
	for _, d := range details {
		key := "sysreel.request.detail."
		if d.Response {
			key = "sysreel.response.detail."
		}
		if key += strings.ToLower(d.Name); values[key] == nil {
			keys = append(keys, key)
		}
		if d.Cut {
			d.Value += "..."
		}
		values[key] = append(values[key], d.Value)
	}
	for _, key := range keys {
		a = a.text(key, strings.Join(values[key], ", "))
	}
	return a
}

// joinTrace makes the span a child of the one that a W3C traceparent header names.
func joinTrace(span *trace.Span, details []event.RequestDetail) {
	for _, d := range details {
		parts := strings.Split(d.Value, "-")
		if d.Response || !strings.EqualFold(d.Name, "traceparent") || len(parts) < 4 {
			continue
		}
		traceID, parent := parseID(parts[1], 16), parseID(parts[2], 8)
		if traceID != nil && parent != nil {
			span.TraceId, span.ParentSpanId = traceID, parent
		}
	}
}

// parseID returns nil unless the text is a valid id of so many bytes.
func parseID(text string, size int) []byte {
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != size || slices.Max(id) == 0 {
		return nil
	}
	return id
}

func (s *sink) sendSpans() {
	b, request := s.spans.take(), &coltrace.ExportTraceServiceRequest{}
	for _, w := range b.workloads {
		request.ResourceSpans = append(request.ResourceSpans, &trace.ResourceSpans{
			Resource: s.resourceOf(w), ScopeSpans: []*trace.ScopeSpans{{Scope: scope(), Spans: b.items[w]}},
		})
	}
	if len(b.workloads) > 0 {
		s.send(traceSignal, request, b.load)
	}
}
