package filter

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	maxDepth = 256
	maxTests = 1024
)

// Names says what the names in a filter may mean besides its terms.
type Names struct {
	// Own has the fields of the event, if that is a tracepoint. They hide terms
	// of the same name.
	Own []string
	// Cgroup returns the id of the cgroup at a path.
	Cgroup func(path string) (uint64, error)
}

// Error is a fault at some place in a filter.
type Error struct {
	Text   string
	Offset int // in bytes
	Cause  string
}

// Column counts characters from 1.
func (e *Error) Column() int { return utf8.RuneCountInString(e.Text[:e.Offset]) + 1 }

// Error takes three lines: the cause, the filter, and a mark under the place.
func (e *Error) Error() string {
	shown := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return utf8.RuneError
		}
		return r
	}, e.Text)
	return fmt.Sprintf("column %d: %s\n    %s\n    %*s", e.Column(), e.Cause, shown, e.Column(), "^")
}

// Parse reads a filter on terms and fields. Its errors are of type *Error.
func Parse(text string, names Names) (*Expr, error) {
	return (&parser{text: text, names: names}).parse()
}

// ParseFields reads a filter in which every name is taken for a field of the event.
// The caller checks the names, in Compile or Resolve.
func ParseFields(text string) (*Expr, error) { return (&parser{text: text, onlyFields: true}).parse() }

