package selection

import "sysreel/internal/event"

// Without returns a sink that drops the events of one workload, and passes the others to next.
func Without(next event.Sink, w *event.Workload) event.Sink { return &without{Sink: next, unwanted: w} }

type without struct {
	event.Sink
	unwanted *event.Workload
	dropped  uint64
}

func (s *without) Enter(c *event.Call) {
	if c.Workload != s.unwanted {
		s.Sink.Enter(c)
	}
}

func (s *without) Blocked(c *event.Call) {
	if c.Workload != s.unwanted {
		s.Sink.Blocked(c)
	}
}

func (s *without) Discard(c *event.Call) {
	if c.Workload != s.unwanted {
		s.Sink.Discard(c)
	}
}

func (s *without) Finish(c *event.Call) {
	if c.Workload != s.unwanted {
		s.Sink.Finish(c)
	} else {
		s.dropped++
	}
}

func (s *without) Sample(e *event.Sample) {
	if e.Workload != s.unwanted {
		s.Sink.Sample(e)
	} else {
		s.dropped++
	}
}

func (s *without) Span(e *event.Span) {
	if e.Workload != s.unwanted {
		s.Sink.Span(e)
	}
}

func (s *without) Signal(e *event.Signal) {
	if e.Workload != s.unwanted {
		s.Sink.Signal(e)
	}
}

func (s *without) Exit(e *event.Exit) {
	if e.Workload != s.unwanted {
		s.Sink.Exit(e)
	}
}

func (s *without) End(t *event.Totals) error {
	t.Events -= s.dropped
	return s.Sink.End(t)
}
