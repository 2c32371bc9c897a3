package format

import (
	"strconv"
	"strings"
)

// Symbol is a name for a value, or for some bits.
type Symbol struct {
	Value uint64
	Name  string
}

// Table holds the names that a print format has for a number.
type Table struct {
	Symbols []Symbol
	// Flags says that the symbols name bits. None is then the name of 0, or "".
	Flags bool
	None  string
}

// Name returns the first name of n in a table that is not of flags.
func (t *Table) Name(n uint64) (name string, ok bool) {
	for _, s := range t.Symbols {
		if s.Value == n {
			return s.Name, true
		}
	}
	return "", false
}

// Split calls found with the name of each flag in n, and returns the other bits.
func (t *Table) Split(n uint64, found func(name string)) (rest uint64) {
	for _, s := range t.Symbols {
		if s.Value != 0 && n&s.Value == s.Value {
			found(s.Name)
			n &^= s.Value
		}
	}
	return n
}

// call compiles the use of one of the kernel's helpers.
func (c *compiler) call(name string, args [][]string) expr {
	arg := func(i int) expr {
		if i >= len(args) {
			return expr{}
		}
		return c.compile(args[i])
	}
	named := func() expr {
		if f := c.event.Field(strings.Join(args[0], "")); f != nil && f.Array {
			return fieldValue(f)
		}
		return expr{}
	}
	switch strings.Replace(strings.TrimSuffix(name, "_u64"), "_rel_", "_", 1) {
	case "__get_str", "__get_dynamic_array", "__get_sockaddr":
		return named()
	case "__get_dynamic_array_len":
		if x := named(); x.data != nil {
			return expr{typ: cUint, number: func(e *env) uint64 { return uint64(len(x.data(e))) }}
		}
	case "__get_bitmask", "__get_cpumask":
		if x := named(); x.data != nil {
			return expr{field: x.field, mask: true, text: func(b []byte, e *env) []byte { return AppendMask(b, x.data(e)) }}
		}
	case "__builtin_expect":
		return arg(0)
	case "__fswab16", "__builtin_bswap16":
		x := arg(0)
		return computed(integer{2, false}, func(e *env) uint64 { n := x.number(e); return n<<8 | n>>8&0xff }, x)
	case "__print_symbolic":
		return symbolic(arg(0), c.table(args[1:]))
	case "__print_flags":
		return flags(arg(0), arg(1), c.table(args[min(2, len(args)):]))
	case "__print_hex":
		return dump(arg(0), arg(1), constant(1, cInt), listing{between: " ", digits: 2})
	case "__print_hex_str":
		return dump(arg(0), arg(1), constant(1, cInt), listing{digits: 2})
	case "__print_array":
		return dump(arg(0), arg(1), arg(2), cArray)
	case "__print_dynamic_array":
		return dump(named(), expr{}, arg(1), cArray)
	}
	return expr{}
}

// table reads entries such as { 1, "READ" }. It returns nil if the value of any entry is
// not known.
func (c *compiler) table(entries [][]string) *Table {
	t := &Table{}
	for _, entry := range entries {
		if len(entry) == 0 {
			continue
		}
		if len(entry) < 2 || entry[0] != "{" || entry[len(entry)-1] != "}" {
			return nil
		}
		pair := arguments(entry[1 : len(entry)-1])
		if len(pair) < 2 {
			break
		}
		value, name := c.compile(pair[0]), c.compile(pair[1])
		if name.constant { // a null pointer ends it
			break
		}
		if !value.constant || name.literal == nil {
			return nil
		}
		t.Symbols = append(t.Symbols, Symbol{value.number(nil), *name.literal})
	}
	return t
}

func appendHex(b []byte, n uint64) []byte { return strconv.AppendUint(append(b, "0x"...), n, 16) }

func symbolic(x expr, t *Table) expr {
	if x.number == nil || t == nil {
		return expr{}
	}
	y := expr{text: func(b []byte, e *env) []byte {
		n := x.number(e)
		if name, ok := t.Name(n); ok {
			return append(b, name...)
		}
		return appendHex(b, n)
	}}
	if x.field != nil && !x.masked {
		y.field, y.table = x.field, t
	}
	return y
}

func flags(x, separator expr, t *Table) expr {
	if x.number == nil || separator.literal == nil || t == nil {
		return expr{}
	}
	t.Flags = true
	y := expr{text: func(b []byte, e *env) []byte {
		between := ""
		rest := t.Split(x.number(e), func(name string) {
			b, between = append(append(b, between...), name...), *separator.literal
		})
		if rest != 0 {
			b = appendHex(append(b, between...), rest)
		}
		return b
	}}
	if x.field != nil {
		y.field, y.table = x.field, t
	}
	return y
}

// listing is a way to print an array in hexadecimal.
type listing struct {
	open, prefix, between, close string
	digits                       int
}

var cArray = listing{open: "{", prefix: "0x", between: ",", close: "}"}

// dump prints count elements of an array, or all if count is no number.
func dump(array, count, size expr, l listing) expr {
	if array.data == nil || !size.constant || !IsInteger(int(size.number(nil))) || count.number == nil && array.field.Storage == Inline {
		return expr{}
	}
	unit := int(size.number(nil))
	return expr{field: array.field, dump: true, text: func(b []byte, e *env) []byte {
		data := array.data(e)
		n := len(data) / unit
		if count.number != nil {
			n = int(min(count.number(e), uint64(n)))
		}
		b = append(b, l.open...)
		for i := range n {
			if i > 0 {
				b = append(b, l.between...)
			}
			b = appendDigits(append(b, l.prefix...), Uint(data[i*unit:][:unit]), 16, l.digits)
		}
		return append(b, l.close...)
	}}
}

// appendDigits appends n with at least so many digits.
func appendDigits(b []byte, n uint64, base, least int) []byte {
	var room [24]byte
	digits := strconv.AppendUint(room[:0], n, base)
	for range least - len(digits) {
		b = append(b, '0')
	}
	return append(b, digits...)
}

// AppendMask appends a bitmap as the kernel prints it: in groups of 32 bits, the
// highest first.
func AppendMask(b, mask []byte) []byte {
	for end := len(mask) &^ 3; end > 0; end -= 4 {
		if b = appendDigits(b, Uint(mask[end-4:end]), 16, 8); end > 4 {
			b = append(b, ',')
		}
	}
	return b
}
