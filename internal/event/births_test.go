package event

import (
	"slices"
	"testing"
)

type taskLog struct {
	Ignore
	births []uint32
}

func (l *taskLog) Enter(c *Call)    { l.births = append(l.births, c.ThreadBirth, c.ProcessBirth) }
func (l *taskLog) Sample(s *Sample) { l.births = append(l.births, s.ThreadBirth, s.ProcessBirth) }

func TestInferBirths(t *testing.T) {
	var log taskLog
	sink, leader, worker := InferBirths(&log), Task{PID: 7, TID: 7}, Task{PID: 7, TID: 8}
	sink.Enter(&Call{Task: worker})
	sink.Exit(&Exit{Task: worker})
	sink.Sample(&Sample{Task: worker})
	sink.Enter(&Call{Task: worker})
	sink.Exit(&Exit{Task: leader, Process: true})
	sink.Enter(&Call{Task: leader})
	sink.Exit(&Exit{Task: Task{PID: 1 << 31, TID: 1 << 31}, Process: true})
	if want := []uint32{0, 0, 0, 0, 1, 0, 1, 1}; !slices.Equal(log.births, want) {
		t.Errorf("births %v, want %v", log.births, want)
	}
}
