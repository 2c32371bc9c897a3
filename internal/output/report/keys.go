package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/output"
)

// Key is something that tells the rows of a report apart.
type Key uint8

// The keys.
const (
	Comm Key = iota
	PID
	TID
	CPU
	Cgroup
	Object
	Symbol
	keyCount
)

var keys = [keyCount]struct {
	name, heading string
	// field is what samples need to have, and flag how to record that.
	field uint64
	flag  string
}{
	Comm:   {name: "comm", heading: "Command"},
	PID:    {name: "pid", heading: "PID"},
	TID:    {name: "tid", heading: "TID"},
	CPU:    {"cpu", "CPU", unix.PERF_SAMPLE_CPU, "--sample-cpu"},
	Cgroup: {"cgroup", "Cgroup", unix.PERF_SAMPLE_CGROUP, "--all-cgroups"},
	Object: {name: "dso", heading: "Shared Object"},
	Symbol: {name: "symbol", heading: "Symbol"},
}

// ParseKeys reads a list such as "comm,dso,symbol".
func ParseKeys(list string) (parsed []Key, err error) {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "sym" {
			name = "symbol"
		}
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("unknown key %q: use %s", name, strings.Join(names, ", "))
		}
		if !slices.Contains(parsed, Key(i)) {
			parsed = append(parsed, Key(i))
		}
	}
	return parsed, nil
}

func (p *Profile) checkKeys() error {
	for _, t := range p.trees {
		for _, k := range p.options.Keys {
			if key := keys[k]; key.field != 0 && !t.Has(key.field) {
				return fmt.Errorf("the samples of %s have no %s: record with %s", t.Name, key.name, key.flag)
			}
		}
	}
	return nil
}

// value returns a group's value for a key that comes before Object.
func (g *group) value(k Key) string {
	number := func(n uint32) string { return strconv.Itoa(int(int32(n))) }
	switch k {
	case Comm:
		return g.comm
	case PID:
		return number(g.pid)
	case TID:
		return number(g.tid)
	case CPU:
		return number(g.cpu)
	}
	return cmp.Or(g.cgroup, unknown)
}

// title is the name of a group's frame in a stack, or "" if the keys make no groups.
func (p *Profile) title(g *group) string {
	var parts []string
	for _, k := range p.options.Keys {
		switch k {
		case Comm, Cgroup:
			parts = append(parts, g.value(k))
		case PID, TID, CPU:
			parts = append(parts, keys[k].name+"="+g.value(k))
		}
	}
	return strings.Join(parts, " ")
}

// shown escapes text from a recording.
func shown(text string) string { return output.Names.Escape(text) }

// Selection picks samples. An empty list picks all.
type Selection struct {
	// Events has names, which may leave out their modifiers.
	Events, Comms []string
	PIDs, TIDs    []int
}

func (s *Selection) compile(f *samples.File) (func(*samples.Sample) bool, error) {
	events := slices.Repeat([]bool{len(s.Events) == 0}, len(f.Events))
	for _, wanted := range s.Events {
		var names []string
		found := false
		for i, e := range f.Events {
			rest, ok := strings.CutPrefix(e.Name, wanted)
			if ok && (rest == "" || rest[0] == ':' || rest[0] == '/') {
				events[i], found = true, true
			}
			names = append(names, e.Name)
		}
		if !found {
			return nil, fmt.Errorf("%s has no event %q, but %s", f.Name, wanted, strings.Join(names, ", "))
		}
	}
	return func(sample *samples.Sample) bool {
		return events[sample.Event.Index] && among(s.Comms, sample.Comm) && among(s.PIDs, int(sample.PID)) && among(s.TIDs, int(sample.TID))
	}, nil
}

func among[T comparable](list []T, v T) bool { return len(list) == 0 || slices.Contains(list, v) }
