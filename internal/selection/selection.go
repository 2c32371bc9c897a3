package selection

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sysreel/internal/decode"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// Selection says which events a trace holds, whether it is live or replayed.
// [Selection.Live] compiles it for the kernel and [Selection.Recorded] for a file.
// Neither changes it. The zero value selects every syscall of a command.
type Selection struct {
	Targets

	// Events add up. With none, and no faults or probes, every syscall is selected.
	Events                   []EventList
	MajorFaults, MinorFaults bool
	// Requests selects those of application protocols. Like events, they take the place of syscalls.
	Requests bool
	// Syscalls, unless it is nil, overrides whether any syscalls are selected.
	Syscalls *bool
	// NoIdle leaves out the syscalls that only wait.
	NoIdle bool
	// Result and Statuses select calls by how they end. Statuses is nil for all.
	Result   capture.Filter
	Statuses *Statuses
	// Signals, unless it is nil, selects the signals among the lines. NoExits leaves out
	// the exits that no signal has caused.
	Signals *Signals
	NoExits bool

	// Delay hides the start of the trace. Timeout, unless it is 0, ends the trace
	// that long after the delay.
	Delay, Timeout time.Duration

	// Options are the filters that user space applies, to both kinds of trace.
	Options
}

// Targets select threads. The fields narrow one another, and the values of one
// field add up. Cgroups, Units and the containers count as one field.
type Targets struct {
	// Processes and Threads are selected with their descendants, unless NoInherit is set.
	Processes, Threads []int
	NoInherit          bool
	// All selects every process, even if no other field is set.
	All bool

	CPUs []int
	UID  *uint32
	// Names are globs for the name of a process.
	Names          []string
	Cgroups, Units []string
	// Containers has ids and globs for names, and Pods has globs such as "web-*" and "shop/web-*".
	// Those two and Namespaces narrow one another.
	Containers, Pods, Namespaces []string
	// Excluded holds ids of processes and threads. Their children are not excluded.
	Excluded []int
}

// Named reports whether any target is given by its id.
func (t *Targets) Named() bool { return len(t.Processes)+len(t.Threads) > 0 }

// Narrowed reports whether CPUs, names or cgroups are given.
func (t *Targets) Narrowed() bool {
	return len(t.CPUs)+len(t.Names)+len(t.Cgroups)+len(t.Units)+len(t.Containers)+len(t.Pods)+len(t.Namespaces) > 0
}

// Attaches reports whether processes that already run are selected.
func (t *Targets) Attaches() bool { return t.All || t.UID != nil || t.Named() || t.Narrowed() }

// OneThread reports whether the trace can only ever have a single thread.
func (t *Targets) OneThread() bool {
	return t.NoInherit && len(t.Processes) == 0 && len(t.Threads) == 1
}

func (t *Targets) compileNames() (*capture.Names, error) {
	if len(t.Names) == 0 {
		return nil, nil
	}
	names, err := capture.CompileNames(t.Names)
	if err != nil {
		return nil, &FieldError{Field: "Names", Err: err}
	}
	return names, nil
}

// FieldError is an error in one field of a configuration. A client can put its own
// name for the field, such as a flag, in the place of Field.
type FieldError struct {
	// Field is the field's name in Go.
	Field string
	// Value is the value at fault, ready to print. It is "" if Err quotes the value.
	Value string
	Err   error
}

func (e *FieldError) Error() string {
	return strings.TrimSpace(e.Field+" "+e.Value) + ": " + e.Err.Error()
}

func (e *FieldError) Unwrap() error { return e.Err }

// ErrNothingToFilter says that a list has filters and no event with fields.
var ErrNothingToFilter = errors.New("has no tracepoint")

// Filtered reports whether some calls of the targets may be left out.
func (s *Selection) Filtered() bool {
	return len(s.Events) > 0 || s.NoIdle || s.selectsResults() || len(s.CPUs) > 0 || s.Active()
}

// FiltersOnlySyscalls reports whether a filter is set that no other event is subject to.
func (s *Selection) FiltersOnlySyscalls() bool {
	r := &s.Result
	return !s.Requests && (r.Failure || r.Success || len(r.Errnos) > 0 || s.Statuses != nil) || len(s.Paths) > 0 || s.NoIdle
}

