package otlp

import (
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collogs "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// receiver keeps what it is sent. If answer is set, that is asked first of each request for logs,
// and reports whether it has refused it.
type receiver struct {
	*httptest.Server
	t      *testing.T
	answer func(attempt int, w http.ResponseWriter) (refused bool)

	mu       sync.Mutex
	attempts []time.Time
	header   http.Header
	logs     logs.LogsData
	metrics  metrics.MetricsData
	traces   trace.TracesData
	warnings []string
}

func newReceiver(t *testing.T, start func(*httptest.Server)) *receiver {
	r := &receiver{t: t}
	r.Server = httptest.NewUnstartedServer(r)
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(r.Server)
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var from io.Reader = request.Body
	if request.Header.Get("Content-Encoding") == "gzip" {
		from, _ = gzip.NewReader(from)
	}
	body, _ := io.ReadAll(from)
	r.mu.Lock()
	defer r.mu.Unlock()
	into := map[string]proto.Message{"/v1/logs": &r.logs, "/v1/metrics": &r.metrics, "/v1/traces": &r.traces}[request.URL.Path]
	if w.Header().Set("Content-Type", protobufType); request.URL.Path == "/v1/logs" {
		r.attempts, r.header = append(r.attempts, time.Now()), request.Header
		if r.answer != nil && r.answer(len(r.attempts), w) {
			return
		}
	}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(body, into); err != nil {
		r.t.Error(err)
	}
}

// export plays a trace, and returns its totals. env has pairs of names and values.
func (r *receiver) export(o Options, events uint64, play func(event.Sink), env ...string) event.Totals {
	r.t.Helper()
	var err error
	if o.Settings, err = ParseSettings(r.URL, environment(env...)); err != nil {
		r.t.Fatal(err)
	}
	o.Warn = func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, text)
	}
	s, header, totals := New(decode.New(decode.Options{}), o), outputtest.Header, event.Totals{Events: events}
	header.Host = "node-1"
	s.Begin(&header)
	play(s)
	if err := s.End(&totals); err != nil {
		r.t.Fatal(err)
	}
	r.Close()
	return totals
}

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		if at := slices.Index(pairs, name); at >= 0 {
			return pairs[at+1]
		}
		return ""
	}
}

func (r *receiver) records() (all []*logs.LogRecord) {
	for _, resource := range r.logs.ResourceLogs {
		all = append(all, resource.ScopeLogs[0].LogRecords...)
	}
	return all
}

// sums returns the last value of each series, by its name and attributes.
func (r *receiver) sums() map[string]int64 {
	sums := map[string]int64{}
	for _, resource := range r.metrics.ResourceMetrics {
		for _, m := range resource.ScopeMetrics[0].Metrics {
			for _, p := range m.GetSum().GetDataPoints() {
				sums[m.Name+spell(p.Attributes)] = p.GetAsInt()
			}
		}
	}
	return sums
}

func spell(attributes []*common.KeyValue) (text string) {
	for _, a := range attributes {
		switch v := a.Value.Value.(type) {
		case *common.AnyValue_IntValue:
			text += fmt.Sprintf(" %s=%d", a.Key, v.IntValue)
		case *common.AnyValue_BoolValue:
			text += " " + a.Key
		default:
			text += fmt.Sprintf(" %s=%s", a.Key, a.Value.GetStringValue())
		}
	}
	return text
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %q", part, text)
		}
	}
}

func closes(n int) func(event.Sink) {
	return func(s event.Sink) {
		for i := range uint64(n) {
			c := outputtest.Call(outputtest.Task("app", 7), i, "close", 3)
			s.Enter(c)
			outputtest.Finish(s, c, 1, 0)
		}
	}
}

const exportLosses = "sysreel.lost sysreel.loss.stage=export sysreel.loss.kind=event"

