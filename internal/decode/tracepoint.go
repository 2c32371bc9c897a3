package decode

import (
	"bytes"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"

	"sysreel/internal/decode/format"
	"sysreel/internal/decode/hit"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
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
	types   kernelTypes
	sources map[*event.Source]*tracepoint
	symbols map[symbolPlace]string
	probes  probes

	call  event.Call
	bare  pointersOnly
	names []value.Name
	text  []byte
}

// tracepoint is a compiled format.
type tracepoint struct {
	*format.Event
	printer *format.Printer
	members []member
	// syscall is set if the event is a syscall's entry. members then lacks its arguments.
	syscall *syscallEntry
}

type member struct {
	*format.Field
	show showBytes
}

type showBytes func(w value.Writer, b []byte)

// Tracepoints returns a describer of samples that takes the names of enums from
// the Decoder's types.
func (d *Decoder) Tracepoints(o TracepointOptions) *Tracepoints {
	return &Tracepoints{
		d: d, opts: o, types: kernelTypes{spec: d.opts.Types},
		sources: map[*event.Source]*tracepoint{}, symbols: map[symbolPlace]string{},
		probes: probes{layouts: map[*event.Source]*hit.Layout{}},
	}
}

// Fields emits a Field and a value for each field of a tracepoint or a probe, as
// Decoder.Args does for a call. For other samples it emits nothing.
func (t *Tracepoints) Fields(w value.Writer, s *event.Sample) {
	if s.Source.Kind.IsProbe() {
		t.probes.fields(w, s)
		return
	}
	p := t.of(s.Source)
	if p == nil {
		return
	}
	if p.syscall != nil {
		t.showSyscall(w, p.syscall, s.Raw)
	}
	for _, m := range p.members {
		if b, ok := m.Bytes(s.Raw); ok {
			w.Field(m.Name)
			m.show(w, b)
		}
	}
}

// Text returns a sample as the kernel's own format prints it, for --libtraceevent_print.
// It is valid until the next call, and can hold any byte, so it must be escaped. If ok is
// false, the format cannot be evaluated here, and the caller should use Fields.
func (t *Tracepoints) Text(s *event.Sample) (text []byte, ok bool) {
	p := t.of(s.Source)
	if p == nil {
		return nil, false
	}
	t.text, ok = p.printer.Append(t.text[:0], s.Raw, t.opts.KernelSymbol)
	return bytes.TrimSuffix(t.text, []byte("\n")), ok
}

// of returns the compiled format of a source, or nil if the source has none.
func (t *Tracepoints) of(source *event.Source) *tracepoint {
	p, known := t.sources[source]
	if !known && !source.Kind.IsProbe() {
		p, _ = t.compile(source.Format)
		t.sources[source] = p
	}
	return p
}

func (t *Tracepoints) compile(text string) (*tracepoint, error) {
	e, err := format.Parse(text)
	if err != nil {
		return nil, err
	}
	p := &tracepoint{Event: e, printer: e.Compile(&t.types), syscall: syscallEntryOf(e, t.d.opts.kernel())}
	for i := range e.Fields {
		f := &e.Fields[i]
		if f.Array && f.Element == 0 {
			f.Element, _, _ = t.types.Integer(f.Type)
		}
		switch {
		case f.Common(), f.Name == syscallNumber, p.syscall != nil && !f.Array:
		case strings.HasPrefix(f.Name, "__probe_") && !t.opts.Verbose:
		case f.Array || !format.IsInteger(f.Size):
			p.members = append(p.members, member{f, t.array(f, p.printer.Use(f))})
		default:
			p.members = append(p.members, member{f, t.scalar(f, p.printer.Use(f))})
		}
	}
	return p, nil
}

func (t *Tracepoints) array(f *format.Field, use format.Use) showBytes {
	switch {
	case use.Mask || f.Type == "cpumask_t":
		return t.showMask
	case f.Text() && use.Dump:
		return func(w value.Writer, b []byte) { w.Buffer(b, false) }
	case f.Text(), f.Element == 1 && use.Verb == "s":
		return func(w value.Writer, b []byte) {
			text, _, _ := bytes.Cut(b, []byte{0})
			w.String(text, false)
		}
	case f.Element == 1 || !f.Array || !format.IsInteger(f.Element):
		return func(w value.Writer, b []byte) { t.showOctets(w, use.Verb, b) }
	}
	// An array of unsigned long usually holds registers or addresses, so it is shown in
	// hexadecimal.
	if f.Type == "unsigned long" {
		use.Verb = "x"
	}
	element := t.scalar(f, format.Use{Verb: use.Verb})
	return func(w value.Writer, b []byte) {
		w.BeginList()
		for ; len(b) >= f.Element; b = b[f.Element:] {
			element(w, b[:f.Element])
		}
		w.EndList(false, 0)
	}
}

