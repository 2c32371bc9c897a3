package jsonl

import "sysreel/internal/event"

func (s *sink) Sample(sample *event.Sample) {
	b := s.appendTask(s.begin(`{"type":"event"`, sample.Time), &sample.Task)
	s.end(escaper.Quote(append(b, `,"name":`...), []byte(sample.Source.Name)))
}
