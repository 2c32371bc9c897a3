package decode

import (
	"fmt"
	"maps"
	glob "path"
	"slices"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/spelling"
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
		return nil, fmt.Errorf("unknown group %q%s", item, spelling.Suggest(item, slices.Collect(maps.Keys(groupNames))))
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
		return nil, &UnknownError{item, spelling.Suggest(item, slices.AppendSeq(known, maps.Keys(groupNames)))}
	}
}

// UnknownError is for a name that is no syscall's.
type UnknownError struct {
	Name string
	// Suggestion ends the message. It is "" if no name is near.
	Suggestion string
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("unknown syscall %q%s", e.Name, e.Suggestion)
}

// callNames returns the names of the calls of every ABI, some more than once.
func callNames() []string {
	names := slices.Collect(maps.Keys(rowsByName()))
	for id := range abi.Foreign {
		names = append(names, id.Syscalls()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Has reports whether the syscall of that name exists and is selected.
func (s *Selection) Has(name string) bool { return s.has(name) && slices.Contains(callNames(), name) }

// Listed returns the selected calls in order, or, with allBut, those that are not.
func (s *Selection) Listed() (names []string, allBut bool) {
	for name, selected := range s.named {
		if selected != s.unknown {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, s.unknown
}

// Selects reports whether a capture with that selection would have taken c.
func (d *Decoder) Selects(s *Selection, c *event.Call) bool {
	if c.Uring {
		if s.has("io_uring_enter") {
			return true
		}
		table := opcodes()
		return uint(c.Nr) < uint(len(table)) && table[c.Nr].operation != nil && slices.ContainsFunc(strings.Fields(table[c.Nr].mirrors), s.has)
	}
	outer := c.ABI.Syscall(c.Nr)
	if outer == "" {
		return s.unknown
	}
	if resumed := d.Resumes(c); resumed != "" && s.has(resumed) {
		return true
	}
	return s.hasWithin(outer, d.Name(c))
}

// Groups returns the names of the groups of syscalls, sorted.
func Groups() []string { return slices.Sorted(maps.Keys(groupNames)) }