func (t *Tracepoints) showOctets(w value.Writer, verb string, b []byte) {
	var ok bool
	if verb == "pI4" && len(b) == 4 || verb == "pI6c" && len(b) == 16 {
		addr, _ := netip.AddrFromSlice(b)
		w.IP(addr)
	} else if t.text, ok = format.AppendAddress(t.text[:0], verb, b); ok {
		w.String(t.text, false)
	} else {
		w.Binary(b, false)
	}
}

func (t *Tracepoints) showMask(w value.Writer, mask []byte) {
	if !t.opts.BitmaskList {
		t.text = format.AppendMask(t.text[:0], mask)
		w.String(t.text, false)
		return
	}
	w.BeginList()
	for i, b := range mask {
		for ; b != 0; b &= b - 1 {
			w.Int(int64(8*i + bits.TrailingZeros8(b)))
		}
	}
	w.EndList(false, 0)
}

// fieldNumber returns a field's value, sign-extended if it has a sign.
func fieldNumber(f *format.Field, b []byte) uint64 {
	if f.Signed {
		return uint64(datumOf(b).signed())
	}
	return word(b)
}

func (t *Tracepoints) scalar(f *format.Field, use format.Use) showBytes {
	plain := t.unnamed(f, use.Verb)
	table := t.tables(f, use)
	switch {
	case len(table) == 0:
		return plain
	case table[0].Flags:
		return func(w value.Writer, b []byte) {
			t.names = t.names[:0]
			n := word(b)
			if n == 0 && table[0].None != "" {
				t.names = append(t.names, value.Name{Full: table[0].None})
			}
			rest := table[0].Split(n, func(name string) { t.names = append(t.names, value.Name{Full: name}) })
			w.Flags(t.names, rest)
		}
	}
	return func(w value.Writer, b []byte) {
		if name, ok := table[0].Name(fieldNumber(f, b)); ok {
			w.Enum(value.Name{Full: name})
		} else {
			plain(w, b)
		}
	}
}

// tables returns the tables that can name a field's values, in order of preference.
func (t *Tracepoints) tables(f *format.Field, use format.Use) (tables []*format.Table) {
	if enum := t.types.enum(f); enum != nil {
		tables = append(tables, enum)
	}
	if use.Table != nil && use.Table.Flags {
		tables = append([]*format.Table{use.Table}, tables...)
	} else if use.Table != nil {
		tables = append(tables, use.Table)
	}
	for _, table := range tables {
		table.None = value.Printable(table.None)
		for i := range table.Symbols {
			table.Symbols[i].Name = value.Printable(table.Symbols[i].Name)
		}
	}
	return tables
}

func (t *Tracepoints) unnamed(f *format.Field, verb string) showBytes {
	code := format.IsCode(verb) || f.Name == "__probe_ip" || f.Name == "__probe_func" || f.Name == "__probe_ret_ip"
	switch {
	case code || f.Pointer() || strings.HasPrefix(verb, "p"):
		return func(w value.Writer, b []byte) { t.showAddress(w, word(b), code) }
	case f.Type == "bool":
		return func(w value.Writer, b []byte) { w.Bool(word(b) != 0) }
	case f.Type == "dev_t":
		return func(w value.Writer, b []byte) {
			const minorBits = 20 // inside the kernel
			w.BeginStruct(value.Device)
			w.Field("major")
			w.Uint(word(b) >> minorBits)
			w.Field("minor")
			w.Uint(word(b) & (1<<minorBits - 1))
			w.EndStruct(false)
		}
	case f.Type == "umode_t" || verb == "o" && strings.HasSuffix(f.Name, "mode"):
		return func(w value.Writer, b []byte) { w.Mode(word(b)) }
	case f.Signed:
		return func(w value.Writer, b []byte) { w.Int(datumOf(b).signed()) }
	case verb == "x" || verb == "X":
		return func(w value.Writer, b []byte) { w.Hex(word(b)) }
	}
	return func(w value.Writer, b []byte) { w.Uint(word(b)) }
}

// symbolPlace stands for an address, which in a merged trace can mean one thing on each machine.
type symbolPlace struct {
	name   string
	offset uint64
}

// maxSymbols bounds the names that are kept for addresses.
const maxSymbols = 1 << 16

// showAddress shows an address in code as a symbol. Any other address is shown as a symbol
// only if one starts exactly there.
func (t *Tracepoints) showAddress(w value.Writer, addr uint64, code bool) {
	var name string
	var offset uint64
	var ok bool
	if t.opts.KernelSymbol != nil && int64(addr) < 0 {
		name, offset, ok = t.opts.KernelSymbol(addr)
	}
	if !ok || offset != 0 && !code {
		w.Pointer(addr)
		return
	}
	full, known := t.symbols[symbolPlace{name, offset}]
	if !known {
		if full = value.Printable(name); offset != 0 {
			full += "+0x" + strconv.FormatUint(offset, 16)
		}
		if len(t.symbols) >= maxSymbols {
			clear(t.symbols)
		}
		t.symbols[symbolPlace{name, offset}] = full
	}
	w.Enum(value.Name{Full: full})
}
