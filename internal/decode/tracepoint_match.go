package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	glob "path"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/decode/format"
	"sysreel/internal/event"
)

// Predicate says whether a sample passes a filter.
type Predicate func(*event.Sample) bool

// Predicate does for recorded samples what the kernel does with a Filter.
func (t *Tracepoints) Predicate(formatFile, filter string) (Predicate, error) {
	text, err := t.Filter(formatFile, filter)
	if err != nil {
		return nil, err
	}
	e, err := format.Parse(formatFile)
	if err != nil {
		return nil, err
	}
	p := &filterParser{event: e, rest: text}
	holds := p.either()
	if p.err == nil && strings.TrimSpace(p.rest) != "" {
		p.err = fmt.Errorf("want && or || before %q", p.rest)
	}
	return holds, p.err
}

type filterParser struct {
	event *format.Event
	rest  string
	err   error
}

func (p *filterParser) accept(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return ok && p.err == nil
}

func (p *filterParser) either() Predicate {
	a := p.both()
	if !p.accept("||") {
		return a
	}
	b := p.either()
	return func(s *event.Sample) bool { return a(s) || b(s) }
}

func (p *filterParser) both() Predicate {
	a := p.term()
	if !p.accept("&&") {
		return a
	}
	b := p.both()
	return func(s *event.Sample) bool { return a(s) && b(s) }
}

func (p *filterParser) term() Predicate {
	if p.accept("!") {
		a := p.term()
		return func(s *event.Sample) bool { return !a(s) }
	}
	if p.accept("(") {
		a := p.either()
		if !p.accept(")") {
			p.err = cmp.Or(p.err, errors.New("a ( is not closed"))
		}
		return a
	}
	m := comparison.FindStringSubmatch(p.rest)
	if m == nil || !strings.HasPrefix(p.rest, m[0]) {
		p.err = cmp.Or(p.err, fmt.Errorf("want a field, an operator and a value at %q", p.rest))
		return nil
	}
	p.rest = p.rest[len(m[0]):]
	holds, err := p.compare(m[1], m[2], m[3], m[4])
	p.err = cmp.Or(p.err, err)
	return holds
}

func (p *filterParser) compare(name, suffix, operator, operand string) (Predicate, error) {
	f := p.event.Field(name)
	switch {
	case suffix != "" || strings.HasPrefix(operand, "CPUS{") || f != nil && !f.Array && strings.HasSuffix(f.Type, "char *"):
		return nil, fmt.Errorf("only the traced kernel can test %s%s so: give the filter to trace record", name, suffix)
	case f == nil && slices.Contains(everyString, name):
		return compareText(operator, operand, func(s *event.Sample) []byte { return s.Name() })
	case f == nil:
		return compareNumber(operator, operand, true, func(s *event.Sample) uint64 { return uint64(s.CPU) })
	case f.Text():
		return compareText(operator, operand, func(s *event.Sample) []byte {
			b, _ := f.Bytes(s.Raw)
			text, _, _ := bytes.Cut(b, []byte{0})
			return text
		})
	case f.Array || !format.IsInteger(f.Size):
		return nil, fmt.Errorf("field %s is neither a number nor a string", name)
	}
	return compareNumber(operator, operand, f.Signed, func(s *event.Sample) uint64 {
		if b, ok := f.Bytes(s.Raw); ok {
			return fieldNumber(f, b)
		}
		return 0
	})
}

func compareText(operator, operand string, get func(*event.Sample) []byte) (Predicate, error) {
	if operand[0] != '"' && operand[0] != '\'' {
		return nil, fmt.Errorf("%s is not a string", operand)
	}
	want := operand[1 : len(operand)-1]
	switch operator {
	case "==", "!=":
		return func(s *event.Sample) bool { return (string(get(s)) == want) == (operator == "==") }, nil
	case "~":
		// To the kernel a slash is a byte like any other.
		want, negated := strings.CutPrefix(want, "!")
		pattern := strings.NewReplacer("/", "\x00", "[!", "[^").Replace(want)
		_, err := glob.Match(pattern, "")
		return func(s *event.Sample) bool {
			matched, _ := glob.Match(pattern, strings.ReplaceAll(string(get(s)), "/", "\x00"))
			return matched != negated
		}, err
	}
	return nil, fmt.Errorf("strings take ==, != or ~, not %s", operator)
}

// orders has the results of cmp.Compare for which each operator holds.
var orders = map[string][]int{"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func compareNumber(operator, operand string, signed bool, get func(*event.Sample) uint64) (Predicate, error) {
	want, err := strconv.ParseUint(operand, 0, 64)
	if n, signedErr := strconv.ParseInt(operand, 0, 64); err != nil && signedErr == nil {
		want, err = uint64(n), nil
	}
	holds, known := orders[operator]
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not a number", operand)
	case operator == "&":
		return func(s *event.Sample) bool { return get(s)&want != 0 }, nil
	case !known:
		return nil, fmt.Errorf("numbers do not take %s", operator)
	case signed:
		return func(s *event.Sample) bool { return slices.Contains(holds, cmp.Compare(int64(get(s)), int64(want))) }, nil
	}
	return func(s *event.Sample) bool { return slices.Contains(holds, cmp.Compare(get(s), want)) }, nil
}
