package otlp

import (
	"math/bits"
	"slices"
	"time"

	colmetrics "go.opentelemetry.io/proto/slim/otlp/collector/metrics/v1"
	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

const (
	delta      = metrics.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	cumulative = metrics.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE

	// The buckets of a histogram end just below each power of two from 2^firstBound to
	// 2^lastBound nanoseconds. No bin of a summary spans such a bound, so the counts are exact.
	firstBound, lastBound = 8, 36
)

// instrument names a metric.
type instrument struct{ name, unit, description string }

var (
	callCount     = instrument{"sysreel.syscall.calls", "{call}", "Syscalls and io_uring operations that returned."}
	errorCount    = instrument{"sysreel.syscall.errors", "{call}", "Those of the calls that failed."}
	callDuration  = instrument{"sysreel.syscall.duration", "s", "How long the calls took."}
	probeDuration = instrument{"sysreel.function.duration", "s", "How long the functions with return probes ran."}
	eventCount    = instrument{"sysreel.events", "{event}", "Hits of tracepoints, probes and counters, and page faults."}
	cpuTime       = instrument{"sysreel.cpu.time", "s", "How long the threads ran on a CPU."}
	lossCount     = instrument{"sysreel.lost", "{item}", "What was selected and has not been delivered."}
	gapCount      = instrument{"sysreel.gaps", "{gap}", "Places at which events may be missing without a count."}
)

func (i instrument) sum(temporality metrics.AggregationTemporality) *metrics.Metric {
	return &metrics.Metric{Name: i.name, Unit: i.unit, Description: i.description, Data: &metrics.Metric_Sum{
		Sum: &metrics.Sum{AggregationTemporality: temporality, IsMonotonic: true},
	}}
}

func (i instrument) histogram() *metrics.Metric {
	return &metrics.Metric{Name: i.name, Unit: i.unit, Description: i.description, Data: &metrics.Metric_Histogram{
		Histogram: &metrics.Histogram{AggregationTemporality: delta},
	}}
}

func seconds(ns uint64) float64 { return float64(ns) / 1e9 }

func (s *sink) Period(p *event.Period) { s.period = new(*p) }

func (s *sink) Summary(summary *event.Summary) {
	w := groupWriter{sink: s, start: s.unix(s.header.Start), end: s.unix(s.now)}
	if p := s.period; p != nil {
		w.start, w.end = s.unix(p.Start), s.unix(p.End)
	}
	for i := range summary.Groups {
		w.write(summary, &summary.Groups[i])
	}
	s.sendMetrics()
}

// groupWriter turns the groups of one summary into points.
type groupWriter struct {
	*sink
	start, end uint64
	workload   *event.Workload
}

func (w *groupWriter) write(summary *event.Summary, g *event.Group) {
	w.workload = g.Workload
	// It is clipped, so that the lists which are built on it share nothing.
	subject := slices.Clip(subjectOf(summary.Grouping, g))
	for i := range g.Rows {
		r := &g.Rows[i]
		of := slices.Clip(subject.text("sysreel.syscall.name", r.Name).text("sysreel.syscall.abi", r.ABI).flag("sysreel.io_uring", r.Uring))
		w.count(callCount, of, r.Calls)
		if len(r.Errnos) == 0 {
			w.count(errorCount, of, r.Errors)
		}
		for _, e := range r.Errnos {
			w.count(errorCount, of.text("error.type", output.ErrnoName(e.Errno)), e.Count)
		}
		w.durations(callDuration, of, r)
	}
	for _, hits := range slices.Concat(g.Hits, []event.Hits{{Name: "majfault", Count: g.MajorFaults}, {Name: "minfault", Count: g.MinorFaults}}) {
		w.count(eventCount, subject.text("sysreel.event.name", hits.Name), hits.Count)
	}
	for i := range g.Returns {
		w.durations(probeDuration, subject.text("sysreel.event.name", g.Returns[i].Name), &g.Returns[i])
	}
	if summary.Runtimes {
		w.addNumber(cpuTime, &metrics.NumberDataPoint{Attributes: subject, Value: &metrics.NumberDataPoint_AsDouble{AsDouble: seconds(g.Runtime)}})
	}
}

func subjectOf(by event.Grouping, g *event.Group) (a attributes) {
	switch {
	case g.Folded:
		return a.flag("otel.metric.overflow", true)
	case by == event.ByThread:
		return a.thread(&g.Task)
	case by == event.ByProcess:
		return a.number("process.pid", int64(g.PID)).text("sysreel.process.name", string(g.Name()))
	case by == event.ByCgroup && g.CgroupPath == "":
		return a.number("sysreel.cgroup.id", int64(g.Cgroup))
	}
	return a.text("process.linux.cgroup", g.CgroupPath)
}

// count leaves out a change of 0.
func (w *groupWriter) count(i instrument, of attributes, n uint64) {
	if n > 0 {
		w.addNumber(i, &metrics.NumberDataPoint{Attributes: of, Value: &metrics.NumberDataPoint_AsInt{AsInt: int64(n)}})
	}
}

func (w *groupWriter) addNumber(i instrument, p *metrics.NumberDataPoint) {
	p.StartTimeUnixNano, p.TimeUnixNano = w.start, w.end
	sum := w.metricFor(i, p, func() *metrics.Metric { return i.sum(delta) }).GetSum()
	sum.DataPoints = append(sum.DataPoints, p)
}

func (w *groupWriter) durations(i instrument, of attributes, r *event.Row) {
	if r.Timed == 0 {
		return
	}
	p := &metrics.HistogramDataPoint{
		Attributes: of, StartTimeUnixNano: w.start, TimeUnixNano: w.end,
		Count: r.Timed, Sum: new(seconds(r.Total)), Min: new(seconds(r.Min)), Max: new(seconds(r.Max)),
	}
	counts, binned := make([]uint64, lastBound-firstBound+2), uint64(0)
	for _, bin := range r.Bins {
		counts[min(max(bits.Len64(bin.High)-firstBound, 0), len(counts)-1)] += bin.Count
		binned += bin.Count
	}
	// OTLP wants the buckets to add up to the count, or no buckets.
	if binned == r.Timed {
		p.BucketCounts = counts
		for power := firstBound; power <= lastBound; power++ {
			p.ExplicitBounds = append(p.ExplicitBounds, seconds(1<<power-1))
		}
	}
	histogram := w.metricFor(i, p, i.histogram).GetHistogram()
	histogram.DataPoints = append(histogram.DataPoints, p)
}

// metricFor counts a point into the batch, and returns the metric that it belongs to.
func (w *groupWriter) metricFor(i instrument, point proto.Message, create func() *metrics.Metric) *metrics.Metric {
	b := &w.metrics
	if b.full() {
		w.sendMetrics()
	}
	b.bytes += proto.Size(point)
	b.load.points++
	for _, m := range b.items[w.workload] {
		if m.Name == i.name {
			return m
		}
	}
	m := create()
	b.add(w.workload, m, proto.Size(m), load{})
	return m
}

func (s *sink) sendMetrics() {
	if b := s.metrics.take(); len(b.workloads) > 0 {
		s.send(metricSignal, s.metricsRequest(&b), b.load)
	}
}

func (s *sink) metricsRequest(b *batch[*metrics.Metric]) proto.Message {
	request := &colmetrics.ExportMetricsServiceRequest{}
	for _, w := range b.workloads {
		request.ResourceMetrics = append(request.ResourceMetrics, &metrics.ResourceMetrics{
			Resource: s.resourceOf(w), ScopeMetrics: []*metrics.ScopeMetrics{{Scope: scope(), Metrics: b.items[w]}},
		})
	}
	return request
}

// lossReport is cumulative, so that a later report makes up for one that was not delivered.
func (s *sink) lossReport() proto.Message {
	start, now := uint64(s.began.UnixNano()), uint64(time.Now().UnixNano())
	add := func(m *metrics.Metric, of attributes, n uint64) {
		m.GetSum().DataPoints = append(m.GetSum().DataPoints, &metrics.NumberDataPoint{
			Attributes: of, StartTimeUnixNano: start, TimeUnixNano: now, Value: &metrics.NumberDataPoint_AsInt{AsInt: int64(n)},
		})
	}
	of := func(stage, kind string) attributes {
		return attributes{}.text("sysreel.loss.stage", stage).text("sysreel.loss.kind", kind)
	}
	lost, gaps, undelivered := lossCount.sum(cumulative), gapCount.sum(cumulative), s.undelivered()
	add(lost, of("capture", "event"), s.captured.events)
	add(lost, of("capture", "notice"), s.captured.notices)
	add(lost, of("export", "event"), undelivered.events)
	add(lost, of("export", "notice"), undelivered.notices)
	add(lost, of("export", "point"), undelivered.points)
	add(gaps, nil, s.gaps)

	var b batch[*metrics.Metric]
	b.add(nil, lost, 0, load{})
	b.add(nil, gaps, 0, load{})
	return s.metricsRequest(&b)
}
