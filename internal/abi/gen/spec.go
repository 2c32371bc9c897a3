package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// family is one spec file.
type family struct {
	headers []string
	sets    []set
}

type set struct {
	name, prefix string
	words        []string
}

// member is a constant before its evaluation.
type member struct{ name, expr string }

type constant struct {
	name  string
	value uint64
}

func parseSpec(text string) (*family, error) {
	var f family
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case (line[0] == '\t' || line[0] == ' ') && len(f.sets) > 0:
			s := &f.sets[len(f.sets)-1]
			s.words = append(s.words, words...)
		case words[0] == "include":
			f.headers = append(f.headers, words[1:]...)
		case words[0] == "set" && len(words) == 3:
			f.sets = append(f.sets, set{name: words[1], prefix: strings.TrimPrefix(words[2], "-")})
		default:
			return nil, fmt.Errorf(`line %d: want "include HEADER...", "set NAME PREFIX" or a set's indented members`, i+1)
		}
	}
	return &f, nil
}

// resolve returns the constants of each set for each target.
func (f *family) resolve(cc *compiler, sys *xsys) ([][len(targets)][]constant, error) {
	var declared [len(targets)][]string
	inHeaders := map[string]bool{}
	for t := range targets {
		var err error
		if declared[t], err = cc.declared(targets[t], f.headers); err != nil {
			return nil, err
		}
		for _, name := range declared[t] {
			inHeaders[name] = true
		}
	}

	sets := make([][len(targets)][]constant, len(f.sets))
	used := map[string]bool{}
	for t := range targets {
		src := source{declared: declared[t], used: used, fallback: func(name string) string {
			if inHeaders[name] {
				return ""
			}
			return sys.constants[t][name]
		}}
		var exprs []string
		for i, s := range f.sets {
			for _, m := range src.expand(s) {
				sets[i][t] = append(sets[i][t], constant{name: m.name})
				exprs = append(exprs, m.expr)
			}
		}
		values, err := cc.evaluate(targets[t], f.headers, exprs)
		if err != nil {
			return nil, err
		}
		for i := range sets {
			for j := range sets[i][t] {
				sets[i][t][j].value, values = values[0], values[1:]
			}
		}
	}

	var unused []string
	for i, s := range f.sets {
		unused = append(unused, slices.DeleteFunc(slices.Clone(s.words), func(w string) bool { return used[w] })...)
		if len(unused) == 0 && len(slices.Concat(sets[i][:]...)) == 0 {
			return nil, fmt.Errorf("set %s is empty", s.name)
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("no ABI has %s", strings.Join(unused, " "))
	}
	return sets, nil
}

// source is where one target's constants come from.
type source struct {
	declared []string                 // by the headers, in order
	fallback func(name string) string // an expression, or ""
	used     map[string]bool          // the words that matched a name
}

// expand returns the members of s. A name that comes twice keeps its first place.
func (src *source) expand(s set) []member {
	var members []member
	for _, word := range s.words {
		if pattern, ok := strings.CutPrefix(word, "!"); ok {
			before := len(members)
			members = slices.DeleteFunc(members, func(m member) bool { return matches(pattern, m.name) })
			src.used[word] = src.used[word] || len(members) < before
			continue
		}
		for _, m := range src.lookUp(word, s.prefix) {
			src.used[word] = true
			if !slices.ContainsFunc(members, func(o member) bool { return o.name == m.name }) {
				members = append(members, m)
			}
		}
	}
	return members
}

func (src *source) lookUp(word, prefix string) []member {
	if name, expr, ok := strings.Cut(word, "="); ok {
		return []member{{name, expr}}
	}
	if expr := src.fallback(word); expr != "" {
		return []member{{word, expr}}
	}
	names, pattern := src.declared, word
	first, last, isRange := strings.Cut(word, "..")
	if isRange {
		from, to := slices.Index(names, first), slices.Index(names, last)
		if from < 0 || to < from {
			return nil
		}
		names, pattern = names[from:to+1], prefix+"*"
	}
	var members []member
	for _, name := range names {
		if name == first || name == last || matches(pattern, name) {
			members = append(members, member{name, name})
		}
	}
	return members
}

// matches treats a malformed pattern as one that matches nothing, which
// resolve reports.
func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
