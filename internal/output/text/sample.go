package text

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (l *layout) Sample(b []byte, at output.Place, s *event.Sample) []byte {
	b = l.appendTask(append(l.stamper.Append(b, at, s.Time), noDuration...), &s.Task)
	return append(bare.Append(b, []byte(s.Source.Name)), '\n')
}
