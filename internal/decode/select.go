package decode

import (
	"fmt"
	"maps"
	glob "path"
	"regexp"
	"slices"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/spelling"
)

// group is a set of the groups of syscalls.
type group uint32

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
	groupStat
	groupLstat
	groupFstat // fstat and the calls that take a directory, statx among them
	groupStatfs
	groupFstatfs
	groupUstat
	groupPure // takes no argument and cannot fail
)

var groupNames = map[string]group{
	"file": groupFile | groupIO, "string": groupString,
	"%file": groupFile, "%desc": groupDesc, "%network": groupNetwork, "%net": groupNetwork,
	"%process": groupProcess, "%signal": groupSignal, "%memory": groupMemory,
	"%ipc": groupIPC, "%clock": groupClock, "%creds": groupCreds, "%pure": groupPure,
	"%stat": groupStat, "%lstat": groupLstat, "%fstat": groupFstat, "%%stat": groupStat | groupLstat | groupFstat,
	"%statfs": groupStatfs, "%fstatfs": groupFstatfs, "%%statfs": groupStatfs | groupFstatfs | groupUstat,
}

// bareGroups are the groups that strace's trace= also takes without their %.
var bareGroups = []string{"desc", "ipc", "memory", "network", "process", "signal"}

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
	// named says, for each call that an expression names, whether it is selected.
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

// Select reads the expressions of -e: lists of names, globs, groups and
// /regular expressions, which add up. A list that starts with "!" is taken away from what the others select,
// or from all calls if there are no others; so is a later item that starts with
// "!". No expression selects all calls.
func Select(exprs []string) (*Selection, error) {
	s := &Selection{named: map[string]bool{}}
	var added bool
	var removed []string
	for _, expr := range exprs {
		list, negated := strings.CutPrefix(expr, "!")
		qualifier, rest, qualified := strings.Cut(list, "=")
		if qualified {
			if qualifier != "trace" && qualifier != "t" {
				return nil, fmt.Errorf("unknown qualifier %q in %q: only trace= is supported", qualifier+"=", expr)
			}
			list = rest
		}
		if rest, ok := strings.CutPrefix(list, "!"); ok {
			list, negated = rest, !negated
		}
		for _, item := range splitItems(list) {
			item, minus := strings.CutPrefix(strings.TrimSpace(item), "!")
			if item == "" {
				return nil, fmt.Errorf("empty syscall name in %q", expr)
			}
			if qualified {
				item = fromStrace(item)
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

// splitItems cuts a list at its commas, except those in a regular expression's {m,n}.
func splitItems(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if last := len(items) - 1; last >= 0 && strings.Count(items[last], "{") > strings.Count(items[last], "}") {
			items[last] += "," + item
		} else {
			items = append(items, item)
		}
	}
	return items
}

// fromStrace translates the items that mean something else after trace=.
func fromStrace(item string) string {
	if slices.Contains(bareGroups, item) {
		return "%" + item
	}
	// A leading ? says that the item may match nothing.
	if optional, ok := strings.CutPrefix(item, "?"); ok && optional != "" {
		if _, err := expand(optional); err != nil {
			return "none"
		}
		return optional
	}
	return item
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

// expand returns the calls that a name, glob, group or regular expression stands for.
func expand(item string) (names []string, err error) {
	if g, ok := groupNames[item]; ok {
		for r := range everyRow {
			if r.memberOf()&g != 0 {
				names = append(names, r.name)
			}
		}
		return names, nil
	}
	if pattern, ok := strings.CutPrefix(item, "/"); ok {
		return matchRegexp(strings.TrimSuffix(pattern, "/"))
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
	if isOperation(item) {
		names = append(names, item)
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

// matchRegexp returns the calls whose names hold a match of the pattern.
func matchRegexp(pattern string) ([]string, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("read /%s/: %w", pattern, err)
	}
	names := slices.DeleteFunc(callNames(), func(name string) bool { return !re.MatchString(name) })
	if len(names) == 0 {
		return nil, fmt.Errorf("no syscall matches /%s/", pattern)
	}
	return names, nil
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
	var names []string
	for r := range everyRow {
		names = append(names, r.name)
	}
	for id := range abi.Foreign {
		names = append(names, id.Syscalls()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// everyRow yields the rows of the table, and those of the calls that exist only
// as a case of a multiplexer, such as i386's recv.
func everyRow(yield func(*row) bool) {
	for _, family := range families {
		for _, r := range family {
			if !yield(r) {
				return
			}
			for _, c := range r.cases {
				if c.name != "" && !c.borrow && !yield(c) {
					return
				}
			}
		}
	}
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
		table := opcodes()
		if uint(c.Nr) >= uint(len(table)) {
			return s.hasOperation(&opcode{})
		}
		return s.hasOperation(&table[c.Nr])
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

// hasOperation reports whether an io_uring operation is selected: by its own name,
// by a syscall that it mirrors, or by io_uring_enter. Its name takes it away only
// if that is not also a syscall's.
func (s *Selection) hasOperation(op *opcode) bool {
	if op.operation != nil {
		if selected, ok := s.named[op.shape.name]; selected || ok && rowsByName()[op.shape.name] == nil {
			return selected
		}
		for name := range strings.FieldsSeq(op.mirrors) {
			if s.has(name) {
				return true
			}
		}
	}
	return s.has("io_uring_enter")
}

// Groups returns the names of the groups of syscalls, sorted.
func Groups() []string { return slices.Sorted(maps.Keys(groupNames)) }