func TestEventsBecomeLogs(t *testing.T) {
	r := newReceiver(t, (*httptest.Server).Start)
	totals := r.export(Options{}, 1, func(s event.Sink) {
		task := outputtest.Task("bad\xff", 7)
		task.Workload = event.NewWorkload(event.Workload{Namespace: "shop", Pod: "web-1", Container: "app", ContainerID: "abc"})
		c := outputtest.Call(task, 5, "close", 3)
		s.Enter(c)
		outputtest.Finish(s, c, 2, -9)
		s.Loss(&event.Loss{Events: 4, MaybeMissed: true})
		s.Exit(&event.Exit{Task: task, Time: outputtest.Start, Status: 3 << 8, Process: true})
	}, "OTEL_EXPORTER_OTLP_HEADERS", "general=1", "OTEL_EXPORTER_OTLP_LOGS_HEADERS", "authorization=Bearer%20x, tenant = a=b",
		"OTEL_EXPORTER_OTLP_COMPRESSION", "gzip", "OTEL_RESOURCE_ATTRIBUTES", "host.name=renamed,k8s.cluster.name=test")
	records := r.records()
	if len(records) != 2 || totals != (event.Totals{Events: 1}) || len(r.warnings) > 0 {
		t.Fatalf("%d records, %+v, %q", len(records), totals, r.warnings)
	}
	if call := records[0]; call.EventName != "sysreel.syscall" || call.TimeUnixNano != 1700000000e9+5e3 || call.SeverityNumber != logs.SeverityNumber_SEVERITY_NUMBER_WARN {
		t.Errorf("got %v", call)
	}
	has(t, records[0].Body.GetStringValue(), `{"type":"syscall"`, `"errno":"EBADF"`)
	has(t, spell(records[0].Attributes), "sysreel.syscall.name=close", "sysreel.duration_ns=2000", "error.type=EBADF", "process.pid=7", "thread.name=bad\ufffd")
	has(t, spell(records[1].Attributes), "process.exit.code=3")
	resource := spell(r.logs.ResourceLogs[0].Resource.Attributes)
	has(t, resource, "service.name=app", "k8s.namespace.name=shop", "k8s.pod.name=web-1", "k8s.container.name=app", "container.id=abc", "host.name=renamed", "k8s.cluster.name=test")
	if h := r.header; h.Get("Authorization") != "Bearer x" || h.Get("Tenant") != "a=b" || h.Get("General") != "" || h.Get("Content-Encoding") != "gzip" || strings.Contains(resource, "node-1") {
		t.Errorf("header %v, resource %s", h, resource)
	}
	if sums := r.sums(); sums["sysreel.lost sysreel.loss.stage=capture sysreel.loss.kind=event"] != 4 || sums["sysreel.gaps"] != 1 {
		t.Errorf("got %v", sums)
	}
}

func TestASummaryBecomesMetrics(t *testing.T) {
	r := newReceiver(t, (*httptest.Server).Start)
	row := event.Row{Name: "read", Calls: 5, Errors: 2, Errnos: []event.ErrnoCount{{Errno: 2, Count: 1}, {Errno: 11, Count: 1}}, Timed: 4, Total: 2e9, Min: 1, Max: 1e9}
	for _, ns := range []uint64{1, 255, 256, 1 << 40} {
		low, high := event.BucketBounds(event.Bucket(ns))
		row.Bins = append(row.Bins, event.Bin{Low: low, High: high, Count: 1})
	}
	r.export(Options{}, 5, func(s event.Sink) {
		s.(event.PeriodSink).Period(&event.Period{Start: outputtest.Start, End: outputtest.Start + 10e9})
		s.Summary(&event.Summary{Grouping: event.ByProcess, Groups: []event.Group{{Task: outputtest.Task("app", 7), Rows: []event.Row{row}, MinorFaults: 6}}})
	})
	const of = " process.pid=7 sysreel.process.name=app sysreel."
	for series, want := range map[string]int64{
		"sysreel.syscall.calls" + of + "syscall.name=read":                    5,
		"sysreel.syscall.errors" + of + "syscall.name=read error.type=ENOENT": 1,
		"sysreel.syscall.errors" + of + "syscall.name=read error.type=EAGAIN": 1,
		"sysreel.events" + of + "event.name=minfault":                         6,
	} {
		if sums := r.sums(); sums[series] != want {
			t.Errorf("want %s = %d in %v", series, want, sums)
		}
	}
	p := r.metrics.ResourceMetrics[0].ScopeMetrics[0].Metrics[2].GetHistogram().GetDataPoints()[0]
	if n := len(p.BucketCounts); p.Count != 4 || p.GetSum() != 2 || p.StartTimeUnixNano != 1700000000e9 || p.TimeUnixNano != 1700000010e9 ||
		n != len(p.ExplicitBounds)+1 || p.ExplicitBounds[0] != 255e-9 || p.BucketCounts[0] != 2 || p.BucketCounts[1] != 1 || p.BucketCounts[n-1] != 1 {
		t.Errorf("got %v", p)
	}
}