func (p *parser) parse() (*Expr, error) {
	e := p.filter()
	if p.skipSpace(); p.take(")") {
		p.fail(p.at-1, "this ) has no (")
	} else if p.at < len(p.text) {
		p.fail(p.at, "want a comma, && or || here")
	}
	for _, part := range e.conjuncts() {
		if fields := part.Fields(); p.err == nil && fields&OwnFields != 0 && fields != OwnFields {
			term := part.firstTerm()
			p.fail(term.offset, "%s and a field of the tracepoint can be joined only by a comma or &&", term.name)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

func (e *Expr) firstTerm() *Expr {
	if e.term != nil {
		return e
	}
	for _, arg := range e.args {
		if found := arg.firstTerm(); found != nil {
			return found
		}
	}
	return nil
}

// A parser keeps its first error, and from then on sees the end of the text.
type parser struct {
	text         string
	at           int
	names        Names
	onlyFields   bool
	depth, tests int
	err          *Error
}

func (p *parser) fail(offset int, format string, args ...any) *Expr {
	if p.err == nil {
		p.err = &Error{p.text, offset, fmt.Sprintf(format, args...)}
	}
	p.at = len(p.text)
	return nil
}

func (p *parser) span(accepts func(rune) bool) string {
	rest := p.text[p.at:]
	n := len(rest) - len(strings.TrimLeftFunc(rest, accepts))
	p.at += n
	return rest[:n]
}

// skipSpace returns the offset of what follows.
func (p *parser) skipSpace() int {
	p.span(unicode.IsSpace)
	return p.at
}

func (p *parser) sees(token string) bool { return strings.HasPrefix(p.text[p.skipSpace():], token) }

func (p *parser) take(token string) bool {
	seen := p.sees(token)
	if seen {
		p.at += len(token)
	}
	return seen
}

func (p *parser) list(separator string, op operator, item func() *Expr) *Expr {
	items := []*Expr{item()}
	for p.take(separator) {
		items = append(items, item())
	}
	return join(op, items)
}

func (p *parser) filter() *Expr { return p.list(",", and, p.any) }
func (p *parser) any() *Expr    { return p.list("||", or, p.all) }
func (p *parser) all() *Expr    { return p.list("&&", and, p.one) }

func (p *parser) one() *Expr {
	start := p.skipSpace()
	if p.depth > maxDepth {
		return p.fail(start, "nested more than %d deep", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.take("!"):
		return &Expr{op: not, args: []*Expr{p.one()}}
	case p.take("("):
		e := p.filter()
		if p.skipSpace() == len(p.text) {
			return p.fail(start, "this ( is not closed")
		} else if !p.take(")") {
			return p.fail(p.at, "want ), a comma, && or || here")
		}
		return e
	}
	return p.test()
}

// name also takes the paths into a probe's values, such as req->head.size[0].
func (p *parser) name() string {
	start := p.at
	for {
		p.span(func(r rune) bool {
			return strings.ContainsRune("_.$%@[]", r) || unicode.IsLetter(r) || unicode.IsDigit(r)
		})
		if p.at == start || !strings.HasPrefix(p.text[p.at:], "->") {
			return p.text[start:p.at]
		}
		p.at += len("->")
	}
}

func (p *parser) test() *Expr {
	e := &Expr{text: p.text, offset: p.at}
	if p.tests++; p.tests > maxTests {
		return p.fail(p.at, "more than %d tests", maxTests)
	}
	if e.name = p.name(); e.name == "" && p.onlyFields {
		return p.fail(e.offset, "want a field here")
	}
	// The kernel knows suffixes such as .ustring.
	if field, _, _ := strings.Cut(e.name, "."); !p.onlyFields && !slices.Contains(p.names.Own, field) {
		if e.term = terms()[e.name]; e.name == "" {
			return p.fail(e.offset, "want a term such as pid or addr here")
		} else if e.term == nil {
			known := slices.Concat(p.names.Own, slices.Sorted(maps.Keys(terms())))
			return p.fail(e.offset, "unknown term %q; there are %s", e.name, strings.Join(known, ", "))
		}
	}

	opAt := p.skipSpace()
	for _, op := range []operator{equal, unequal, atMost, atLeast, less, greater, sharesBit, like} {
		if !p.sees(string(and)) && p.take(string(op)) {
			e.op = op
			break
		}
	}
	switch {
	case e.op == "" && e.term == nil:
		return p.fail(opAt, "want ==, !=, <, <=, >, >=, & or ~ after %s", e.name)
	case e.op == "" || e.op == like && e.term != nil:
		return p.fail(opAt, "want ==, !=, <, <=, >, >= or & after %s", e.name)
	case e.term != nil && e.term.field == Cgroup && e.op != equal && e.op != unequal:
		return p.fail(opAt, "a cgroup takes only == and !=")
	}

	valueAt := p.skipSpace()
	var err error
	if e.operand = p.operand(e.term); e.operand == "" {
		return p.fail(valueAt, "want a value after %s", e.op)
	} else if e.term != nil {
		e.value, err = p.value(e)
	}
	if err != nil {
		return p.fail(valueAt, "%v", err)
	}
	return e
}

// operand returns the text of a value for that term, quotes included.
func (p *parser) operand(t *term) string {
	start := p.at
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"CPUS{", "}"}} {
		if p.take(pair[0]) {
			n := strings.Index(p.text[p.at:], pair[1])
			if n < 0 {
				p.fail(start, "this %s is not closed", pair[0])
				return ""
			}
			p.at += n + 1
			return p.text[start:p.at]
		}
	}
	for {
		if p.word(t) == "" {
			return ""
		}
		// A tracepoint's flags may be joined: O_CREAT | O_EXCL.
		if end := p.at; t != nil || p.sees("||") || !p.take("|") {
			return p.text[start:end]
		}
		p.skipSpace()
	}
}

// nextTest matches what follows a comma that separates two tests.
var nextTest = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^,(\s+[^\s&|)]|[\s!(]*[^\s,()&|=<>~!"']+\s*(==|!=|[<>]=?|[~&])\s*[^\s,()&|=])`)
})

// word takes a value without quotes. A field's value may hold a comma, as in
// path ~ *.[c,h], unless a test follows that comma.
func (p *parser) word(t *term) string {
	start := p.at
	for {
		p.span(func(r rune) bool { return !unicode.IsSpace(r) && !strings.ContainsRune(`,()&|="'`, r) })
		if rest := p.text[p.at:]; t != nil || !strings.HasPrefix(rest, ",") || nextTest().MatchString(rest) {
			return p.text[start:p.at]
		}
		p.at++
	}
}

func (p *parser) value(e *Expr) (uint64, error) {
	if e.term.field == Cgroup {
		return p.names.Cgroup(strings.Trim(e.operand, `"'`))
	}
	if n, ok := e.term.values[e.operand]; ok {
		return n, nil
	}
	digits, base := e.operand, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("this number takes more than 64 bits")
	case err != nil && e.term.values != nil:
		return 0, fmt.Errorf("%s takes a number or one of %s", e.name, strings.Join(slices.Sorted(maps.Keys(e.term.values)), ", "))
	case err != nil:
		return 0, fmt.Errorf("%s takes an unsigned number, decimal or with 0x", e.name)
	}
	return n, nil
}
