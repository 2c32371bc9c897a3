package probe

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Limits of the kernel's dynamic events.
const (
	maxArgs      = 128
	maxArgName   = 32
	maxEventName = 63
)

// Definition is a parsed "[[GROUP:]EVENT=]POINT [ARG...]".
type Definition struct {
	// Group and Event are "" unless they were given.
	Group, Event string
	Point        Point
	Args         []ArgSpec
}

// Point is a place in a program, as it was written.
type Point struct {
	// Text is all of it.
	Text string
	// Function is a name or a glob. With Provider set, or USDT, it is that of a USDT probe.
	Function string
	// File is the end of a source file's path.
	File string
	// Line counts from Function's declaration, or without a Function from the top of File.
	Line    int
	HasLine bool
	// Pattern is a glob over lines of source.
	Pattern string
	Offset  uint64
	// Address, if it is not 0, is one of the file's own, as nm gives them.
	Address uint64
	Return  bool

	USDT     bool
	Provider string
	// Binary is the file that a USDT point names after its @.
	Binary string
}

// ArgSpec is a parsed "[NAME=]WHAT[:TYPE]".
type ArgSpec struct {
	Text string
	Name string
	// Variable is a name, $params or $vars. If it is "", Raw is a kernel fetch argument.
	Variable string
	Steps    []Step
	Raw      string
	Type     string
	// User says that a kernel function's pointer is into user memory.
	User bool
}

// Step is one ".member", "->member" or "[index]".
type Step struct {
	Member string // "" for an index
	Index  int64
}

// Parse reads a definition.
func Parse(text string) (Definition, error) {
	d, err := parse(strings.TrimSpace(text))
	if err != nil {
		return Definition{}, fmt.Errorf("probe %q: %w", text, err)
	}
	return d, nil
}

func parse(text string) (d Definition, err error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' }) {
		return d, errors.New("it holds a control character")
	}
	point, args, _ := cutAny(text, " \t")
	if name, rest, found := cutAny(point, "=;"); found == '=' {
		if d.Group, d.Event, err = parseName(name); err != nil {
			return d, err
		}
		point = rest
	}
	if d.Point, err = parsePoint(point); err != nil {
		return d, err
	}
	for args = strings.TrimSpace(args); args != ""; args = strings.TrimSpace(args) {
		var word string
		word, args, _ = cutAny(args, " \t")
		arg, err := parseArg(word)
		if err != nil {
			return d, fmt.Errorf("argument %q: %w", word, err)
		}
		d.Args = append(d.Args, arg)
	}
	if len(d.Args) > maxArgs {
		return d, fmt.Errorf("more than %d arguments", maxArgs)
	}
	return d, nil
}

// cutAny cuts at the first of some characters that is neither quoted nor escaped. If there is none, found is 0.
func cutAny(s, chars string) (before, after string, found byte) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\\':
			i++
		case c == ':' && strings.HasPrefix(s[i:], "::"):
			i++ // two colons together are part of a C++ or Rust name
		case strings.IndexByte(chars, c) >= 0:
			return s[:i], s[i+1:], c
		}
	}
	return s, "", 0
}

// unquote drops quotes, and the backslashes before the grammar's own characters. Others are a glob's.
func unquote(s string) string {
	return strings.NewReplacer(`\=`, "=", `\@`, "@", `\+`, "+", `\:`, ":", `\;`, ";", `\%`, "%", `\ `, " ", `"`, "").Replace(s)
}

