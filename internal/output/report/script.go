package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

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
	MaxFrames int
	Fields    Fields
	// Records are the types of the records that are shown beside the samples.
	Records     []uint32
	Nanoseconds bool
	// These show each time as a difference from that of the first sample, or of the one before.
	SinceFirst, SincePrevious bool
	// FullPaths shows source files with their directories.
	FullPaths bool
}

type script struct {
	ScriptOptions
	tracepoints *decode.Tracepoints
	events      []scriptEvent
	unixZero    int64
	// zero is subtracted from the times that are shown.
	zero uint64
}

type scriptEvent struct {
	name   string // escaped and padded
	show   fieldSet
	stacks bool
	source event.Source
	fields *format.Event // once the kernel's own format has failed
}

// WriteScript lists the samples of a file in the layout of perf script, which other tools read.
func WriteScript(w io.Writer, f *samples.File, o ScriptOptions) error {
	s := script{ScriptOptions: o, unixZero: f.UnixZero}
	s.tracepoints = decode.New(decode.Options{}).Tracepoints(decode.TracepointOptions{KernelSymbol: f.Symbols.KernelSymbol})
	if err := s.settleEvents(f); err != nil {
		return err
	}
	var b []byte
	drain := func() (err error) {
		if len(b) > 64<<10 {
			_, err = w.Write(b)
			b = b[:0]
		}
		return err
	}
	if len(o.Records) > 0 {
		f.OnOther = func(record *perfdata.Other) error {
			b = s.appendRecord(b, record, f.ThreadName)
			return drain()
		}
	}
	err := f.EachOf(&o.Selection, func(sample *samples.Resolved) error {
		b = s.append(b, sample)
		return drain()
	})
	_, writeErr := w.Write(b)
	return cmp.Or(err, writeErr)
}

// settleEvents chooses the columns of each event. One that was asked for by name must be in some event's samples.
func (s *script) settleEvents(f *samples.File) error {
	width := 0
	for _, e := range f.Events {
		if !e.Dummy() {
			width = max(width, min(len(e.Name), 64))
		}
	}
	var wanted, present fieldSet
	for _, e := range f.Events {
		stacks := s.MaxFrames > 0 && e.HasStacks()
		show, named := s.Fields.of(e, stacks)
		for _, r := range recordedFields {
			if !e.Has(r.sampleType) {
				show &^= r.fields
			}
		}
		wanted, present = wanted|named, present|show
		s.events = append(s.events, scriptEvent{
			name: fmt.Sprintf("%*s: ", width, shown(e.Name)), show: show, stacks: stacks && show&showIP != 0, source: event.Source{Format: e.Format},
		})
	}
	for _, r := range recordedFields {
		if wanted&^present&r.fields != 0 {
			return fmt.Errorf("the samples of %s have no %s: record with %s", f.Name, r.name, r.flag)
		}
	}
	if wanted&showTimeOfDay != 0 && !f.WallClock {
		return fmt.Errorf("%s has no wall clock, which tod needs: record with -k monotonic", f.Name)
	}
	return nil
}

// appendStart appends the columns that say who, where and when.
func (s *script) appendStart(b []byte, e *scriptEvent, comm string, sample *perfdata.Sample) []byte {
	if e.show&showComm != 0 {
		if !e.stacks {
			b = output.AppendSpaces(b, 16-utf8.RuneCountInString(comm))
		}
		b = append(output.Names.AppendString(b, comm), ' ')
	}
	switch e.show & (showPID | showTID) {
	case showPID:
		b = append(appendID(b, sample.PID, 5), ' ')
	case showTID:
		b = append(appendID(b, sample.TID, 5), ' ')
	case showPID | showTID:
		b = append(appendID(b, sample.PID, 5), '/')
		end := len(b) + 5
		b = appendID(b, sample.TID, 1)
		b = append(output.AppendSpaces(b, end-len(b)), ' ')
	}
	if e.show&showCPU != 0 {
		b = output.AppendCPU(b, uint16(sample.CPU))
	}
	if e.show&showMode != 0 {
		b = output.AppendSpaces(append(b, " KUHGg  "[sample.Mode]), 5)
	}
	if e.show&showTimeOfDay != 0 {
		layout := "2006-01-02 15:04:05.000000 "
		if s.Nanoseconds {
			layout = "2006-01-02 15:04:05.000000000 "
		}
		b = time.Unix(0, int64(sample.Time)+s.unixZero).AppendFormat(b, layout)
	}
	if e.show&showTime != 0 {
		b = append(s.appendTime(b, sample.Time), ": "...)
	}
	return b
}

