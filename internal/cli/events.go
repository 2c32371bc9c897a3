package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/perfevent"
)

// eventFlags are the flags that select what is traced: -e, --filter, -F,
// --syscalls and those of probes.
type eventFlags struct {
	lists        []eventList
	major, minor bool
	syscalls     bool
	hits         hitFlags
	flags        *pflag.FlagSet
	// without is a further expression, which only takes syscalls away.
	without string
}

// eventList is one -e, with the --filter flags that follow it.
type eventList struct {
	text    string
	filters []string
}

func (f *eventFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	add := action(func(text string) error {
		f.add(text)
		return nil
	})
	flags.VarP(add, "event", "e", "select a `LIST` of syscalls, globs, groups such as %file, and events such as sched:*; a leading ! negates the syscalls")
	flags.Var(add, "expr", "the same as -e `LIST`")
	flags.Lookup("expr").Hidden = true
	flags.Var(action(f.addFilter), "filter", "keep the tracepoints of the -e before it for which `EXPR` holds")
	flags.VarP(action(f.addFaults), "pf", "F", "show page faults of a `KIND`: maj, min or all")
	flags.Lookup("pf").NoOptDefVal = "maj"
	flags.BoolVar(&f.syscalls, "syscalls", false, "show all syscalls beside events, faults and probes")
	f.hits.register(flags)
}

// add is as -e; it serves trace.add_events too.
func (f *eventFlags) add(list string) { f.lists = append(f.lists, eventList{text: list}) }

func (f *eventFlags) addFilter(filter string) error {
	if len(f.lists) == 0 {
		return errors.New("it belongs after the -e of its tracepoints")
	}
	if strings.TrimSpace(filter) == "" {
		return errors.New("it is empty")
	}
	last := &f.lists[len(f.lists)-1]
	last.filters = append(last.filters, filter)
	return nil
}

var faultKinds = []string{"maj", "min", "all"}

func (f *eventFlags) addFaults(kind string) error {
	if !slices.Contains(faultKinds, kind) {
		return errors.New("want maj, min or all")
	}
	f.major, f.minor = f.major || kind != "min", f.minor || kind != "maj"
	return nil
}

// splitList cuts an -e at the commas that are not among an event's /terms/.
func splitList(list string) (items []string) {
	start, inTerms := 0, false
	for i := range len(list) {
		switch {
		case list[i] == '/' && i > start:
			inTerms = !inTerms
		case list[i] == ',' && !inTerms:
			items, start = append(items, list[start:i]), i+1
		}
	}
	return append(items, list[start:])
}

// separate returns the list's expression for decode.Select, which may be "", and
// its perf events.
func (l *eventList) separate() (syscalls string, events []string, err error) {
	rest, negated := strings.CutPrefix(l.text, "!")
	var names []string
	for i, item := range splitList(rest) {
		name, minus := strings.CutPrefix(strings.TrimSpace(item), "!")
		switch {
		case !perfevent.Names(name) || strings.HasPrefix(name, "trace=") || strings.HasPrefix(name, "t="):
			names = append(names, item)
		case minus || negated && i == 0:
			return "", nil, fmt.Errorf("-e %q: ! leaves out syscalls, and %s is an event", l.text, name)
		default:
			events = append(events, name)
		}
	}
	if syscalls = strings.Join(names, ","); len(names) > 0 && syscalls == "" {
		return "", nil, fmt.Errorf("empty name in -e %q", l.text)
	} else if negated {
		syscalls = "!" + syscalls
	}
	return syscalls, events, nil
}

// notOurs leaves out the syscalls by which a thread enters a probe.
const notOurs = "!uprobe,uretprobe"

// choose checks the flags against the syscall table and tracefs. stacks is what
// --call-graph and --max-stack give every sample.
func (f *eventFlags) choose(stacks perfevent.Stacks) (*eventSources, error) {
	if err := f.hits.check(); err != nil {
		return nil, err
	}
	s := &eventSources{}
	var catalog tracepointCatalog
	defer catalog.close()
	var exprs []string
	for _, list := range f.lists {
		syscalls, events, err := list.separate()
		if err != nil {
			return nil, err
		}
		if syscalls != "" {
			exprs = append(exprs, syscalls)
		}
		filtered := false
		for _, text := range events {
			specs, err := catalog.expand(text, stacks)
			if err != nil {
				return nil, err
			}
			for _, spec := range specs {
				filtered = filtered || spec.Tracepoint()
				s.add(spec, list.filters)
			}
		}
		if len(list.filters) > 0 && !filtered {
			return nil, fmt.Errorf("--filter %q: -e %s has no tracepoint; for syscalls there are --path, --errno and --duration", list.filters[0], list.text)
		}
	}
	if f.major {
		s.add(perfevent.Faults(event.MajorFault, stacks), nil)
	}
	if f.minor {
		s.add(perfevent.Faults(event.MinorFault, stacks), nil)
	}

	probes := len(f.hits.requests) > 0
	s.syscalls = len(exprs) > 0 || len(s.specs) == 0 && !probes
	if f.flags.Changed("syscalls") {
		if s.syscalls = f.syscalls; !f.syscalls && len(s.specs) == 0 && !probes {
			return nil, errors.New("nothing to trace: no syscalls, no events and no faults")
		}
	}
	if f.without != "" {
		exprs = append(exprs, f.without)
	}
	if probes {
		exprs = append(exprs, notOurs)
	}
	selection, err := decode.Select(exprs)
	if err != nil {
		return nil, catalog.improve(err)
	}
	if s.selection = selection; !s.syscalls {
		s.selection, err = decode.Select([]string{"none"})
	}
	return s, err
}
