package output

import "sysreel/internal/event"

// SampleLayout is a Layout that spells samples too.
type SampleLayout interface {
	Sample(b []byte, at Place, s *event.Sample) []byte
}

func (l *Lines) Sample(s *event.Sample) {
	l.add(l.layout.(SampleLayout).Sample(l.next(), l.take(l.placeAt(s.Time)), s))
}
