package strace

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (l *layout) Sample(b []byte, at output.Place, s *event.Sample) []byte {
	return append(append(l.appendPrefix(b, at, &s.Task), s.Source.Name...), '\n')
}
