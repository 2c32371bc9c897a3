package probe

import (
	"fmt"
	"strings"
)

// ParseFilter reads perf probe's filter on names: globs joined by !, & and |, with parentheses.
func ParseFilter(text string) (func(name string) bool, error) {
	return parseFilter(text, func(glob, name string) bool { return name == glob || Match(glob, name) })
}

// ParseEventFilter is ParseFilter for names such as GROUP:EVENT. A glob without a group is for all groups.
func ParseEventFilter(text string) (func(name string) bool, error) {
	return parseFilter(text, func(glob, name string) bool {
		if !strings.Contains(glob, ":") {
			_, name, _ = strings.Cut(name, ":")
		}
		return Match(glob, name)
	})
}

func parseFilter(text string, match func(glob, name string) bool) (func(name string) bool, error) {
	const longest = 4096
	p := filterParser{rest: text, bad: len(text) > longest, match: match}
	filter := p.joined('|')
	if p.bad || strings.TrimSpace(p.rest) != "" {
		return nil, fmt.Errorf("filter %q: expected globs with !, &, | and parentheses", text)
	}
	return filter, nil
}

type filterParser struct {
	rest  string
	bad   bool
	match func(glob, name string) bool
}

func (p *filterParser) take(c byte) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), string(c))
	return ok && !p.bad
}

func (p *filterParser) joined(operator byte) func(string) bool {
	var left func(string) bool
	if operator == '|' {
		left = p.joined('&')
	} else {
		left = p.operand()
	}
	if !p.take(operator) {
		return left
	}
	right := p.joined(operator)
	if operator == '|' {
		return func(name string) bool { return left(name) || right(name) }
	}
	return func(name string) bool { return left(name) && right(name) }
}

func (p *filterParser) operand() func(string) bool {
	switch {
	case p.take('!'):
		inner := p.operand()
		return func(name string) bool { return !inner(name) }
	case p.take('('):
		inner := p.joined('|')
		p.bad = !p.take(')')
		return inner
	}
	// A parenthesis that opens within a glob is part of it, as in Go's main.(*T).*
	end, depth := 0, 0
	for ; end < len(p.rest) && !strings.Contains("&| ", p.rest[end:end+1]) && (p.rest[end] != ')' || depth > 0); end++ {
		depth += strings.Count(p.rest[end:end+1], "(") - strings.Count(p.rest[end:end+1], ")")
	}
	glob := p.rest[:end]
	p.rest, p.bad = p.rest[end:], p.bad || end == 0
	return func(name string) bool { return p.match(glob, name) }
}
