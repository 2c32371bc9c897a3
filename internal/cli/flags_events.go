package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/engine"
	"sysreel/internal/selection"
	"sysreel/internal/selection/filter"
)

// eventFlags are the flags that select what is traced: -e, --filter, -F,
// --syscalls and those of probes.
type eventFlags struct {
	// probesBefore is how many probes came before the last -e.
	probesBefore int
	lists        []selection.EventList
	major, minor bool
	syscalls     bool
	hits         hitFlags
	flags        *pflag.FlagSet
}

func (f *eventFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	add := action(func(text string) error {
		if handled, err := applyQualifier(flags, text); handled {
			return err
		}
		f.lists = append(f.lists, selection.EventList{Text: text})
		f.probesBefore = len(f.hits.requests)
		return nil
	})
	flags.VarP(add, "event", "e", "select a `LIST` of syscalls, globs, groups such as %file, and events such as sched:*; a leading ! negates the syscalls")
	flags.Var(add, "expr", "the same as -e `LIST`")
	flags.Lookup("expr").Hidden = true
	flags.Var(action(f.addFilter), "filter", "keep the events of the -e or --probe before it for which `EXPR` holds")
	flags.VarP(action(f.addFaults), "pf", "F", "show page faults of a `KIND`: maj, min or all")
	flags.Lookup("pf").NoOptDefVal = "maj"
	flags.BoolVar(&f.syscalls, "syscalls", false, "show all syscalls beside events, faults and probes")
	f.hits.register(flags)
}

func (f *eventFlags) addFilter(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	if probe := f.probeFor(text); probe != nil {
		probe.Filters = append(probe.Filters, text)
		return nil
	}
	if len(f.lists) == 0 {
		return errors.New("it belongs after the -e of its tracepoints, or after a --probe")
	}
	last := &f.lists[len(f.lists)-1]
	last.Filters = append(last.Filters, text)
	return nil
}

// probeFor returns the probe that a filter belongs to, or nil if it belongs to the last -e.
// A -e with tracepoints keeps a filter that names none of the probe's arguments.
func (f *eventFlags) probeFor(text string) *engine.ProbeRequest {
	if len(f.hits.requests) == f.probesBefore {
		return nil
	}
	last := &f.hits.requests[len(f.hits.requests)-1]
	if len(f.lists) > 0 && strings.Contains(f.lists[len(f.lists)-1].Text, ":") &&
		!slices.ContainsFunc(filterNames(text), last.Fetches) {
		return nil
	}
	return last
}

// filterNames returns the names that a filter tests, or none if it is malformed.
func filterNames(text string) (names []string) {
	if e, err := filter.ParseFields(text); err == nil {
		_ = e.Resolve(func(t filter.Test) (string, error) {
			names = append(names, t.Name)
			return t.Operand, nil
		})
	}
	return names
}

var faultKinds = []string{"maj", "min", "all"}

func (f *eventFlags) addFaults(kind string) error {
	if !slices.Contains(faultKinds, kind) {
		return errors.New("want maj, min or all")
	}
	f.major, f.minor = f.major || kind != "min", f.minor || kind != "maj"
	return nil
}

func (f *eventFlags) apply(c *engine.Config) error {
	s := &c.Selection
	s.Events, s.MajorFaults, s.MinorFaults = f.lists, f.major, f.minor
	if f.flags.Changed("syscalls") {
		s.Syscalls = &f.syscalls
	}
	err := f.hits.check(f.flags.Changed("tls"))
	c.Probes = engine.Probes{Requests: f.hits.requests, Scope: f.hits.scope}
	return err
}
