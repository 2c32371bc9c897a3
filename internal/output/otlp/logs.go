package otlp

import (
	"bytes"
	"time"

	collogs "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	logs "go.opentelemetry.io/proto/slim/otlp/logs/v1"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// recordBytes is about what a log record takes beside its body.
const recordBytes = 200

// entry is what a log record says of an event beside its body.
type entry struct {
	name       string
	task       *event.Task
	time       uint64
	failed     bool
	attributes attributes
	load       load
}

// room returns a list that takes the attributes of a record without growing.
func room() attributes { return make(attributes, 0, 6) }

func (s *sink) Blocked(c *event.Call) {
	s.json.Blocked(c)
	s.log(entry{name: "sysreel.unfinished", task: &c.Task, time: c.Entry, attributes: room().text("sysreel.syscall.name", s.decoder.Name(c))})
}

func (s *sink) Finish(c *event.Call) {
	s.json.Finish(c)
	e := entry{name: "sysreel.syscall", task: &c.Task, time: c.Entry, load: load{events: 1}}
	if c.Uring {
		e.name = "sysreel.io_uring"
	}
	e.attributes = room().text("sysreel.syscall.name", s.decoder.Name(c))
	if ns, known := c.Duration(); known {
		e.attributes = e.attributes.number("sysreel.duration_ns", int64(ns))
	}
	if errno := c.Errno(); errno != 0 {
		e.failed, e.attributes = true, e.attributes.text("error.type", output.ErrnoName(errno))
	}
	s.now = max(s.now, c.Exit)
	s.log(e)
}

func (s *sink) Sample(sample *event.Sample) {
	if sample.Request != nil {
		s.span(sample)
		return
	}
	s.json.Sample(sample)
	e := entry{name: "sysreel.event", task: &sample.Task, time: sample.Time, load: load{events: 1}}
	if output.IsFault(sample) {
		e.name = "sysreel.fault"
	}
	e.attributes = room().text("sysreel.event.name", sample.Source.Name)
	if ns, known := sample.Duration(); known {
		e.attributes = e.attributes.number("sysreel.duration_ns", int64(ns))
	}
	s.log(e)
}

func (s *sink) Signal(sig *event.Signal) {
	s.json.Signal(sig)
	name := string(output.AppendSignal(nil, sig.Number))
	s.log(entry{name: "sysreel.signal", task: &sig.Task, time: sig.Time, load: load{notices: 1}, attributes: room().text("sysreel.signal.name", name)})
}

func (s *sink) Exit(exit *event.Exit) {
	s.json.Exit(exit)
	e := entry{name: "sysreel.exit", task: &exit.Task, time: exit.Time, failed: exit.Status != 0, load: load{notices: 1}}
	if status := output.Status(exit.Status); status.Signal() != 0 {
		e.attributes = room().text("sysreel.signal.name", string(output.AppendSignal(nil, status.Signal())))
	} else if exit.Process {
		e.attributes = room().number("process.exit.code", int64(status.Code()))
	}
	s.log(e)
}

// log adds a record whose body is the object that s.json has just been given.
func (s *sink) log(e entry) {
	_ = s.json.Advance(0) // Its writer cannot fail.
	r := &logs.LogRecord{
		EventName: e.name, TimeUnixNano: s.unix(e.time), ObservedTimeUnixNano: uint64(time.Now().UnixNano()),
		SeverityNumber: logs.SeverityNumber_SEVERITY_NUMBER_INFO,
		Body:           textValue(string(bytes.TrimSuffix(s.line, []byte("\n")))), Attributes: e.attributes.thread(e.task),
	}
	if e.failed {
		r.SeverityNumber = logs.SeverityNumber_SEVERITY_NUMBER_WARN
	}
	if s.logs.add(e.task.Workload, r, len(s.line)+recordBytes, e.load); s.logs.full() {
		s.sendLogs()
	}
	s.line = s.line[:0]
}

func (s *sink) sendLogs() {
	b, request := s.logs.take(), &collogs.ExportLogsServiceRequest{}
	for _, w := range b.workloads {
		request.ResourceLogs = append(request.ResourceLogs, &logs.ResourceLogs{
			Resource: s.resourceOf(w), ScopeLogs: []*logs.ScopeLogs{{Scope: scope(), LogRecords: b.items[w]}},
		})
	}
	if len(b.workloads) > 0 {
		s.send(logSignal, request, b.load)
	}
}

// Span has nothing to export: a thread's wall time is not one of OpenTelemetry's spans.
func (*sink) Span(*event.Span) {}
