// Package jsonl writes a trace as JSON Lines. docs/json.md describes the schema,
// which is stable: keys may be added, but none may change or go.
package jsonl

import (
	"io"
	"slices"
	"strconv"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// Options add to the objects.
type Options struct {
	// ShowCPU gives calls, signals and exits the "cpu" that samples always have.
	ShowCPU bool
	// Tracepoints decodes the fields of samples. If it is nil, one with default options is
	// used.
	Tracepoints *decode.Tracepoints
}

// New returns a sink that writes to w. If the traced program writes there
// too, wrap w in output.Shared.
func New(w io.Writer, d *decode.Decoder, o Options) event.Sink {
	o.Tracepoints = output.OrDefault(o.Tracepoints, d)
	return &sink{out: output.NewBuffer(w), decoder: d, options: o}
}

type sink struct {
	out     *output.Buffer
	decoder *decode.Decoder
	options Options
	values  writer
	header  event.Header
	// periodKey is added to the objects of the tables, if there are periods.
	periodKey string

	task     event.Task // of the last object
	taskKeys []byte
}

func (s *sink) Begin(h *event.Header) { s.header = *h }
func (s *sink) Enter(*event.Call)     {}
func (s *sink) Discard(*event.Call)   {}
func (s *sink) Advance(uint64) error  { return s.out.Flush() }

func (s *sink) Blocked(c *event.Call) {
	c.Mark = event.ShownUnfinished
	b := s.appendCall(s.begin(`{"type":"unfinished"`, c.Entry), c, decode.Given)
	if c.Uring {
		b = append(b, `,"io_uring":true`...)
	}
	s.end(s.appendContext(b, c))
}

func (s *sink) Finish(c *event.Call) {
	opening := `{"type":"syscall"`
	if c.Uring {
		opening = `{"type":"io_uring"`
	}
	b := append(s.begin(opening, c.Entry), `,"duration_ns":`...)
	if ns, known := c.Duration(); known {
		b = output.AppendUint(b, ns)
	} else {
		b = append(b, "null"...)
	}
	b = s.appendResult(s.appendCall(b, c, decode.All), c)
	if len(c.Why) > 0 {
		b = appendReasons(b, c.Why)
	}
	s.end(s.appendContext(b, c))
}

func (s *sink) Signal(sig *event.Signal) {
	b := s.appendThread(s.begin(`{"type":"signal"`, sig.Time), &sig.Task, sig.CPU)
	b = appendSignal(append(b, `,"signal":`...), sig.Number)
	s.values.fds.reset()
	s.values.start(append(b, `,"info":`...))
	s.decoder.Siginfo(&s.values, s.header.ABI, sig.Info[:])
	s.end(appendSender(s.values.b, &sig.Sender))
}

func (s *sink) Exit(e *event.Exit) {
	b := s.appendThread(s.begin(`{"type":"exit"`, e.Time), &e.Task, e.CPU)
	b = strconv.AppendBool(append(b, `,"process":`...), e.Process)
	if status := output.Status(e.Status); status.Signal() == 0 {
		b = output.AppendUint(append(b, `,"code":`...), status.Code())
	} else {
		b = appendSignal(append(b, `,"signal":`...), status.Signal())
		b = strconv.AppendBool(append(b, `,"core_dumped":`...), status.CoreDumped())
		b = appendSender(b, &e.Sender)
	}
	s.end(b)
}

func (s *sink) Loss(l *event.Loss) {
	b := output.AppendUint(append(s.out.Bytes(), `{"type":"lost","count":`...), l.Events)
	b = appendUnlessZero(b, `,"notices":`, l.Notices)
	if l.MaybeMissed {
		b = append(b, `,"maybe_missed":true`...)
	}
	if l.Mappings {
		b = append(b, `,"mappings":true`...)
	}
	s.end(s.appendTime(appendUnlessEmpty(b, `,"host":`, l.Host), l.Time))
}

func (s *sink) Note(n *event.Note) {
	s.end(escaper.Quote(append(s.begin(`{"type":"note"`, n.Time), `,"text":`...), []byte(n.Text)))
}

func (s *sink) End(t *event.Totals) error {
	b := output.AppendUint(append(s.out.Bytes(), `{"type":"end","events":`...), t.Events)
	b = output.AppendUint(append(b, `,"lost":`...), t.Lost)
	b = strconv.AppendBool(append(b, `,"maybe_missed":`...), t.MaybeMissed)
	if t.LostMappings {
		b = append(b, `,"lost_mappings":true`...)
	}
	s.end(appendUnparsed(appendUnlessZero(b, `,"lost_notices":`, t.LostNotices), &t.Unparsed))
	return s.out.Flush()
}

func (s *sink) begin(opening string, t uint64) []byte {
	return s.appendTime(append(s.out.Bytes(), opening...), t)
}

func (s *sink) end(b []byte) { s.out.Commit(append(b, "}\n"...)) }

func (s *sink) appendTime(b []byte, t uint64) []byte {
	return output.AppendInt(append(b, `,"time_ns":`...), int64(t)+s.header.UnixZero)
}

func (s *sink) appendThread(b []byte, t *event.Task, cpu uint16) []byte {
	if b = s.appendTask(b, t); s.options.ShowCPU {
		b = appendCPU(b, cpu)
	}
	return b
}

func (s *sink) appendTask(b []byte, t *event.Task) []byte {
	if *t != s.task || s.taskKeys == nil {
		keys := output.AppendUint(append(s.taskKeys[:0], `,"pid":`...), uint64(t.PID))
		keys = output.AppendUint(append(keys, `,"tid":`...), uint64(t.TID))
		s.task, s.taskKeys = *t, appendWorkload(appendComm(keys, t.Name()), t.Workload, true)
	}
	return append(b, s.taskKeys...)
}

// appendWorkload leaves out the id unless it is asked for or stands for the name, since a row
// of a table can sum up the restarts of a container.
func appendWorkload(b []byte, w *event.Workload, withID bool) []byte {
	if w == nil {
		return b
	}
	b = appendUnlessEmpty(appendUnlessEmpty(b, `,"host":`, w.Host), `,"namespace":`, w.Namespace)
	b = appendUnlessEmpty(appendUnlessEmpty(b, `,"pod":`, w.Pod), `,"container":`, w.Container)
	if withID || w.Container == "" {
		b = appendUnlessEmpty(b, `,"container_id":`, w.ContainerID)
	}
	return b
}

func (s *sink) appendCall(b []byte, c *event.Call, part decode.Part) []byte {
	b = appendWord(append(s.appendThread(b, &c.Task, c.CPU), `,"name":`...), s.decoder.Name(c))
	s.values.fds.reset()
	s.values.start(append(b, `,"args":{`...))
	s.decoder.Args(&s.values, c, part)
	return append(s.values.b, '}')
}

func (s *sink) appendResult(b []byte, c *event.Call) []byte {
	if c.Outcome != event.Returned {
		return strconv.AppendBool(append(b, `,"ret":null,"detached":`...), c.Outcome == event.Detached)
	}
	if errno := c.Errno(); errno != 0 {
		name, _ := abi.Errno(errno)
		return appendNameOr(append(b, `,"ret":-1,"errno":`...), name, int64(errno))
	}
	b = append(b, `,"ret":`...)
	s.values.start(b)
	s.values.inResult = true
	s.decoder.Result(&s.values, c)
	if first := s.values.b[len(b)]; first != '[' && first != '"' {
		return s.values.b
	}
	// The result has names, which go beside the number.
	var room [40]byte
	return slices.Insert(s.values.b, len(b), append(strconv.AppendInt(room[:0], c.Ret, 10), `,"ret_decoded":`...)...)
}

// appendContext appends the keys that only some calls have.
func (s *sink) appendContext(b []byte, c *event.Call) []byte {
	b = s.values.fds.appendTo(b)
	if c.Uring {
		b = output.AppendUint(append(b, `,"user_data":`...), c.UserData)
	}
	if c.ABI != s.header.ABI {
		b = appendWord(append(b, `,"abi":`...), c.ABI.String())
	}
	switch c.Origin {
	case event.Before:
		b = append(b, `,"origin":"before"`...)
	case event.Unseen:
		b = append(b, `,"origin":"unseen"`...)
	}
	if resumed := s.decoder.Resumes(c); resumed != "" {
		b = appendWord(append(b, `,"resumes":`...), resumed)
	}
	return appendStack(b, &c.Stack)
}
