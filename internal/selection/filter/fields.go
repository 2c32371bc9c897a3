package filter

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Test is one comparison in a filter, as it was typed. Its methods compile it for
// a field of some type.
type Test struct {
	Name, Operator string
	Operand        string // with its quotes, if it has any
}

func (e *Expr) test() Test { return Test{e.name, string(e.op), e.operand} }

func (e *Expr) errorAt(cause error) error { return &Error{e.text, e.offset, cause.Error()} }

// Compile turns a filter from ParseFields into a predicate on events of type T.
// bind does that for one test. An error of bind is returned as an *Error.
func Compile[T any](e *Expr, bind func(Test) (func(T) bool, error)) (func(T) bool, error) {
	if e.args == nil {
		holds, err := bind(e.test())
		if err != nil {
			return nil, e.errorAt(err)
		}
		return holds, nil
	}
	args := make([]func(T) bool, len(e.args))
	for i, arg := range e.args {
		var err error
		if args[i], err = Compile(arg, bind); err != nil {
			return nil, err
		}
	}
	if e.op == not {
		return func(event T) bool { return !args[0](event) }, nil
	}
	decisive := e.op == or
	return func(event T) bool {
		for _, holds := range args {
			if holds(event) == decisive {
				return decisive
			}
		}
		return !decisive
	}, nil
}

// Resolve replaces each operand with what resolve returns for its test, such as a
// number for a name. An error of resolve is returned as an *Error.
func (e *Expr) Resolve(resolve func(Test) (operand string, err error)) error {
	for _, arg := range e.args {
		if err := arg.Resolve(resolve); err != nil {
			return err
		}
	}
	if e.args == nil {
		operand, err := resolve(e.test())
		if err != nil {
			return e.errorAt(err)
		}
		e.operand = operand
	}
	return nil
}

// Quoted reports whether the operand is in quotes.
func (t Test) Quoted() bool { return t.Operand[0] == '"' || t.Operand[0] == '\'' }

// Text compiles the test for a string.
func (t Test) Text() (func([]byte) bool, error) {
	want := t.Operand
	if t.Quoted() {
		want = want[1 : len(want)-1]
	}
	switch op := operator(t.Operator); op {
	case equal, unequal:
		return func(text []byte) bool { return (string(text) == want) == (op == equal) }, nil
	case like:
		return compileGlob(want)
	}
	return nil, fmt.Errorf("strings take ==, != or ~, not %s", t.Operator)
}

// compileGlob follows the kernel: a leading ! negates the glob, and a slash is a
// byte like any other. So path.Match gets a NUL in place of each slash.
func compileGlob(glob string) (func([]byte) bool, error) {
	pattern, negated := strings.CutPrefix(glob, "!")
	pattern = strings.NewReplacer("/", "\x00", "[!", "[^").Replace(pattern)
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%q is not a glob: close its [", glob)
	}
	var name []byte
	return func(text []byte) bool {
		name = name[:0]
		for part := range bytes.SplitSeq(text, []byte("/")) {
			name = append(append(name, part...), 0)
		}
		matched, _ := path.Match(pattern, unsafe.String(&name[0], len(name)-1))
		return matched != negated
	}, nil
}

// orders has the results of cmp.Compare for which each operator holds.
var orders = map[operator][]int{equal: {0}, unequal: {-1, 1}, less: {-1}, atMost: {-1, 0}, greater: {1}, atLeast: {0, 1}}

func compareTo[T cmp.Ordered](t Test, want T) (func(T) bool, error) {
	holds, known := orders[operator(t.Operator)]
	if !known {
		return nil, fmt.Errorf("%s is a number that does not take %s", t.Name, t.Operator)
	}
	return func(n T) bool { return slices.Contains(holds, cmp.Compare(n, want)) }, nil
}

// Integer compiles the test for an integer. A signed one must be sign-extended to
// 64 bits. The operand is written as in C.
func (t Test) Integer(signed bool) (func(uint64) bool, error) {
	want, err := strconv.ParseUint(t.Operand, 0, 64)
	if n, signedErr := strconv.ParseInt(t.Operand, 0, 64); err != nil && signedErr == nil {
		want, err = uint64(n), nil
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not an integer", t.Operand)
	case operator(t.Operator) == sharesBit:
		return func(n uint64) bool { return n&want != 0 }, nil
	case !signed:
		return compareTo(t, want)
	}
	holds, err := compareTo(t, int64(want))
	return func(n uint64) bool { return holds(int64(n)) }, err
}

// Float compiles the test for a floating-point number of 32 or 64 bits.
func (t Test) Float(bits int) (func(float64) bool, error) {
	want, err := strconv.ParseFloat(t.Operand, bits)
	if err != nil {
		return nil, fmt.Errorf("%s is not a number", t.Operand)
	}
	holds, err := compareTo(t, want)
	return func(n float64) bool {
		if math.IsNaN(n) { // it has no place in the order
			return operator(t.Operator) == unequal
		}
		return holds(n)
	}, err
}