func TestRequestsBecomeSpans(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	for _, contents := range []bool{false, true} {
		r, source := newReceiver(t, (*httptest.Server).Start), event.RequestSource(0)
		r.export(Options{Contents: contents}, 2, func(s event.Sink) {
			for _, request := range []event.Request{
				{Protocol: "http", Server: true, Operation: "GET /users/42?token=secret", Status: "404", Error: true, Peer: "10.0.0.2:5000", Local: "10.0.0.1:80",
					Details: []event.RequestDetail{{Name: "Cookie", Value: "secret"}, {Name: "Traceparent", Value: "00-" + traceID + "-00f067aa0ba902b7-01"}}},
				{Protocol: "pg", Operation: "SELECT 1 WHERE a = 'secret'", Outcome: event.Unanswered, Errno: 104, Peer: "[::1]:5432"},
			} {
				request.Start, request.End = outputtest.Start, outputtest.Start+3e6
				s.Sample(&event.Sample{Task: outputtest.Task("app", 7), Time: request.End, Source: &source, Request: &request})
			}
		})
		spans := r.traces.ResourceSpans[0].ScopeSpans[0].Spans
		served, asked := spans[0], spans[1]
		if served.Name != "GET /users/?" || served.Kind != trace.Span_SPAN_KIND_SERVER || served.Status != nil || served.EndTimeUnixNano != 1700000000e9+3e6 ||
			asked.Name != "SELECT ? WHERE a = ?" || asked.Status.GetCode() != trace.Status_STATUS_CODE_ERROR || len(asked.TraceId) != 16 || len(asked.SpanId) != 8 {
			t.Errorf("got %v", spans)
		}
		has(t, spell(served.Attributes), "http.request.method=GET", "url.path=/users/42 ", "http.response.status_code=404", "server.port=80", "client.address=10.0.0.2")
		has(t, spell(asked.Attributes), "db.system.name=postgresql", "server.address=::1", "error.type=ECONNRESET")
		if strings.Contains(r.traces.String(), "secret") != contents || (hex.EncodeToString(served.TraceId) == traceID) != contents {
			t.Errorf("contents %t: %v", contents, spans)
		}
	}
}

