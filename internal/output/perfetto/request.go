package perfetto

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// request writes the slice of a request, on a lane of the thread that began it.
func (s *sink) request(sample *event.Sample) {
	r := sample.Request
	track := s.takeLane(&sample.Task, requestLane, r.Start)
	s.beginUnnamed(sliceBegin, track, r.Start, "request")
	// There is no bound on the number of operations, so they are not interned.
	s.scratch = output.Names.AppendString(s.scratch[:0], output.OneLine(r.Operation))
	s.bytes(eventOwnName, s.scratch)
	s.word("role", r.Role())
	for _, text := range [...]struct{ name, value string }{{"protocol", r.Protocol}, {"peer", r.Peer}, {"local", r.Local}, {"status", r.Status}} {
		if text.value != "" {
			s.scratch = output.Names.AppendString(s.scratch[:0], text.value)
			s.text(text.name, s.scratch)
		}
	}
	if s.word("outcome", r.Outcome.String()); r.Errno != 0 {
		s.word("errno", output.ErrnoName(r.Errno))
	}
	s.flag("failed", r.Failed())
	s.flag("tls", r.TLS)
	s.flag("operation_cut", r.Cut)
	s.flag("mid_stream", r.MidStream)
	s.number("sent_bytes", r.Sent)
	s.number("received_bytes", r.Received)
	if len(r.Details) > 0 {
		s.scratch = output.AppendRequestDetails(s.scratch[:0], r, "")
		s.text("details", s.scratch)
	}
	s.stack(&sample.Stack)
	s.end()

	// No end is written, so Perfetto shows the slice as unfinished.
	if r.Outcome != event.Unfinished {
		s.endSlice(track, s.at(r.End))
		s.freeLane(&sample.Task, requestLane, lane{track, r.End})
	}
}
