// Package filter is the language of --filter, for samples, tracepoints and probes.
//
//	filter = any { "," any }
//	any    = all { "||" all }
//	all    = one { "&&" one }
//	one    = "(" filter ")" | "!" one | NAME OP VALUE
//	OP     = "==" | "!=" | "<" | "<=" | ">" | ">=" | "&" | "~"
//
// A name is a term, which any perf sample has, or a field of the event itself.
// Terms are tested by [Expr.Holds] or by a BPF [Program]. Fields are tested by
// a predicate from [Compile], or by the kernel, which takes [Expr.String].
package filter

import (
	"slices"
	"strings"
)

// A Field is a number that is known of a sample.
type Field uint8

// The fields.
const (
	IP Field = iota
	PID
	TID
	UID
	GID
	CPU
	Period
	ID
	Time
	Addr
	PhysAddr
	CodePageSize
	DataPageSize
	Weight
	Transaction
	DataSource
	Cgroup
	numFields
)

// Sample holds the fields of one sample.
type Sample [numFields]uint64

// Fields is a set of fields.
type Fields uint32

const (
	// OwnFields stands for the fields of the event itself.
	OwnFields Fields = 1 << (numFields + iota)
	// WeightParts comes with Weight if that must be sampled as three numbers.
	WeightParts
)

// Set returns the set of those fields.
func Set(fields ...Field) (s Fields) {
	for _, f := range fields {
		s |= 1 << f
	}
	return s
}

// Has reports whether f is in the set.
func (s Fields) Has(f Field) bool { return s&(1<<f) != 0 }

type operator string

const (
	and operator = "&&"
	or  operator = "||"
	not operator = "!"

	equal     operator = "=="
	unequal   operator = "!="
	atMost    operator = "<="
	atLeast   operator = ">="
	less      operator = "<"
	greater   operator = ">"
	sharesBit operator = "&"
	// like matches a string against a glob.
	like operator = "~"
)

// Expr is a filter. A nil one holds for every sample.
type Expr struct {
	op   operator
	args []*Expr // of and, or and not

	// The other members describe a test. term is nil if the test is of the event's own field.
	term          *term
	value         uint64
	name, operand string // as typed
	text          string // of the whole filter
	offset        int
}

// All returns the filter that holds where each of those does.
func All(exprs ...*Expr) *Expr { return join(and, exprs) }

func join(op operator, exprs []*Expr) *Expr {
	var args []*Expr
	for _, e := range exprs {
		switch {
		case e == nil:
		case e.op == op:
			args = append(args, e.args...)
		default:
			args = append(args, e)
		}
	}
	switch len(args) {
	case 0:
		return nil
	case 1:
		return args[0]
	}
	return &Expr{op: op, args: args}
}

// conjuncts returns the parts of e that must all hold.
func (e *Expr) conjuncts() []*Expr {
	switch {
	case e == nil:
		return nil
	case e.op == and:
		return e.args
	}
	return []*Expr{e}
}

// Split returns two filters that must both hold for e to hold. The first has all
// the parts that read only the given fields.
func (e *Expr) Split(fields Fields) (within, rest *Expr) {
	for _, part := range e.conjuncts() {
		if part.Fields()&^fields == 0 {
			within = All(within, part)
		} else {
			rest = All(rest, part)
		}
	}
	return within, rest
}

// Fields returns the fields that e reads.
func (e *Expr) Fields() (s Fields) {
	switch {
	case e == nil:
		return 0
	case e.term != nil:
		return Set(e.term.field) | e.term.implies
	case e.args == nil:
		return OwnFields
	}
	for _, arg := range e.args {
		s |= arg.Fields()
	}
	return s
}

// Holds evaluates a filter that has no OwnFields.
func (e *Expr) Holds(s *Sample) bool {
	if e == nil {
		return true
	}
	switch e.op {
	case and:
		return !slices.ContainsFunc(e.args, func(arg *Expr) bool { return !arg.Holds(s) })
	case or:
		return slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.Holds(s) })
	case not:
		return !e.args[0].Holds(s)
	}
	n := e.term.of(s)
	switch e.op {
	case equal:
		return n == e.value
	case unequal:
		return n != e.value
	case less:
		return n < e.value
	case atMost:
		return n <= e.value
	case greater:
		return n > e.value
	case atLeast:
		return n >= e.value
	}
	return n&e.value != 0
}

// String writes e as the kernel's filters for tracepoints take it. It has no commas,
// and no spaces, since the kernel limits a filter's length.
func (e *Expr) String() string {
	switch {
	case e == nil:
		return ""
	case e.op == not:
		return "!(" + e.args[0].String() + ")"
	case e.args == nil:
		return e.name + string(e.op) + e.operand
	}
	parts := make([]string, len(e.args))
	for i, arg := range e.args {
		if parts[i] = arg.String(); e.op == and && arg.op == or {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	return strings.Join(parts, string(e.op))
}
