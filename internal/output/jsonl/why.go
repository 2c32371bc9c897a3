package jsonl

import (
	"strconv"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func appendReasons(b []byte, why []event.Reason) []byte {
	b = append(b, `,"why":[`...)
	for i, r := range why {
		if i > 0 {
			b = append(b, ',')
		}
		b = escaper.Quote(append(b, `{"kind":`...), output.Bytes(r.Kind))
		b = escaper.Quote(append(b, `,"text":`...), output.Bytes(r.Text))
		b = append(strconv.AppendBool(append(b, `,"afterwards":`...), r.Afterwards), '}')
	}
	return append(b, ']')
}

func appendSender(b []byte, s *event.Sender) []byte {
	switch s.Kind {
	case event.KernelSender:
		return append(b, `,"sender":{"kind":"kernel"}`...)
	case event.OOMKiller:
		return append(b, `,"sender":{"kind":"oom_killer"}`...)
	case event.ProcessSender:
		b = appendUnlessZero(append(b, `,"sender":{"kind":"process"`...), `,"pid":`, uint64(s.Process.PID))
		if b = appendComm(b, s.Process.Name()); s.Parent.PID != 0 {
			b = output.AppendUint(append(b, `,"parent":{"pid":`...), uint64(s.Parent.PID))
			b = append(appendComm(b, s.Parent.Name()), '}')
		}
		return append(b, '}')
	case event.UnknownSender:
	}
	return b
}
