package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Key is something that tells the rows of a report apart.
type Key uint8

// The keys. Those before Object describe threads, and the others code.
const (
	Comm Key = iota
	PID
	TID
	CPU
	Cgroup
	Object
	Symbol
	// These need the granularity Addresses.
	SourceLine
	SourceFile
)

var keyNames = []string{
	Comm: "comm", PID: "pid", TID: "tid", CPU: "cpu", Cgroup: "cgroup", Object: "dso", Symbol: "symbol", SourceLine: "srcline", SourceFile: "srcfile",
}

func (k Key) String() string { return keyNames[k] }

// ParseKeys reads a list such as "comm,dso,symbol".
func ParseKeys(list string) (parsed []Key, err error) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "sym" {
			name = "symbol"
		}
		i := slices.Index(keyNames, name)
		if i < 0 {
			return nil, fmt.Errorf("unknown key %q: use %s", name, strings.Join(keyNames, ", "))
		}
		if !slices.Contains(parsed, Key(i)) {
			parsed = append(parsed, Key(i))
		}
	}
	return parsed, nil
}

// Group is the threads that a profile's keys do not tell apart.
type Group struct {
	Comm, Cgroup  string
	PID, TID, CPU uint32
}

// only returns the part of g that the keys ask for.
func (g *Group) only(keys []Key) (part Group) {
	for _, k := range keys {
		switch k {
		case Comm:
			part.Comm = g.Comm
		case PID:
			part.PID = g.PID
		case TID:
			part.TID = g.TID
		case CPU:
			part.CPU = g.CPU
		case Cgroup:
			part.Cgroup = g.Cgroup
		}
	}
	return part
}

// Value returns the group's value for a key that describes threads.
func (g *Group) Value(k Key) string {
	number := func(n uint32) string { return strconv.Itoa(int(int32(n))) }
	switch k {
	case Comm:
		return g.Comm
	case PID:
		return number(g.PID)
	case TID:
		return number(g.TID)
	case CPU:
		return number(g.CPU)
	}
	return cmp.Or(g.Cgroup, Unknown)
}

// Title is the name of the group's frame in a stack, or "" if the keys make no groups.
func (g *Group) Title(keys []Key) string {
	var parts []string
	for _, k := range keys {
		switch k {
		case Comm, Cgroup:
			parts = append(parts, g.Value(k))
		case PID, TID, CPU:
			parts = append(parts, k.String()+"="+g.Value(k))
		}
	}
	return strings.Join(parts, " ")
}
