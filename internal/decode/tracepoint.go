package decode

import (
	"bytes"

	"sysreel/internal/event"
	"sysreel/internal/tracefs/format"
	"sysreel/internal/value"
)

// TracepointOptions say how the fields of tracepoints are shown.
type TracepointOptions struct {
	// KernelSymbol names an address in the kernel. It may be nil.
	KernelSymbol func(addr uint64) (name string, offset uint64, ok bool)
	// BitmaskList shows a mask of CPUs as a list of them, not in hexadecimal.
	BitmaskList bool
	// Verbose shows a probe's own address too.
	Verbose bool
}

// Tracepoints describes the samples of tracepoints. The command line makes one
// from its flags and hands it to the output format, beside the Decoder whose
// rows it uses. It is not safe for concurrent use, with that Decoder either.
type Tracepoints struct {
	d       *Decoder
	opts    TracepointOptions
	sources map[*event.Source]*format.Event
}

// Tracepoints returns a describer of samples that takes the names of enums from
// the Decoder's types.
func (d *Decoder) Tracepoints(o TracepointOptions) *Tracepoints {
	return &Tracepoints{d: d, opts: o, sources: map[*event.Source]*format.Event{}}
}

// Fields emits a Field and a value for each field of a tracepoint's sample, as
// Decoder.Args does for a call. For other samples it emits nothing.
func (t *Tracepoints) Fields(w value.Writer, s *event.Sample) {
	e, known := t.sources[s.Source]
	if !known {
		e, _ = format.Parse(s.Source.Format)
		t.sources[s.Source] = e
	}
	if e == nil {
		return
	}
	for i := range e.Fields {
		f := &e.Fields[i]
		b, ok := f.Bytes(s.Raw)
		if !ok || f.Common() {
			continue
		}
		w.Field(f.Name)
		switch {
		case f.Text():
			b, _, _ = bytes.Cut(b, []byte{0})
			w.String(b, false)
		case f.Array:
			w.Binary(b, false)
		case f.Signed:
			w.Int(datumOf(b).signed())
		default:
			w.Uint(word(b))
		}
	}
}

// Text returns a sample as the kernel's own format prints it, for
// --libtraceevent_print. It is valid until the next call, and can hold any byte,
// so it must be escaped. If ok is false, the format is beyond us and Fields
// takes its place.
func (t *Tracepoints) Text(*event.Sample) (text []byte, ok bool) { return nil, false }
