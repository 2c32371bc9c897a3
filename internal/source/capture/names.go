package capture

import (
	"errors"
	"fmt"
	"strings"
)

// commLength is how much of a process's name the kernel keeps.
const commLength = 15

// Names matches the name of a process against globs. It is an automaton with a
// bit for each state, which the kernel side runs without a branch.
type Names struct {
	start, stars, accept uint64
	steps                [256]uint64
}

// CompileNames takes globs with *, ? and [set]. A plain name is cut as the
// kernel cuts it.
func CompileNames(globs []string) (*Names, error) {
	n, state := &Names{}, uint64(1)
	for _, glob := range globs {
		if glob == "" {
			return nil, errors.New(`"" names no process`)
		}
		rest := glob
		if !strings.ContainsAny(glob, `*?[\`) {
			rest = glob[:min(len(glob), commLength)]
		}
		n.start |= state
		for rest != "" {
			if rest[0] == '*' {
				n.stars, rest = n.stars|state, rest[1:]
				continue
			}
			var ok bool
			if rest, ok = n.addStep(rest, state); !ok {
				return nil, fmt.Errorf("%q has an unclosed [ or ends in a backslash", glob)
			}
			state <<= 1
		}
		if state == 0 {
			return nil, fmt.Errorf("%q: the names have more than about 60 characters in all", glob)
		}
		n.accept |= state
		state <<= 1
	}
	return n, nil
}

// addStep lets the bytes that the start of glob matches leave state.
func (n *Names) addStep(glob string, state uint64) (rest string, ok bool) {
	var matches [256]bool
	negated := false
	switch rest = glob[1:]; glob[0] {
	case '?':
		negated = true
	case '\\':
		if rest == "" {
			return "", false
		}
		matches[rest[0]], rest = true, rest[1:]
	case '[':
		if negated = strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^"); negated {
			rest = rest[1:]
		}
		// A ] that comes first stands for itself.
		end := strings.IndexByte(rest[min(1, len(rest)):], ']') + 1
		if end == 0 {
			return "", false
		}
		for set := rest[:end]; set != ""; set = set[1:] {
			low, high := int(set[0]), int(set[0])
			if len(set) > 2 && set[1] == '-' {
				high, set = int(set[2]), set[2:]
			}
			for c := low; c <= high; c++ {
				matches[c] = true
			}
		}
		rest = rest[end+1:]
	default:
		matches[glob[0]] = true
	}
	for c, match := range matches {
		if match != negated {
			n.steps[c] |= state
		}
	}
	return rest, true
}
