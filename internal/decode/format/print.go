package format

import (
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Printer is a compiled print format. It is not safe for concurrent use.
type Printer struct {
	steps []step
	// whole says that every step could be compiled.
	whole bool
	uses  map[*Field]Use
	env   env
}

// Use describes how a print format prints one field.
type Use struct {
	// Verb is the conversion that takes the field as it is, without flags and
	// length: "x", "pS", "pI4". It is "" if none does.
	Verb string
	// Table names its values, or is nil.
	Table *Table
	// Dump says that it is an array of data, not text, and Mask that it is a bitmap.
	Dump, Mask bool
}

// Symbolizer names an address in the kernel.
type Symbolizer func(addr uint64) (name string, offset uint64, ok bool)

// step is some text and the conversion that follows it, if verb is not "".
type step struct {
	text             string
	flags, verb      string
	size             int // of an integer
	width, precision expr
	arg              expr
}

// maxWidth keeps a format from asking for any amount of padding.
const maxWidth = 1024

var conversion = regexp.MustCompile(`%([-+ #0]*)(\*|\d*)(\.\*|\.\d*)?(hh|ll|[hlLzZtj])?(p[A-Za-z0-9]*|.|$)`)

// Compile compiles as much of the event's print format as it can.
func (e *Event) Compile(types Types) *Printer {
	p := &Printer{uses: map[*Field]Use{}}
	c := compiler{event: e, types: types}
	args := arguments(tokenize(e.Print))
	next := func() expr {
		if len(args) == 0 {
			return expr{}
		}
		x := c.compile(args[0])
		args = args[1:]
		return x
	}
	measure := func(text string) expr {
		if text == "*" {
			x := next()
			p.whole = p.whole && x.number != nil
			return x
		}
		n, _ := strconv.ParseUint(text, 10, 16)
		return constant(n, cInt)
	}

	layout := next().literal
	if layout == nil {
		return p
	}
	p.whole = true
	end := 0
	for _, at := range conversion.FindAllStringSubmatchIndex(*layout, -1) {
		part := func(i int) string { return (*layout)[max(at[2*i], 0):max(at[2*i+1], 0)] }
		s := step{text: (*layout)[end:at[0]], flags: part(1), verb: part(5), size: map[string]int{"": 4, "h": 2, "hh": 1}[part(4)]}
		if end = at[1]; s.verb == "%" {
			p.steps = append(p.steps, step{text: s.text + "%"})
			continue
		}
		if s.size == 0 {
			s.size = 8
		}
		if s.width = measure(part(2)); part(3) != "" {
			s.precision = measure(part(3)[1:])
		}
		s.arg = next()
		p.note(&s)
		p.whole = p.whole && s.possible()
		p.steps = append(p.steps, s)
	}
	p.steps = append(p.steps, step{text: (*layout)[end:]})
	return p
}

func (p *Printer) note(s *step) {
	x := &s.arg
	if x.field == nil {
		return
	}
	use := p.uses[x.field]
	switch {
	case x.table != nil && use.Table == nil:
		use.Table = x.table
	case x.dump || x.mask:
		use.Dump, use.Mask = x.dump, x.mask
	case x.table == nil && !x.masked && use.Verb == "":
		use.Verb = s.verb
	}
	p.uses[x.field] = use
}

// Use says how the format prints a field of its event.
func (p *Printer) Use(f *Field) Use { return p.uses[f] }

func (s *step) possible() bool {
	switch s.verb {
	case "d", "i", "u", "x", "X", "o", "c", "p", "px", "pK", "pS", "ps", "pF", "pf":
		return s.arg.number != nil
	case "s":
		return s.arg.text != nil
	case "pI4", "pI6c", "pISpc", "pM", "pU", "pUb":
		return s.arg.data != nil
	}
	return false
}

// Append adds a record as the kernel would print it, except that pointers are not hashed.
// It fails if the format needs more than the record and constants, such as kernel memory
// or a function. symbol may be nil.
func (p *Printer) Append(b, record []byte, symbol Symbolizer) (_ []byte, ok bool) {
	if !p.whole {
		return b, false
	}
	p.env = env{record: record}
	for i := range p.steps {
		s := &p.steps[i]
		if b = append(b, s.text...); s.verb != "" {
			b = s.append(b, &p.env, symbol)
		}
	}
	return b, !p.env.failed
}

func (s *step) has(flag string) bool { return strings.Contains(s.flags, flag) }

func (s *step) append(b []byte, e *env, symbol Symbolizer) []byte {
	start, width, precision := len(b), int(int32(s.width.number(e))), -1
	left := s.has("-") || width < 0
	width = min(max(width, -width), maxWidth)
	if s.precision.number != nil {
		precision = int(int32(s.precision.number(e)))
	}

	switch {
	case s.verb == "s":
		if b = s.arg.text(b, e); precision >= 0 {
			b = b[:min(len(b), start+precision)]
		}
	case s.verb == "c":
		b = append(b, byte(s.arg.number(e)))
	case s.verb[0] != 'p' && s.has("0") && !left && precision < 0:
		b = s.appendInteger(b, s.arg.number(e), 0, width)
	case s.verb[0] != 'p':
		b = s.appendInteger(b, s.arg.number(e), min(precision, maxWidth), 0)
	case s.arg.number != nil:
		b = appendPointer(b, s.verb, s.arg.number(e), symbol)
	default:
		var ok bool
		b, ok = AppendAddress(b, s.verb, s.arg.data(e))
		e.failed = e.failed || !ok
	}

	for len(b)-start < width {
		if left {
			b = append(b, ' ')
		} else {
			b = slices.Insert(b, start, ' ')
		}
	}
	return b
}

// appendInteger pads n with zeros to so many digits, or to so many bytes in all.
func (s *step) appendInteger(b []byte, n uint64, digits, width int) []byte {
	start, base, signed := len(b), 10, s.verb == "d" || s.verb == "i"
	switch n = (integer{s.size, signed}).fit(n); {
	case signed && int64(n) < 0:
		b, n = append(b, '-'), -n
	case signed && s.has("+"):
		b = append(b, '+')
	case signed && s.has(" "):
		b = append(b, ' ')
	case s.verb == "o":
		if base = 8; s.has("#") && n != 0 {
			b = append(b, '0')
		}
	case s.verb == "x" || s.verb == "X":
		if base = 16; s.has("#") {
			b = append(b, "0x"...)
		}
	}
	b = appendDigits(b, n, base, max(digits, width-(len(b)-start)))
	for i := start; s.verb == "X" && i < len(b); i++ {
		if b[i] >= 'a' {
			b[i] -= 'a' - 'A'
		}
	}
	return b
}

func appendPointer(b []byte, verb string, addr uint64, symbol Symbolizer) []byte {
	if symbol != nil && IsCode(verb) {
		if name, offset, ok := symbol(addr); ok {
			if b = append(b, name...); verb == "pS" || verb == "pF" {
				b = appendHex(append(b, '+'), offset)
			}
			return b
		}
	}
	return appendHex(b, addr)
}

// IsCode reports whether a conversion prints an address as a symbol.
func IsCode(verb string) bool { return verb == "pS" || verb == "ps" || verb == "pF" || verb == "pf" }

// AppendAddress appends data as one of the kernel's conversions for network
// addresses and UUIDs does, if verb is one and data long enough.
func AppendAddress(b []byte, verb string, data []byte) (_ []byte, ok bool) {
	const inet, inet6 = 2, 10
	groups := func(separator byte, sizes ...int) {
		for i, size := range sizes {
			if i > 0 {
				b = append(b, separator)
			}
			b, data = hex.AppendEncode(b, data[:size]), data[size:]
		}
	}
	socket := func(addr []byte) {
		ip, _ := netip.AddrFromSlice(addr)
		b = netip.AddrPortFrom(ip, uint16(data[2])<<8|uint16(data[3])).AppendTo(b)
	}
	switch {
	case verb == "pI4" && len(data) >= 4:
		b = netip.AddrFrom4([4]byte(data)).AppendTo(b)
	case verb == "pI6c" && len(data) >= 16:
		b = netip.AddrFrom16([16]byte(data)).AppendTo(b)
	case verb == "pISpc" && len(data) >= 8 && le.Uint16(data) == inet:
		socket(data[4:8])
	case verb == "pISpc" && len(data) >= 24 && le.Uint16(data) == inet6:
		socket(data[8:24])
	case verb == "pM" && len(data) >= 6:
		groups(':', 1, 1, 1, 1, 1, 1)
	case (verb == "pU" || verb == "pUb") && len(data) >= 16:
		groups('-', 4, 2, 2, 2, 6)
	default:
		return b, false
	}
	return b, true
}
