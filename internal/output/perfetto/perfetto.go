// Package perfetto writes a trace as Perfetto's track events, in protocol
// buffers. docs/perfetto.md describes them; the names of categories and
// annotations are stable.
package perfetto

import (
	"io"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/text"
)

// New returns a sink that writes to w, which nothing else may write to. If tracepoints is
// nil, one with default options is used.
func New(w io.Writer, d *decode.Decoder, tracepoints *decode.Tracepoints) event.Sink {
	return &sink{tracks: newTracks(newPackets(output.NewBuffer(w))), decoder: d, tracepoints: output.OrDefault(tracepoints, d)}
}

// sink writes both ends of a slice when the call finishes; Perfetto sorts them
// into place. Until then the call's Mark is its track.
type sink struct {
	*tracks
	decoder     *decode.Decoder
	tracepoints *decode.Tracepoints
	native      abi.ID
	latest      uint64
	states      states

	fields  text.Fields
	scratch []byte
}

func (s *sink) Begin(h *event.Header) {
	s.native, s.latest = h.ABI, h.Start
	s.start(h)
}

func (s *sink) Blocked(*event.Call)    {}
func (s *sink) Summary(*event.Summary) {}
func (s *sink) Advance(uint64) error   { return s.out.Flush() }

// at records that the trace has reached that time.
func (s *sink) at(time uint64) uint64 {
	s.latest = max(s.latest, time)
	return time
}

func (s *sink) Enter(c *event.Call) {
	if c.Uring {
		c.Mark = s.takeLane(&c.Task, uringLane, s.at(c.Entry))
	} else {
		c.Mark = s.of(&c.Task, s.at(c.Entry))
	}
}

func (s *sink) Discard(c *event.Call) {
	if c.Uring {
		s.freeLane(&c.Task, uringLane, lane{c.Mark, c.Entry})
	}
}

func (s *sink) Finish(c *event.Call) {
	category := "syscall"
	if c.Uring {
		category = "io_uring"
	}
	s.beginEvent(sliceBegin, c.Mark, c.Entry, category, s.decoder.Name(c))
	s.fields.Reset()
	s.decoder.Args(&s.fields, c, decode.All)
	s.arguments()
	s.result(c)
	s.context(c)
	s.end()

	// No end is written, so Perfetto shows the slice as unfinished.
	if c.Outcome == event.Detached {
		return
	}
	exit := s.at(max(c.Entry, c.Exit))
	s.endSlice(c.Mark, exit)
	if c.Uring {
		s.freeLane(&c.Task, uringLane, lane{c.Mark, exit})
	}
}

// arguments annotates with the fields, if there are any.
func (s *sink) arguments() {
	if s.fields.Len() == 0 {
		return
	}
	args := s.openAnnotation(eventAnnotation, "args")
	for i := range s.fields.Len() {
		name, value := s.fields.At(i)
		s.formatted(annotationEntry, name, value)
	}
	s.close(args)
}

// decoded annotates with the one value that describe emits to s.fields.
func (s *sink) decoded(name string, describe func()) {
	s.fields.Reset()
	s.fields.Field(name)
	describe()
	_, value := s.fields.At(0)
	s.formatted(eventAnnotation, name, value)
}

func (s *sink) result(c *event.Call) {
	switch errno := c.Errno(); {
	case c.Outcome != event.Returned:
		s.flag("detached", c.Outcome == event.Detached)
		s.flag("no_return", c.Outcome == event.NoReturn)
	case errno != 0:
		s.formatted(eventAnnotation, "ret", output.Bytes("-1"))
		if name, _ := abi.Errno(errno); name != "" {
			s.word("errno", name)
		} else {
			s.number("errno", uint64(errno))
		}
	default:
		s.decoded("ret", func() { s.decoder.Result(&s.fields, c) })
	}
	if len(c.Why) > 0 {
		s.scratch = output.Names.AppendString(s.scratch[:0], event.JoinReasons(c.Why))
		s.text("why", s.scratch)
	}
}

var origins = [...]string{event.Before: "before", event.Unseen: "unseen"}

func (s *sink) context(c *event.Call) {
	s.number("cpu", uint64(c.CPU))
	if c.Uring {
		s.number("user_data", c.UserData)
	}
	if c.ABI != s.native {
		s.word("abi", c.ABI.String())
	}
	s.word("origin", origins[c.Origin])
	s.word("resumes", s.decoder.Resumes(c))
	s.stack(&c.Stack)
}

// beginInstant opens an event on the track of a thread.
func (s *sink) beginInstant(task *event.Task, time uint64, cpu uint16, category, name string) {
	s.beginEvent(instant, s.of(task, s.at(time)), time, category, name)
	s.number("cpu", uint64(cpu))
}

func (s *sink) Signal(sig *event.Signal) {
	name := abi.SignalName(sig.Number)
	if name == "" {
		name = string(output.AppendSignal([]byte("signal "), sig.Number))
	}
	s.beginInstant(&sig.Task, sig.Time, sig.CPU, "signal", name)
	s.decoded("info", func() { s.decoder.Siginfo(&s.fields, s.native, sig.Info[:]) })
	s.end()
}

func (s *sink) Exit(e *event.Exit) {
	if status := output.Status(e.Status); status.Signal() == 0 {
		s.beginInstant(&e.Task, e.Time, e.CPU, "exit", "exited")
		s.number("code", status.Code())
	} else {
		s.beginInstant(&e.Task, e.Time, e.CPU, "exit", "killed")
		s.scratch = output.AppendSignal(s.scratch[:0], status.Signal())
		s.formatted(eventAnnotation, "signal", s.scratch)
		s.flag("core_dumped", status.CoreDumped())
	}
	s.flag("process", e.Process)
	s.end()

	if s.forgetThread(e.Thread().Key()); e.Process {
		s.forgetProcess(e.Task.Process().Key(), e.Time)
	}
}

// beginRemark opens an event about the trace itself.
func (s *sink) beginRemark(time uint64, name string) {
	s.beginEvent(instant, s.named("sysreel", s.at(time)), time, "sysreel", name)
}

func (s *sink) Loss(l *event.Loss) {
	s.beginRemark(l.Time, "lost")
	s.number("count", l.Events)
	s.number("notices", l.Notices)
	s.flag("maybe_missed", l.MaybeMissed)
	if l.Mappings {
		s.flag("mappings", true)
	}
	s.end()
}

func (s *sink) Note(n *event.Note) {
	s.beginRemark(n.Time, "note")
	s.text("text", output.Names.AppendString(nil, n.Text))
	s.end()
}

func (s *sink) End(t *event.Totals) error {
	if text := output.UnparsedSummary(&t.Unparsed); text != "" {
		s.Note(&event.Note{Time: s.latest, Text: text})
	}
	s.forgetAll(s.latest)
	s.beginRemark(s.latest, "end")
	s.number("events", t.Events)
	s.number("lost", t.Lost)
	s.number("lost_notices", t.LostNotices)
	s.flag("maybe_missed", t.MaybeMissed)
	if t.LostMappings {
		s.flag("lost_mappings", true)
	}
	s.end()
	return s.out.Flush()
}
