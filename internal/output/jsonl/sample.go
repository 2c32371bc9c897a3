package jsonl

import (
	"strconv"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func (s *sink) Sample(sample *event.Sample) {
	if sample.Request != nil {
		s.request(sample)
		return
	}
	fault := output.IsFault(sample)
	opening := `{"type":"event"`
	if fault {
		opening = `{"type":"fault"`
	}
	b := appendCPU(s.appendTask(s.begin(opening, sample.Time), &sample.Task), sample.CPU)
	if fault {
		b = strconv.AppendBool(append(b, `,"major":`...), sample.Source.Kind == event.MajorFault)
		b = appendFrame(append(b, `,"data":`...), &sample.Data)
	} else {
		b = appendString(append(b, `,"name":`...), sample.Source.Name)
		s.values.fds.reset()
		s.values.start(append(b, `,"args":{`...))
		s.options.Tracepoints.Fields(&s.values, sample)
		b = append(s.values.b, '}')
	}
	if !sample.Source.Kind.HasFields() {
		b = appendFrame(append(b, `,"code":`...), &sample.Code)
	}
	if ns, known := sample.Duration(); known {
		b = output.AppendUint(append(b, `,"duration_ns":`...), ns)
	} else if sample.Source.Kind == event.ProbeReturn {
		b = append(b, `,"duration_ns":null`...)
	}
	s.end(appendStack(b, &sample.Stack))
}

func appendCPU(b []byte, cpu uint16) []byte {
	return output.AppendUint(append(b, `,"cpu":`...), uint64(cpu))
}

func appendStack(b []byte, s *event.Stack) []byte {
	if len(s.Frames) > 0 {
		b = appendEach(b, `,"stack":[`, s.Frames, appendFrame, ']')
	}
	if s.Cut {
		b = append(b, `,"stack_cut":true`...)
	}
	return b
}

func appendFrame(b []byte, f *event.Frame) []byte {
	b = output.AppendUint(append(b, `{"address":`...), f.Addr)
	switch f.Kind {
	case event.KernelFrame:
		b = append(b, `,"kernel":true`...)
	case event.JITFrame:
		b = append(b, `,"jit":true`...)
	}
	if f.Language != 0 {
		b = appendString(append(b, `,"language":`...), f.Language.String())
	}
	if f.Symbol != "" {
		b = appendString(append(b, `,"symbol":`...), f.Symbol)
		b = output.AppendUint(append(b, `,"offset":`...), f.Offset)
	} else if f.Bounded {
		b = output.AppendUint(append(b, `,"function_offset":`...), f.Offset)
	}
	if f.Inlined {
		b = append(b, `,"inlined":true`...)
	}
	if f.Object != "" {
		if b = appendString(append(b, `,"object":`...), f.Object); !f.InKernel() {
			b = output.AppendUint(append(b, `,"object_offset":`...), f.ObjectOffset)
		}
	}
	if f.BuildID != "" {
		b = appendString(append(b, `,"build_id":`...), f.BuildID)
	}
	if f.File != "" {
		b = appendString(append(b, `,"file":`...), f.File)
		b = output.AppendInt(append(b, `,"line":`...), int64(f.Line))
	}
	return append(b, '}')
}

func appendString(b []byte, s string) []byte { return appendText(b, output.Bytes(s), false) }
