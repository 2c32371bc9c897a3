package perfetto

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (s *sink) Sample(sample *event.Sample) {
	if sample.Request != nil {
		s.request(sample)
		return
	}
	if ns, known := sample.Duration(); known {
		s.function(sample, sample.Time-min(ns, sample.Time))
		return
	}
	category := "event"
	switch {
	case output.IsFault(sample):
		category = "fault"
	case sample.Source.Kind == event.Probe, sample.Source.Kind == event.ProbeReturn:
		category = "probe"
	}
	s.beginInstant(&sample.Task, sample.Time, sample.CPU, category, sample.Source.Name)
	s.describe(sample)
	s.end()
}

// function writes the slice for a function call, from the sample of its return probe.
func (s *sink) function(sample *event.Sample, start uint64) {
	track := s.takeLane(&sample.Task, functionLane, start)
	s.beginEvent(sliceBegin, track, start, "probe", sample.Source.Name)
	s.number("cpu", uint64(sample.CPU))
	s.describe(sample)
	s.end()
	s.endSlice(track, s.at(sample.Time))
	s.freeLane(&sample.Task, functionLane, lane{track, sample.Time})
}

func (s *sink) describe(sample *event.Sample) {
	if sample.Source.Kind.HasFields() {
		s.fields.Reset()
		s.tracepoints.Fields(&s.fields, sample)
		s.arguments()
	} else {
		s.place("code", &sample.Code)
	}
	if output.IsFault(sample) {
		s.place("data", &sample.Data)
	}
	s.stack(&sample.Stack)
}

func (s *sink) place(name string, f *event.Frame) { s.text(name, s.formatFrame(f)) }

func (s *sink) stack(stack *event.Stack) {
	if len(stack.Frames) > 0 {
		frames := s.openAnnotation(eventAnnotation, "stack")
		for i := range stack.Frames {
			frame := s.open(annotationElement)
			s.bytes(annotationString, s.formatFrame(&stack.Frames[i]))
			s.close(frame)
		}
		s.close(frames)
	}
	s.flag("stack_cut", stack.Cut)
}

// formatFrame returns a text such as "main+0x1f (/bin/cat) cat.c:7". The text is valid
// until the next call.
func (s *sink) formatFrame(f *event.Frame) []byte {
	s.scratch = output.AppendFrame(s.scratch[:0], f)
	if f.File != "" {
		s.scratch = output.AppendSource(append(s.scratch, ' '), f.File, f.Line)
	}
	return s.scratch
}
