package strace

import (
	"strconv"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// labeled prints a tracepoint's fields with their names, since their order is not
// documented anywhere.
type labeled struct{ *writer }

func (w labeled) Field(name string) {
	if w.depth == 0 {
		w.Label(name)
	} else {
		w.writer.Field(name)
	}
}

func (l *layout) Sample(b []byte, at output.Place, s *event.Sample) []byte {
	l.values.start(l.appendPrefix(b, at, &s.Task, s.CPU))
	if s.Request != nil {
		l.values.B = output.AppendRequest(l.values.B, s.Request, "", "")
	} else {
		l.options.Samples.Format(&l.values.Values, labeled{&l.values}, s)
	}
	if ns, known := s.Duration(); known {
		l.values.B = append(strconv.AppendFloat(append(l.values.B, " <"...), float64(ns)/1e9, 'f', 6, 64), '>')
	}
	if b = append(l.values.B, '\n'); s.Request != nil {
		b = output.AppendRequestDetails(b, s.Request, " | ")
	}
	return appendStack(b, &s.Stack)
}

func appendStack(b []byte, s *event.Stack) []byte {
	return output.AppendStack(b, s, " > ", " at ", appendFrame)
}

func appendFrame(b []byte, f *event.Frame) []byte {
	if f.Language != 0 {
		return append(output.Names.AppendString(append(append(b, f.Language.String()...), '('), f.Symbol), ')')
	}
	if b = append(output.AppendObject(b, f), '('); f.Symbol != "" {
		b = output.AppendSymbol(b, f)
	}
	return append(output.AppendOffset(append(b, ") ["...), f), ']')
}