func appendID(b []byte, id uint32, width int) []byte {
	if id == perfdata.Nobody {
		return append(output.AppendSpaces(b, width-2), "-1"...)
	}
	return output.AppendRight(b, uint64(id), width)
}

func (s *script) appendTime(b []byte, at uint64) []byte {
	if s.zero == 0 && (s.SinceFirst || s.SincePrevious) {
		s.zero = at
	}
	ns := max(at, s.zero) - s.zero
	if s.SincePrevious {
		s.zero = max(at, s.zero)
	}
	if b = output.AppendSeconds(b, ns, 12); s.Nanoseconds {
		b = append(b, byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
	}
	return b
}

func (s *script) append(b []byte, sample *samples.Resolved) []byte {
	e := &s.events[sample.Event.Index]
	if e.show == 0 {
		return b
	}
	if b = s.appendStart(b, e, sample.Comm, sample.Sample); e.show&showPeriod != 0 {
		b = append(output.AppendRight(b, sample.Period, 10), ' ')
	}
	if e.show&showEvent != 0 {
		b = append(b, e.name...)
	}
	if e.show&showTrace != 0 {
		b = s.appendFields(b, e, sample.Raw)
	}
	if e.show&showAddr != 0 && sample.Event.PageFaults() {
		data := sample.Locate(sample.Addr)
		b = s.appendFrame(b, &data, e.show&^showLine)
	} else if e.show&showAddr != 0 {
		b = appendAddress(b, sample.Addr)
	}
	switch {
	case e.stacks:
		frames := sample.Frames(s.MaxFrames)
		b = append(b, '\n')
		for i := range frames {
			b = append(s.appendFrame(append(b, '\t'), &frames[i], e.show), '\n')
		}
	case e.show&showIP != 0:
		code := sample.Innermost()
		b = s.appendFrame(append(b, ' '), &code, e.show)
	}
	return append(b, '\n')
}

func appendAddress(b []byte, addr uint64) []byte {
	var digits [16]byte
	text := strconv.AppendUint(digits[:0], addr, 16)
	return append(output.AppendSpaces(b, len(digits)-len(text)), text...)
}

func (s *script) appendFrame(b []byte, f *event.Frame, show fieldSet) []byte {
	if b = appendAddress(b, f.Addr); show&showSymbol != 0 {
		b = output.Names.AppendString(append(b, ' '), cmp.Or(f.Symbol, profile.Unknown))
		if show&showOffset != 0 && f.Symbol != "" && f.Language == 0 && !f.Inlined {
			b = strconv.AppendUint(append(b, "+0x"...), f.Offset, 16)
		}
	}
	switch {
	case show&showObject == 0:
	case f.Inlined && f.Language == 0:
		b = append(b, " (inlined)"...)
	case f.Language != 0:
		// Tools that read this text take what is in parentheses for the object.
		if b = append(append(b, " ("...), f.Language.String()...); f.File != "" {
			b = output.AppendSource(append(b, ' '), f.File, f.Line)
		}
		b = append(b, ')')
	default:
		b = append(output.Names.AppendString(append(b, " ("...), cmp.Or(f.Object, profile.Unknown)), ')')
	}
	if show&showLine != 0 && (f.Object != "" || f.File != "") {
		l := profile.Location{Object: f.Object, Offset: f.ObjectOffset, File: f.File, Line: f.Line}
		if f.InKernel() {
			l.Offset = f.Addr
		}
		b = output.Names.AppendString(append(b, "\n  "...), sourceLine(&l, s.FullPaths))
	}
	return b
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