func isIdentifier(s string) bool {
	return s != "" && !isDigit(s[0]) && !strings.ContainsFunc(s, notWord)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func notWord(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func parseName(text string) (group, event string, err error) {
	names := strings.SplitN(text, ":", 2)
	for _, name := range names {
		if !isIdentifier(name) || len(name) > maxEventName {
			return "", "", fmt.Errorf("%q cannot name an event: use up to %d letters, digits and underscores", name, maxEventName)
		}
	}
	if len(names) == 1 {
		return "", text, nil
	}
	return names[0], names[1], nil
}

func parsePoint(text string) (Point, error) {
	p := Point{Text: text}
	if strings.Count(text, `"`)%2 != 0 {
		return p, errors.New("a quote is not closed")
	}
	if strings.HasPrefix(text, "%") || strings.HasPrefix(text, "sdt_") && isUSDTName(text) {
		return p, p.parseUSDT(strings.TrimPrefix(text, "%"))
	}
	head, rest, mark := cutAny(text, "@:+%;")
	name := unquote(head)
	_, _, functionMark := cutAny(strings.SplitN(text, ";", 2)[0], "@+%")
	switch {
	case name == "":
		return p, errors.New("no function, file or address is given")
	case mark != 0 && functionMark == 0 && head[0] != '"' && strings.Contains(name, "."):
		p.File = name
	case strings.HasPrefix(name, "0x"):
		var err error
		if p.Address, err = strconv.ParseUint(name, 0, 64); err != nil || p.Address == 0 {
			return p, fmt.Errorf("%s is not an address", name)
		}
	default:
		p.Function = name
	}
	for refined := false; mark != 0; {
		if mark != '@' && refined {
			return p, errors.New("a line, an offset, a pattern and %return exclude one another")
		}
		refined = refined || mark != '@'
		if mark == ';' {
			if p.Pattern = rest; rest == "" {
				return p, errors.New("no pattern follows the ;")
			}
			break
		}
		part, after, next := cutAny(rest, "@:+%;")
		if err := p.refine(mark, unquote(part)); err != nil {
			return p, err
		}
		rest, mark = after, next
	}
	if p.Address != 0 && (p.HasLine || p.Pattern != "" || p.File != "" || p.Offset != 0) {
		return p, errors.New("only %return can follow an address")
	}
	return p, nil
}

// refine parses the text after one of a point's separators, such as @ or +.
func (p *Point) refine(mark byte, part string) (err error) {
	switch mark {
	case '@':
		if p.File != "" || part == "" {
			return errors.New("one source file must follow the @")
		}
		if part != "*" { // which only says that a name with a dot is a function's
			p.File = part
		}
	case ':':
		line, err := strconv.ParseUint(part, 0, 31)
		if err != nil {
			return fmt.Errorf("%q is not a line number", part)
		}
		p.Line, p.HasLine = int(line), true
	case '+':
		if p.Offset, err = strconv.ParseUint(part, 0, 32); err != nil {
			return fmt.Errorf("%q is not an offset", part)
		}
	case '%':
		if p.Return = part == "return"; !p.Return {
			return fmt.Errorf("%%%s is not %%return", part)
		}
	}
	return nil
}

// isUSDTName tells sdt_PROVIDER:NAME from a line number in a function whose name starts with sdt_.
func isUSDTName(text string) bool {
	_, name, mark := cutAny(text, ":")
	return mark != 0 && name != "" && !isDigit(name[0])
}

func (p *Point) parseUSDT(text string) error {
	p.USDT = true
	p.Function, p.Binary, _ = strings.Cut(text, "@")
	if provider, name, ok := strings.Cut(p.Function, ":"); ok {
		p.Provider, p.Function = strings.TrimPrefix(provider, "sdt_"), name
	}
	if p.Function == "" {
		return errors.New("the USDT probe has no name")
	}
	return nil
}

var stepPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:\.|->)([\pL_][\pL\d_]*)|\[(-?\w+)\])`)
})

func parseArg(text string) (ArgSpec, error) {
	a := ArgSpec{Text: text}
	if name, rest, found := cutAny(text, "="); found != 0 {
		if !isIdentifier(name) || len(name) > maxArgName {
			return a, fmt.Errorf("a name is up to %d letters, digits and underscores", maxArgName)
		}
		a.Name, text = name, rest
	}
	text, a.User = strings.CutSuffix(text, "@user")
	what, kind, found := cutAny(text, ":")
	if a.Type = kind; what == "" || found != 0 && kind == "" {
		return a, errors.New("expected [NAME=]WHAT[:TYPE]")
	}
	switch {
	case what == "$params" || what == "$vars":
		if a.Variable = what; a.Name != "" || a.Type != "" {
			return a, fmt.Errorf("%s takes no name or type", what)
		}
		return a, nil
	case strings.HasPrefix(what, "$retval") && strings.ContainsAny(what, ".-["):
	case strings.IndexByte(`$%@+-\`, what[0]) >= 0:
		a.Raw = what
		return a, nil
	}
	end := strings.IndexAny(what, ".-[")
	if end < 0 {
		end = len(what)
	}
	if a.Variable = what[:end]; end == 0 || isDigit(what[0]) {
		return a, errors.New("expected a variable's name")
	}
	for rest := what[end:]; rest != ""; {
		m := stepPattern().FindStringSubmatch(rest)
		if m == nil {
			return a, fmt.Errorf("expected .MEMBER, ->MEMBER or [NUMBER] at %q", rest)
		}
		step := Step{Member: m[1]}
		if step.Member == "" {
			var err error
			if step.Index, err = strconv.ParseInt(m[2], 0, 32); err != nil {
				return a, fmt.Errorf("%q is not an index", m[2])
			}
		}
		a.Steps, rest = append(a.Steps, step), rest[len(m[0]):]
	}
	return a, nil
}

// parseRange reads "NAME[@FILE][:N[+COUNT|-M]]". NAME, a function or a file, is returned as the Function.
func parseRange(text string) (p Point, from, to int, err error) {
	const endless = 1 << 30
	head, span, found := cutAny(text, ":")
	name, file, _ := cutAny(head, "@")
	p = Point{Text: text, Function: unquote(name), File: strings.TrimSuffix(unquote(file), "*")}
	start, end, mark := cutAny(span, "+-")
	if to = endless; found != 0 {
		from, err = strconv.Atoi(start)
	}
	if mark != 0 && err == nil {
		if to, err = strconv.Atoi(end); mark == '+' {
			to += from - 1
		}
	}
	if err != nil || p.Function == "" || from > to || to > endless {
		return p, 0, 0, errors.New("expected FUNCTION[@FILE] or FILE, and then :N, :N-M or :N+COUNT")
	}
	return p, from, to, nil
}
