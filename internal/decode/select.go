package decode

import (
	"fmt"
	"maps"
	glob "path"
	"slices"
	"strings"

	"sysreel/internal/abi"
)

// group is a set of the groups of syscalls.
type group uint16

const (
	groupFile   group = 1 << iota // takes the name of a file
	groupString                   // takes a string
	groupDesc                     // takes or returns a descriptor
	groupNetwork
	groupProcess
	groupSignal
	groupMemory
	groupIPC
	groupClock
	groupCreds
	groupIO // read and write, which perf counts among the file calls
)

var groupNames = map[string]group{
	"file": groupFile | groupIO, "string": groupString,
	"%file": groupFile, "%desc": groupDesc, "%network": groupNetwork, "%net": groupNetwork,
	"%process": groupProcess, "%signal": groupSignal, "%memory": groupMemory,
	"%ipc": groupIPC, "%clock": groupClock, "%creds": groupCreds,
}

// aliases are the names that perf takes from the kernel's entry points.
var aliases = map[string]string{
	"newfstat": "fstat", "newstat": "stat", "newlstat": "lstat", "newuname": "uname",
	"fstatat": "newfstatat", "sendfile64": "sendfile", "umount": "umount2",
}

// memberOf returns the groups of a call: those that it was given, and those of
// its arguments and result.
func (r *row) memberOf() group {
	g := r.groups
	for _, f := range r.fields {
		g |= f.kind.groups
	}
	if r.result != nil {
		g |= r.result.groups
	}
	return g
}

// Selection is a set of syscalls, by name and so for every ABI.
type Selection struct {
	// named holds what the expressions say of a call, which overrides unknown.
	named map[string]bool
	// unknown says that calls which no expression names are selected.
	unknown bool
}

func (s *Selection) has(name string) bool {
	if selected, ok := s.named[name]; ok {
		return selected
	}
	return s.unknown && name != ""
}

// hasWithin reports whether a call is selected when it is made through another.
func (s *Selection) hasWithin(outer, name string) bool {
	if selected, ok := s.named[name]; ok {
		return selected
	}
	return s.has(outer)
}

// Select reads the expressions of -e: lists of names, globs and groups, which
// add up. A list that starts with "!" is taken away from what the others select,
// or from all calls if there are no others; so is a later item that starts with
// "!". No expression selects all calls.
func Select(exprs []string) (*Selection, error) {
	s := &Selection{named: map[string]bool{}}
	var added bool
	var removed []string
	for _, expr := range exprs {
		list, negated := strings.CutPrefix(expr, "!")
		if qualifier, rest, ok := strings.Cut(list, "="); ok {
			if qualifier != "trace" && qualifier != "t" {
				return nil, fmt.Errorf("unknown qualifier %q in %q: only trace= is supported", qualifier+"=", expr)
			}
			list = rest
		}
		if rest, ok := strings.CutPrefix(list, "!"); ok {
			list, negated = rest, !negated
		}
		for item := range strings.SplitSeq(list, ",") {
			item, minus := strings.CutPrefix(strings.TrimSpace(item), "!")
			if item == "" {
				return nil, fmt.Errorf("empty syscall name in %q", expr)
			}
			if negated || minus {
				removed = append(removed, item)
				continue
			}
			added = true
			if err := s.set(item, true); err != nil {
				return nil, err
			}
		}
	}
	s.unknown = s.unknown || !added
	for _, item := range removed {
		if err := s.set(item, false); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Selection) set(item string, selected bool) error {
	switch item {
	case "none":
	case "all", "%all", "*":
		clear(s.named)
		s.unknown = selected
	default:
		names, err := expand(item)
		for _, name := range names {
			s.named[name] = selected
		}
		return err
	}
	return nil
}

// expand returns the calls that a name, glob or group stands for.
func expand(item string) (names []string, err error) {
	if g, ok := groupNames[item]; ok {
		for name, rows := range rowsByName() {
			if slices.ContainsFunc(rows, func(r *row) bool { return r.memberOf()&g != 0 }) {
				names = append(names, name)
			}
		}
		return names, nil
	}
	if strings.HasPrefix(item, "%") {
		return nil, fmt.Errorf("unknown group %q%s", item, suggest(item, slices.Collect(maps.Keys(groupNames))))
	}

	known := callNames()
	for _, name := range known {
		matched, err := glob.Match(item, name)
		if err != nil {
			return nil, fmt.Errorf("read glob %q: %w", item, err)
		}
		if matched {
			names = append(names, name)
		}
	}
	if name, ok := aliases[item]; ok {
		names = append(names, name)
	}
	switch {
	case len(names) > 0:
		return names, nil
	case strings.ContainsAny(item, "*?["):
		return nil, fmt.Errorf("no syscall matches %q", item)
	default:
		return nil, fmt.Errorf("unknown syscall %q%s", item, suggest(item, slices.AppendSeq(known, maps.Keys(groupNames))))
	}
}

// callNames returns the names of the calls of every ABI, some more than once.
func callNames() []string {
	names := slices.Collect(maps.Keys(rowsByName()))
	for id := range abi.Foreign {
		names = append(names, id.Syscalls()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// suggest names the candidate nearest to a misspelt word, if one is near.
func suggest(word string, candidates []string) string {
	slices.Sort(candidates)
	best, least := "", 2+len(word)/5
	for _, c := range candidates {
		if n := editDistance(strings.ToLower(word), c); n < least {
			best, least = c, n
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// editDistance counts the insertions, deletions, changes and swaps of
// neighbours that make b of a.
func editDistance(a, b string) int {
	older, last, now := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range now {
		now[j] = j
	}
	for i := range len(a) {
		older, last, now = last, now, older
		now[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			now[j+1] = min(change, last[j+1]+1, now[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				now[j+1] = min(now[j+1], older[j-1]+1)
			}
		}
	}
	return now[len(b)]
}
