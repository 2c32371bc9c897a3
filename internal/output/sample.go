package output

import (
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// Names escapes the names of symbols, files and events, which are printed without quotes.
var Names = TerminalEscaper(`\`)

// Samples says how a format with lines shows samples.
type Samples struct {
	// Tracepoints decodes the fields of samples. If it is nil, one with default options is
	// used.
	Tracepoints *decode.Tracepoints
	// KernelFormats prints them by the kernel's format strings, where it can
	// (--libtraceevent_print).
	KernelFormats bool
	// Verbose names both the object and the symbol on each side of a fault (-v).
	Verbose bool
}

// OrDefault returns t, or if that is nil one with default options.
func OrDefault(t *decode.Tracepoints, d *decode.Decoder) *decode.Tracepoints {
	if t == nil {
		return d.Tracepoints(decode.TracepointOptions{})
	}
	return t
}

// IsFault reports whether s is a page fault.
func IsFault(s *event.Sample) bool {
	return s.Source.Kind == event.MajorFault || s.Source.Kind == event.MinorFault
}

// Format appends s to v, from its name on. w is the writer that embeds v.
func (o *Samples) Format(v *Values, w value.Writer, s *event.Sample) {
	if IsFault(s) {
		v.B = o.appendFault(v.B, s)
		return
	}
	v.Start(append(Names.AppendString(v.B, s.Source.Name), '('))
	if s.Source.Kind == event.Counter {
		v.B = o.appendCode(append(v.B, ") "...), &s.Code)
		return
	}
	if o.KernelFormats {
		if text, ok := o.Tracepoints.Text(s); ok {
			v.B = append(Names.Append(v.B, text), ')')
			return
		}
	}
	o.Tracepoints.Fields(w, s)
	v.B = append(v.B, ')')
}

// appendFault ends with perf's two letters: whether the address is mapped, and
// whether the kernel touched it.
func (o *Samples) appendFault(b []byte, s *event.Sample) []byte {
	name, mapped, level := "minfault ", byte('d'), byte('.')
	if s.Source.Kind == event.MajorFault {
		name = "majfault "
	}
	if s.Data.Object == "" {
		mapped = '?'
	}
	if s.Code.InKernel() {
		level = 'k'
	}
	b = append(o.appendCode(append(b, name...), &s.Code), " => "...)
	return append(appendPlace(b, &s.Data, true, o.Verbose), ' ', '(', mapped, level, ')')
}

func (o *Samples) appendCode(b []byte, f *event.Frame) []byte {
	return append(appendPlace(append(b, '['), f, o.Verbose || f.Symbol == "", true), ']')
}

func appendPlace(b []byte, f *event.Frame, object, symbol bool) []byte {
	if object && f.Object != "" {
		b = append(Names.AppendString(b, f.Object), '@')
	}
	if symbol && f.Symbol != "" {
		return AppendSymbol(b, f)
	}
	return AppendOffset(b, f)
}

// AppendSymbol appends symbol+0x1f, for a frame that has one. An inlined function has no offset.
func AppendSymbol(b []byte, f *event.Frame) []byte {
	if f.Inlined {
		return append(Names.AppendString(b, f.Symbol), " [inlined]"...)
	}
	return appendAddress(append(Names.AppendString(b, f.Symbol), '+'), f.Offset)
}

// AppendOffset appends where a frame lies in its object, or else its address.
func AppendOffset(b []byte, f *event.Frame) []byte {
	if f.Object == "" || f.InKernel() {
		return appendAddress(b, f.Addr)
	}
	return appendAddress(b, f.ObjectOffset)
}

// AppendObject appends the name of a frame's object.
func AppendObject(b []byte, f *event.Frame) []byte {
	if f.Object == "" {
		return append(b, "[unknown]"...)
	}
	return Names.AppendString(b, f.Object)
}

// AppendSource appends FILE:LINE, or the file alone if the line is 0, which means unknown.
func AppendSource(b []byte, file string, line int) []byte {
	if b = Names.AppendString(b, file); line == 0 {
		return b
	}
	return AppendInt(append(b, ':'), int64(line))
}

// AppendStack appends a line for each frame: the indent, the text that format appends,
// and the source location if it is known, with before as its separator. A last line of
// dots says that the stack goes on.
func AppendStack(b []byte, s *event.Stack, indent, before string, format func([]byte, *event.Frame) []byte) []byte {
	for i := range s.Frames {
		f := &s.Frames[i]
		if b = format(append(b, indent...), f); f.File != "" {
			b = AppendSource(append(b, before...), f.File, f.Line)
		}
		b = append(b, '\n')
	}
	if s.Cut {
		b = append(append(b, indent...), "...\n"...)
	}
	return b
}

func appendAddress(b []byte, v uint64) []byte {
	if v == 0 {
		return append(b, "0x0"...)
	}
	return AppendHex(b, v)
}

// AppendCPU appends perf's column for a CPU, with a space after it.
func AppendCPU(b []byte, cpu uint16) []byte {
	b = append(b, '[')
	for limit := uint16(100); limit > 1 && cpu < limit; limit /= 10 {
		b = append(b, '0')
	}
	return append(AppendUint(b, uint64(cpu)), "] "...)
}
