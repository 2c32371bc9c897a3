package format

import (
	"bytes"
	"strings"
)

// env holds the state of one evaluation of a print format.
type env struct {
	record []byte
	// failed says that the record is too short, or that the expression is undefined in C.
	failed bool
}

func (e *env) bytes(f *Field) []byte {
	b, ok := f.Bytes(e.record)
	e.failed = e.failed || !ok
	return b
}

// expr is a compiled C expression. Each of its three functions is set only if it suits the
// expression's type. If none is set, the expression could not be compiled.
type expr struct {
	// number returns an integer, extended to 64 bits as its type says.
	number   func(*env) uint64
	typ      integer
	constant bool
	// text appends a string.
	text func(b []byte, e *env) []byte
	// data returns an array, whose elements are of type typ.
	data func(*env) []byte

	// literal is the text of a string literal.
	literal *string
	// field is the field that the expression prints, if there is one. masked says that
	// only some of its bits are printed. table, dump and mask say that it is printed by
	// names, as a hex dump or as a bitmap.
	field              *Field
	masked, dump, mask bool
	table              *Table
}

// fit converts n to the type.
func (i integer) fit(n uint64) uint64 {
	unused := 64 - 8*i.size
	if i.signed {
		return uint64(int64(n<<unused) >> unused)
	}
	return n << unused >> unused
}

func (i integer) promoted() integer {
	if i.size < cInt.size {
		return cInt
	}
	return i
}

// common is the type in which C works on two operands.
func common(a, b integer) integer {
	if a, b = a.promoted(), b.promoted(); a.size > b.size || a.size == b.size && !a.signed {
		return a
	}
	return b
}

func constant(n uint64, typ integer) expr {
	return expr{typ: typ, constant: true, number: func(*env) uint64 { return n }}
}

// computed returns an expression that applies f to the operands. If they are all
// constants, it is evaluated only once.
func computed(typ integer, f func(*env) uint64, operands ...expr) expr {
	fixed := true
	for _, x := range operands {
		if x.number == nil {
			return expr{}
		}
		fixed = fixed && x.constant
	}
	if e := (env{}); fixed {
		if n := f(&e); !e.failed {
			return constant(typ.fit(n), typ)
		}
	}
	return expr{typ: typ, number: func(e *env) uint64 { return typ.fit(f(e)) }}
}

func stringLiteral(s string) expr {
	return expr{literal: &s, text: func(b []byte, _ *env) []byte { return append(b, s...) }}
}

func fieldValue(f *Field) expr {
	x := expr{field: f, typ: integer{f.Element, f.Signed}}
	if !f.Array && IsInteger(f.Size) {
		x.number = func(e *env) uint64 { return x.typ.fit(Uint(e.bytes(f))) }
		return x
	}
	x.data = func(e *env) []byte { return e.bytes(f) }
	x.text = func(b []byte, e *env) []byte {
		s, _, _ := bytes.Cut(e.bytes(f), []byte{0})
		return append(b, s...)
	}
	return x
}

// IsInteger reports whether an integer can have that size.
func IsInteger(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

func element(array, index expr) expr {
	size := uint64(array.typ.size)
	if array.data == nil || index.number == nil || !IsInteger(array.typ.size) {
		return expr{}
	}
	return expr{typ: array.typ, number: func(e *env) uint64 {
		b, i := array.data(e), index.number(e)
		if i >= uint64(len(b))/size {
			e.failed = true
			return 0
		}
		return array.typ.fit(Uint(b[i*size:][:size]))
	}}
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func unary(op string, x expr) expr {
	switch op {
	case "!":
		return computed(cInt, func(e *env) uint64 { return truth(x.number(e) == 0) }, x)
	case "~":
		return computed(x.typ.promoted(), func(e *env) uint64 { return ^x.number(e) }, x)
	case "-":
		return computed(x.typ.promoted(), func(e *env) uint64 { return -x.number(e) }, x)
	}
	return computed(x.typ.promoted(), x.number, x)
}

var precedence = func() map[string]int {
	levels := map[string]int{}
	for i, ops := range []string{"||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"} {
		for op := range strings.FieldsSeq(ops) {
			levels[op] = i + 1
		}
	}
	return levels
}()

func binaryOp(op string, x, y expr) expr {
	typ := common(x.typ, y.typ)
	result := typ
	switch op {
	case "&&":
		return computed(cInt, func(e *env) uint64 { return truth(x.number(e) != 0 && y.number(e) != 0) }, x, y)
	case "||":
		return computed(cInt, func(e *env) uint64 { return truth(x.number(e) != 0 || y.number(e) != 0) }, x, y)
	case "<<", ">>":
		typ, result = x.typ.promoted(), x.typ.promoted()
	case "==", "!=", "<", ">", "<=", ">=":
		result = cInt
	}
	z := computed(result, func(e *env) uint64 {
		a, b := typ.fit(x.number(e)), typ.fit(y.number(e))
		if typ.signed {
			return operate(e, op, int64(a), int64(b))
		}
		return operate(e, op, a, b)
	}, x, y)
	if op == "&" && y.constant && z.number != nil {
		z.field, z.masked = x.field, true
	}
	return z
}

func operate[T int64 | uint64](e *env, op string, a, b T) uint64 {
	switch op {
	case "|":
		return uint64(a | b)
	case "^":
		return uint64(a ^ b)
	case "&":
		return uint64(a & b)
	case "==":
		return truth(a == b)
	case "!=":
		return truth(a != b)
	case "<":
		return truth(a < b)
	case ">":
		return truth(a > b)
	case "<=":
		return truth(a <= b)
	case ">=":
		return truth(a >= b)
	case "<<":
		return uint64(a << uint64(b))
	case ">>":
		return uint64(a >> uint64(b))
	case "+":
		return uint64(a + b)
	case "-":
		return uint64(a - b)
	case "*":
		return uint64(a * b)
	}
	if b == 0 {
		e.failed = true
		return 0
	}
	if op == "/" {
		return uint64(a / b)
	}
	return uint64(a % b)
}

func conditional(test, yes, no expr) expr {
	switch {
	case test.number == nil:
		return expr{}
	case yes.text != nil && no.constant && no.number(nil) == 0:
		no = stringLiteral("(null)")
	case yes.text == nil || no.text == nil:
		return computed(common(yes.typ, no.typ), func(e *env) uint64 {
			if test.number(e) != 0 {
				return yes.number(e)
			}
			return no.number(e)
		}, test, yes, no)
	}
	x := expr{text: func(b []byte, e *env) []byte {
		if test.number(e) != 0 {
			return yes.text(b, e)
		}
		return no.text(b, e)
	}}
	// A table of names that is chosen by another field cannot be used for this field
	// alone.
	if yes.table != nil && test.field == yes.field && no.literal != nil {
		x.field, x.table = yes.field, yes.table
		if x.table.Flags {
			x.table.None = *no.literal
		}
	}
	return x
}
