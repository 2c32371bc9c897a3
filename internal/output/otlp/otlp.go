// Package otlp sends a trace to an OpenTelemetry receiver over OTLP/HTTP: events as logs,
// requests as spans, and summaries and losses as metrics. docs/export.md describes the data.
package otlp

import (
	"context"
	"time"

	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/jsonl"
)

const (
	// A batch is sent when it has about so many bytes, or when its first item is so old.
	batchBytes = 1 << 20
	batchDelay = time.Second
	// reportEvery is the period of the metrics of losses.
	reportEvery = 10 * time.Second
)

// Options say what is sent, and where.
type Options struct {
	*Settings
	// JSON shapes the bodies of log records.
	JSON jsonl.Options
	// Contents allows the literals and details of requests. Buffers and environments are up to the decoder.
	Contents bool
	// Warn is given the trace's notes, and the problems of delivery. Any goroutine may call it.
	Warn func(string)
}

type sink struct {
	options Options
	decoder *decode.Decoder
	header  event.Header
	now     uint64
	period  *event.Period // whose summary comes next, or nil

	// json writes each event's object to line.
	json event.Sink
	line lastWrite

	logs    batch[*logs.LogRecord]
	spans   batch[*trace.Span]
	metrics batch[*metrics.Metric]
	queues  [signalCount]*queue

	// captured sums up the losses of the trace itself, and gaps counts the places of those without a count.
	captured        load
	gaps            uint64
	began, reported time.Time
}

// New returns a sink that is an event.PeriodSink too. Its End waits for what is still to be
// sent, and adds to the totals what could not be delivered.
func New(d *decode.Decoder, o Options) event.Sink {
	s := &sink{options: o, decoder: d}
	s.json = jsonl.New(&s.line, d, o.JSON)
	return s
}

// lastWrite keeps the bytes of the last write.
type lastWrite []byte

func (w *lastWrite) Write(p []byte) (int, error) {
	*w = append((*w)[:0], p...)
	return len(p), nil
}

func (s *sink) warn(text string) { s.options.Warn(output.Names.Escape(text)) }

func (s *sink) Begin(h *event.Header) {
	s.header, s.now, s.began = *h, h.Start, time.Now()
	s.json.Begin(h)
	for kind := range signalCount {
		s.queues[kind] = newQueue(newClient(s.options.endpoints[kind], kind), s.warn)
	}
}

// unix converts a time of the trace.
func (s *sink) unix(t uint64) uint64 { return t + uint64(s.header.UnixZero) }

func (*sink) Enter(*event.Call)    {}
func (*sink) Discard(*event.Call)  {}
func (s *sink) Note(n *event.Note) { s.options.Warn(output.Visible(n.Text)) }

func (s *sink) Loss(l *event.Loss) {
	if s.captured.add(load{events: l.Events, notices: l.Notices}); l.MaybeMissed {
		s.gaps++
	}
}

func (s *sink) Advance(now uint64) error {
	s.now = max(s.now, now)
	wall := time.Now()
	if s.logs.due(wall) {
		s.sendLogs()
	}
	if s.spans.due(wall) {
		s.sendSpans()
	}
	if wall.Sub(s.reported) >= reportEvery {
		s.reported = wall
		s.send(metricSignal, s.lossReport(), load{})
	}
	return nil
}

func (s *sink) send(kind signal, message proto.Message, l load) {
	s.queues[kind].put(encode(message), l)
}

func encode(message proto.Message) []byte {
	// Only a string that is not UTF-8 could fail, and every string has been through validText.
	body, _ := proto.Marshal(message)
	return body
}

func (s *sink) End(t *event.Totals) error {
	s.sendLogs()
	s.sendSpans()
	for _, q := range s.queues {
		q.renewPatience()
	}
	healthy := true
	for _, q := range s.queues {
		healthy = q.drain() && healthy
	}
	s.queues[logSignal].stop()
	s.queues[traceSignal].stop()

	// A file that is cut has a gap that no loss has told of.
	if t.MaybeMissed {
		s.gaps = max(s.gaps, 1)
	}
	last := s.queues[metricSignal]
	if healthy {
		s.send(metricSignal, s.lossReport(), load{})
		last.drain()
	}
	if last.stop(); !healthy {
		// The receiver has had its time, so the last counts get one attempt.
		last.client.post(context.Background(), last.client.compress(encode(s.lossReport())))
		last.client.http.CloseIdleConnections()
	}

	lost := s.undelivered()
	if lost.events+lost.notices > 0 {
		t.Causes |= event.Undelivered
	}
	t.Events -= min(lost.events, t.Events)
	t.Lost += lost.events
	t.LostNotices += lost.notices
	t.LostPoints += lost.points
	return nil
}

func (s *sink) undelivered() (lost load) {
	for _, q := range s.queues {
		lost.add(q.losses())
	}
	return lost
}

// batch collects the items of one request, by their resources.
type batch[T any] struct {
	workloads []*event.Workload // in the order of their first items
	items     map[*event.Workload][]T
	bytes     int
	load      load
	opened    time.Time
}

// add takes an item of about so many bytes.
func (b *batch[T]) add(w *event.Workload, item T, bytes int, l load) {
	if b.items == nil {
		b.items, b.opened = map[*event.Workload][]T{}, time.Now()
	}
	items, known := b.items[w]
	if !known {
		const resourceBytes = 512
		b.workloads, bytes = append(b.workloads, w), bytes+resourceBytes
	}
	b.items[w] = append(items, item)
	b.bytes += bytes
	b.load.add(l)
}

func (b *batch[T]) full() bool { return b.bytes >= batchBytes }

func (b *batch[T]) due(now time.Time) bool { return b.items != nil && now.Sub(b.opened) >= batchDelay }

// take returns the batch and leaves an empty one.
func (b *batch[T]) take() (taken batch[T]) {
	taken, *b = *b, batch[T]{}
	return taken
}
