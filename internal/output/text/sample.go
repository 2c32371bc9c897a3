package text

import (
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (l *layout) Sample(b []byte, at output.Place, s *event.Sample) []byte {
	if s.Request != nil {
		return l.request(b, at, s)
	}
	fault := output.IsFault(s)
	// As in perf, no setting takes the time from a tracepoint.
	if !l.options.HideTime || !fault {
		b = append(l.stamper.Append(b, at, s.Time), ' ')
	}
	b = l.appendCPU(b, s.CPU)
	switch {
	case l.options.HideDuration:
	case fault:
		b = append(b, "( 0.000 ms): "...)
	case !l.options.NoSyscalls:
		ns, known := s.Duration()
		b = l.appendDuration(b, ns, known)
	}
	l.values.start(l.appendTask(b, &s.Task))
	w := l.writer
	if s.Source.Kind.IsProbe() {
		w = &l.values // A probe shows every value that was asked for, even a 0.
	}
	l.options.Samples.Format(&l.values.Values, w, s)
	if b = l.values.B; l.options.HideZeros && s.Source.Kind == event.Tracepoint {
		b = append(l.styled.trim(b[:len(b)-1]), ')')
	}
	return appendStack(append(b, '\n'), &s.Stack)
}

func (l *layout) request(b []byte, at output.Place, s *event.Sample) []byte {
	r := s.Request
	if !l.options.HideTime {
		b = append(l.stamper.Append(b, at, r.Start), ' ')
	}
	if b = l.appendCPU(b, s.CPU); !l.options.HideDuration {
		ns, known := r.Duration()
		b = l.appendDuration(b, ns, known)
	}
	b = append(output.AppendRequest(l.appendTask(b, &s.Task), r, l.colors.alarm, l.colors.reset), '\n')
	return appendStack(output.AppendRequestDetails(b, r, frameIndent), &s.Stack)
}

var frameIndent = strings.Repeat(" ", 39)

func appendStack(b []byte, s *event.Stack) []byte {
	return output.AppendStack(b, s, frameIndent, " ", output.AppendFrame)
}
