package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/decode/format"
	"sysreel/internal/event"
	"sysreel/internal/selection/filter"
)

// Predicate says whether a sample passes a filter.
type Predicate = func(*event.Sample) bool

// Predicate does for recorded samples what the kernel does with a Filter.
func (t *Tracepoints) Predicate(formatFile, text string) (Predicate, error) {
	p, e, err := t.parseFilter(formatFile, text)
	if err != nil {
		return nil, err
	}
	return filter.Compile(e, p.predicate)
}

// predicate compiles one test, whose name parseFilter has checked.
func (p *tracepoint) predicate(test filter.Test) (Predicate, error) {
	f := p.Field(test.Name)
	switch {
	case strings.Contains(test.Name, ".") || strings.HasPrefix(test.Operand, "CPUS{") || f != nil && !f.Array && strings.HasSuffix(f.Type, "char *"):
		return nil, fmt.Errorf("only the traced kernel can test %s so: give the filter to trace record", test.Name)
	case f == nil && slices.Contains(everyString, test.Name):
		holds, err := test.Text()
		return func(s *event.Sample) bool { return holds(s.Name()) }, err
	case f == nil:
		holds, err := test.Integer(true)
		return func(s *event.Sample) bool { return holds(uint64(s.CPU)) }, err
	case f.Text():
		holds, err := test.Text()
		return func(s *event.Sample) bool {
			b, _ := f.Bytes(s.Raw)
			text, _, _ := bytes.Cut(b, []byte{0})
			return holds(text)
		}, err
	case f.Array || !format.IsInteger(f.Size):
		return nil, fmt.Errorf("field %s is neither a number nor a string", test.Name)
	}
	holds, err := test.Integer(f.Signed)
	return func(s *event.Sample) bool {
		b, ok := f.Bytes(s.Raw)
		return ok && holds(fieldNumber(f, b))
	}, err
}