func TestAnswers(t *testing.T) {
	status := func(code, times int) func(int, http.ResponseWriter) bool {
		return func(attempt int, w http.ResponseWriter) bool {
			if attempt <= times {
				w.Header().Set("Location", "/v1/logs")
				w.WriteHeader(code)
				_, _ = w.Write(protowire.AppendString(protowire.AppendTag(nil, 2, protowire.BytesType), "why\x1b"))
			}
			return attempt <= times
		}
	}
	for name, test := range map[string]struct {
		answer         func(int, http.ResponseWriter) bool
		attempts, lost int
		warning        string
	}{
		"429": {status(429, 2), 3, 0, "will try again"},
		"502": {status(502, 1), 2, 0, "will try again"},
		"503": {status(503, 1), 2, 0, "sending logs to http://127.0.0.1"},
		"504": {status(504, 1), 2, 0, "will try again"},
		"400": {status(400, 1), 1, 5, `400 Bad Request: why\`},
		"500": {status(500, 1), 1, 5, "500"},
		"307": {status(307, 1), 1, 5, "307"},
		"hung up": {func(attempt int, _ http.ResponseWriter) bool {
			if attempt == 1 {
				panic(http.ErrAbortHandler)
			}
			return false
		}, 2, 0, "will try again"},
		"page": {func(_ int, w http.ResponseWriter) bool { w.Header().Set("Content-Type", "text/html"); return true }, 1, 5, "web page"},
		"partial": {func(_ int, w http.ResponseWriter) bool {
			_, _ = w.Write(encode(&collogs.ExportLogsServiceResponse{PartialSuccess: &collogs.ExportLogsPartialSuccess{RejectedLogRecords: 2, ErrorMessage: "too old"}}))
			return false
		}, 1, 2, "too old"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, (*httptest.Server).Start)
			r.answer = test.answer
			totals := r.export(Options{}, 5, closes(5), "OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
			if lost := uint64(test.lost); len(r.attempts) != test.attempts || totals.Lost != lost || totals.Events != 5-lost || r.sums()[exportLosses] != int64(lost) {
				t.Errorf("%d attempts, %+v, %v", len(r.attempts), totals, r.sums())
			}
			has(t, strings.Join(r.warnings, "\n"), test.warning)
		})
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, (*httptest.Server).Start)
	r.answer = func(attempt int, w http.ResponseWriter) bool {
		if attempt == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return attempt == 1
	}
	if totals := r.export(Options{}, 1, closes(1), "OTEL_EXPORTER_OTLP_TIMEOUT", "60000"); totals.Lost != 0 || r.attempts[1].Sub(r.attempts[0]) < time.Second {
		t.Errorf("%+v, at %v", totals, r.attempts)
	}
}

func TestManyEventsGoInBatches(t *testing.T) {
	const n = 10000
	r := newReceiver(t, (*httptest.Server).Start)
	totals := r.export(Options{}, n, closes(n), "OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
	if len(r.records()) != n || totals.Lost != 0 || len(r.attempts) < 2 || len(r.attempts) > 10 {
		t.Errorf("%d records in %d requests, %+v", len(r.records()), len(r.attempts), totals)
	}
}

func TestAQueueIsBoundedWhileItsReceiverFails(t *testing.T) {
	r := newReceiver(t, (*httptest.Server).Start)
	r.answer = func(_ int, w http.ResponseWriter) bool { w.WriteHeader(http.StatusServiceUnavailable); return true }
	settings, _ := ParseSettings(r.URL, environment("OTEL_EXPORTER_OTLP_TIMEOUT", "100"))
	q, body := newQueue(newClient(settings.endpoints[logSignal], logSignal), func(string) {}), make([]byte, batchBytes)
	const fit = maxQueued / batchBytes
	for range fit + 8 {
		q.put(body, load{events: 1, notices: 2})
	}
	if lost := q.losses(); lost != (load{events: 8, notices: 16}) || q.drain() {
		t.Errorf("lost %+v", lost)
	}
	if q.stop(); q.losses().events != fit+8 {
		t.Errorf("lost %+v at the end", q.losses())
	}
}

func TestTLS(t *testing.T) {
	for _, given := range []int{0, 2, 6} {
		r := newReceiver(t, func(s *httptest.Server) {
			s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
			s.StartTLS()
		})
		key, _ := x509.MarshalPKCS8PrivateKey(r.TLS.Certificates[0].PrivateKey)
		file := filepath.Join(t.TempDir(), "both.pem")
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		if err := os.WriteFile(file, both, 0o600); err != nil {
			t.Fatal(err)
		}
		env := []string{"OTEL_EXPORTER_OTLP_CERTIFICATE", file, "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", file, "OTEL_EXPORTER_OTLP_CLIENT_KEY", file}
		totals := r.export(Options{}, 1, closes(1), env[:given]...)
		if delivered := given == len(env); (totals.Lost == 0) != delivered || (len(r.records()) == 1) != delivered {
			t.Errorf("with %q: %+v, %q", env[:given], totals, r.warnings)
		}
		if given == 0 {
			has(t, strings.Join(r.warnings, "\n"), "OTEL_EXPORTER_OTLP_CERTIFICATE")
		}
	}
}

func TestBadSettings(t *testing.T) {
	const prefix = "OTEL_EXPORTER_OTLP_"
	for want, words := range map[string][]string{
		"such as http://":       {"localhost:4318"},
		"leave out /v1/logs":    {"http://localhost/v1/logs"},
		"item 2 is not":         {"http://localhost", prefix + "HEADERS", "a=1,secret"},
		"has a character":       {"http://localhost", prefix + "HEADERS", "a=secret%0Ab"},
		"TRACES_COMPRESSION=":   {"http://localhost", prefix + "TRACES_COMPRESSION", "zstd"},
		"milliseconds":          {"http://localhost", prefix + "TIMEOUT", "10s"},
		"no certificate in PEM": {"https://localhost", prefix + "CERTIFICATE", os.DevNull},
		"set together":          {"https://localhost", prefix + "CLIENT_KEY", os.DevNull},
	} {
		if _, err := ParseSettings(words[0], environment(words[1:]...)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", words, err, want)
		}
	}
}
