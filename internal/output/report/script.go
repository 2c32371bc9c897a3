package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/decode"
	"sysreel/internal/decode/format"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/output"
)

// ScriptOptions say how samples are listed.
type ScriptOptions struct {
	samples.Selection
	// MaxFrames bounds stacks; at 0 they are not shown.
	MaxFrames   int
	Nanoseconds bool
}

type script struct {
	ScriptOptions
	tracepoints *decode.Tracepoints
	events      []scriptEvent
}

type scriptEvent struct {
	name   string // escaped and padded
	source event.Source
	fields *format.Event // once the kernel's own format has failed
}

// WriteScript lists the samples of a file in the layout of perf script, which other tools read.
func WriteScript(w io.Writer, f *samples.File, o ScriptOptions) error {
	s := script{ScriptOptions: o}
	s.tracepoints = decode.New(decode.Options{}).Tracepoints(decode.TracepointOptions{KernelSymbol: f.Symbols.KernelSymbol})
	width := 0
	for _, e := range f.Events {
		width = max(width, min(len(e.Name), 64))
	}
	for _, e := range f.Events {
		s.events = append(s.events, scriptEvent{name: fmt.Sprintf("%*s: ", width, shown(e.Name)), source: event.Source{Format: e.Format}})
	}

	var b []byte
	err := f.EachOf(&o.Selection, func(sample *samples.Resolved) (err error) {
		if b = s.append(b, sample); len(b) > 64<<10 {
			_, err = w.Write(b)
			b = b[:0]
		}
		return err
	})
	_, writeErr := w.Write(b)
	return cmp.Or(err, writeErr)
}

func (s *script) append(b []byte, sample *samples.Resolved) []byte {
	e := sample.Event
	stack := s.MaxFrames > 0 && e.HasStacks()
	tracepoint := e.Tracepoint()
	if !stack {
		b = output.AppendSpaces(b, 16-utf8.RuneCountInString(sample.Comm))
	}
	b = append(output.Names.AppendString(b, sample.Comm), ' ')
	if sample.TID == perfdata.Nobody {
		b = append(b, "   -1 "...)
	} else {
		b = append(output.AppendRight(b, uint64(sample.TID), 5), ' ')
	}
	if e.Has(unix.PERF_SAMPLE_CPU) {
		b = output.AppendCPU(b, uint16(sample.CPU))
	}
	if e.Has(unix.PERF_SAMPLE_TIME) {
		if b = output.AppendSeconds(b, sample.Time, 12); s.Nanoseconds {
			ns := sample.Time % 1000
			b = append(b, byte('0'+ns/100), byte('0'+ns/10%10), byte('0'+ns%10))
		}
		b = append(b, ": "...)
	}
	if !tracepoint {
		b = append(output.AppendRight(b, sample.Period, 10), ' ')
	}
	b = append(b, s.events[e.Index].name...)
	if tracepoint {
		b = s.appendFields(b, &s.events[e.Index], sample.Raw)
	} else if e.Has(unix.PERF_SAMPLE_ADDR) {
		b = appendAddress(b, sample.Addr)
	}
	switch {
	case stack:
		frames := sample.Frames(s.MaxFrames)
		b = append(b, '\n')
		for i := range frames {
			b = append(appendFrame(append(b, '\t'), &frames[i]), '\n')
		}
	case !tracepoint:
		code := sample.Code()
		b = appendFrame(append(b, ' '), &code)
	}
	return append(b, '\n')
}

func appendAddress(b []byte, addr uint64) []byte {
	var digits [16]byte
	text := strconv.AppendUint(digits[:0], addr, 16)
	return append(output.AppendSpaces(b, len(digits)-len(text)), text...)
}

func appendFrame(b []byte, f *event.Frame) []byte {
	if f.Language != 0 {
		// Tools that read this text take what is in parentheses for the object.
		b = append(output.Names.AppendString(append(appendAddress(b, f.Addr), ' '), f.Symbol), " ("...)
		if b = append(b, f.Language.String()...); f.File != "" {
			b = output.AppendInt(append(output.Names.AppendString(append(b, ' '), f.File), ':'), int64(f.Line))
		}
		return append(b, ')')
	}
	if b = append(appendAddress(b, f.Addr), ' '); f.Symbol == "" {
		b = append(b, profile.Unknown...)
	} else {
		b = strconv.AppendUint(append(output.Names.AppendString(b, f.Symbol), "+0x"...), f.Offset, 16)
	}
	return append(output.Names.AppendString(append(b, " ("...), cmp.Or(f.Object, profile.Unknown)), ')')
}

func (s *script) appendFields(b []byte, e *scriptEvent, raw []byte) []byte {
	if text, ok := s.tracepoints.Text(&event.Sample{Source: &e.source, Raw: raw}); ok {
		return output.Names.Append(b, text)
	}
	if e.fields == nil {
		if e.fields, _ = format.Parse(e.source.Format); e.fields == nil {
			e.fields = new(format.Event)
		}
	}
	if len(e.fields.Fields) == 0 {
		return fmt.Appendf(b, "raw=%x", raw)
	}
	// Fields may overlap, so that a short record stands for any amount of text.
	start, most := len(b), 1<<20
	for i := range e.fields.Fields {
		f := &e.fields.Fields[i]
		if data, ok := f.Bytes(raw); ok && !f.Common() && len(b)-start < most {
			b = append(appendField(append(output.Names.AppendString(b, f.Name), '='), f, data), ' ')
		}
	}
	return bytes.TrimSuffix(b, []byte(" "))
}

func appendField(b []byte, f *format.Field, data []byte) []byte {
	switch {
	case f.Text():
		text, _, _ := bytes.Cut(data, []byte{0})
		return output.Names.Append(b, text)
	case f.Array || !format.IsInteger(len(data)):
		return fmt.Appendf(b, "%x", data)
	case f.Pointer():
		return output.AppendHex(b, format.Uint(data))
	case f.Signed:
		spare := 64 - 8*len(data)
		return output.AppendInt(b, int64(format.Uint(data)<<spare)>>spare)
	}
	return output.AppendUint(b, format.Uint(data))
}