// hidesNotices reports whether signals and exits are left out of the lines. They
// are when a filter on results, paths or stacks is set, unless signals are asked for.
func (s *Selection) hidesNotices() bool {
	return s.Signals == nil && (s.selectsResults() || len(s.Paths) > 0 || s.MinStack > 0)
}

// EventList is a list of syscalls and events, separated by commas, with the
// filters that its tracepoints must pass.
type EventList struct {
	Text    string
	Filters []string
}

// Items cuts the list at the commas that are neither among an event's /terms/ nor in
// a regular expression's {m,n}.
func (l *EventList) Items() []string { return splitList(l.Text) }

func splitList(list string) (items []string) {
	start, enclosed := 0, false
	for i := range len(list) {
		switch c := list[i]; {
		case c == ',' && !enclosed:
			items, start = append(items, list[start:i]), i+1
		case c == '/' && !isRegexp(list[start:]):
			enclosed = !enclosed
		case (c == '{' || c == '}') && isRegexp(list[start:]):
			enclosed = c == '{'
		}
	}
	return append(items, list[start:])
}

// cutQualifier removes the trace= by which strace says that a list names syscalls.
func cutQualifier(item string) (rest string, found bool) {
	if qualifier, rest, _ := strings.Cut(item, "="); qualifier != item && (qualifier == "trace" || qualifier == "t") {
		return rest, true
	}
	return item, false
}

// isRegexp reports whether an item is a regular expression for syscalls, such as /^open.
func isRegexp(item string) bool {
	const marks = "!? "
	item, _ = cutQualifier(strings.TrimLeft(item, marks))
	return strings.HasPrefix(strings.TrimLeft(item, marks), "/")
}

// separate returns the list's expression for decode.Select, which may be "", and
// its perf events.
func (l *EventList) separate() (syscalls string, events []string, err error) {
	rest, negated := strings.CutPrefix(l.Text, "!")
	var names []string
	for i, item := range splitList(rest) {
		name, minus := strings.CutPrefix(strings.TrimSpace(item), "!")
		switch _, qualified := cutQualifier(name); {
		case qualified || isRegexp(name) || !perfevent.Names(name):
			names = append(names, item)
		case minus || negated && i == 0:
			return "", nil, l.fault(fmt.Errorf("! leaves out syscalls, and %s is an event", name))
		default:
			events = append(events, name)
		}
	}
	if syscalls = strings.Join(names, ","); len(names) > 0 && syscalls == "" {
		return "", nil, l.fault(errors.New("empty name"))
	} else if negated {
		syscalls = "!" + syscalls
	}
	return syscalls, events, nil
}

func (l *EventList) fault(err error) error {
	return &FieldError{"Events", fmt.Sprintf("%q", l.Text), err}
}

// eachList gives add the events of each list, with its filters, and returns what
// the lists say of syscalls. add reports whether any of the events has fields.
func (s *Selection) eachList(add func(events, filters []string) (hasFields bool, err error)) (exprs []string, err error) {
	for _, list := range s.Events {
		syscalls, events, err := list.separate()
		if err != nil {
			return nil, err
		}
		if syscalls != "" {
			exprs = append(exprs, syscalls)
		}
		if hasFields, err := add(events, list.Filters); err != nil {
			return nil, err
		} else if len(list.Filters) > 0 && !hasFields {
			return nil, &FieldError{"Filters", fmt.Sprintf("%q", list.Filters[0]), fmt.Errorf("%s %w", list.Text, ErrNothingToFilter)}
		}
	}
	return exprs, nil
}

// selectSyscalls returns the selected syscalls, and whether there can be any.
// others says that events, faults or probes are selected, which then take the place
// of the syscalls unless exprs names some. without only takes syscalls away.
func (s *Selection) selectSyscalls(exprs []string, others bool, without ...string) (*decode.Selection, bool, error) {
	wanted := len(exprs) > 0 || !others
	if s.Syscalls != nil {
		wanted = *s.Syscalls
	}
	if s.NoIdle {
		without = append(without, NotIdle)
	}
	syscalls, err := decode.Select(slices.Concat(exprs, without))
	if err == nil && !wanted {
		syscalls, err = decode.Select([]string{"none"})
	}
	return syscalls, wanted, err
}
