package report

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
)

// A fieldSet has a bit for each column of a list of samples.
type fieldSet uint32

const (
	showComm fieldSet = 1 << iota
	showPID
	showTID
	showCPU
	showMode
	showTimeOfDay
	showTime
	showPeriod
	showEvent
	showTrace
	showAddr
	showIP
	showSymbol
	showOffset
	showObject
	showLine
)

// FieldNames are perf's names for the columns, in the order of their bits.
const FieldNames = "comm pid tid cpu misc tod time period event trace addr ip sym symoff dso srcline"

// eventTypes are perf's names for the types of event, by their numbers. Those of other PMUs count as raw.
const eventTypes = "hw sw trace cache raw break"

// Fields is the choice of columns that perf's -F makes. The zero value is the default.
type Fields struct{ changes []fieldChange }

type fieldChange struct {
	eventType      int // or -1 for all
	replaces       bool
	added, removed fieldSet
}

// UnknownFieldError is the name of a field that Fields.Set does not know.
type UnknownFieldError string

func (e UnknownFieldError) Error() string {
	return fmt.Sprintf("unknown field %q: use %s", string(e), strings.ReplaceAll(FieldNames, " ", ", "))
}

// Set takes a list such as "comm,pid", "+pid,-period" or "trace:time,trace".
func (f *Fields) Set(list string) error {
	c := fieldChange{eventType: -1}
	if kind, rest, typed := strings.Cut(list, ":"); typed {
		if c.eventType, list = slices.Index(strings.Fields(eventTypes), kind), rest; c.eventType < 0 {
			return fmt.Errorf("unknown type of event %q: use hw, sw, trace, raw or break", kind)
		}
	}
	names, signed := strings.FieldsFunc(list, func(r rune) bool { return r == ',' }), 0
	for _, name := range names {
		bare := strings.TrimLeft(name, "+-")
		bit := slices.Index(strings.Fields(FieldNames), bare)
		if bit < 0 {
			return UnknownFieldError(bare)
		}
		if bare != name {
			signed++
		}
		if name[0] == '-' {
			c.removed |= 1 << bit
		} else {
			c.added |= 1 << bit
		}
	}
	if c.replaces = signed == 0; signed > 0 && signed < len(names) {
		return fmt.Errorf("%q mixes two forms: list all fields, or give each a + or a -", list)
	}
	f.changes = append(f.changes, c)
	return nil
}

// NeedLines reports whether source lines may be shown.
func (f *Fields) NeedLines() bool {
	return slices.ContainsFunc(f.changes, func(c fieldChange) bool { return c.added&showLine != 0 })
}

// of returns the columns of an event, and those among them that were asked for by name.
func (f *Fields) of(e *perfdata.Event, stacks bool) (set, named fieldSet) {
	const code = showIP | showSymbol | showOffset | showObject
	switch set = showComm | showTID | showCPU | showTime | showEvent; {
	case !e.Tracepoint():
		set |= showPeriod | code
	case stacks:
		set |= showTrace | code
	default:
		set |= showTrace
	}
	eventType := int(e.Type)
	if e.Type == unix.PERF_TYPE_HW_CACHE {
		eventType = unix.PERF_TYPE_HARDWARE
	} else if e.Type >= unix.PERF_TYPE_MAX {
		eventType = unix.PERF_TYPE_RAW
	}
	for _, c := range f.changes {
		if c.eventType >= 0 && c.eventType != eventType {
			continue
		}
		if c.replaces {
			set, named = 0, 0
		}
		set, named = (set|c.added)&^c.removed, (named|c.added)&^c.removed
	}
	if !e.Tracepoint() {
		set &^= showTrace
	}
	return set, named
}

// recordedFields are the columns that a recording may lack, with the options of record that add them.
var recordedFields = [...]struct {
	fields     fieldSet
	sampleType uint64
	name, flag string
}{
	{showCPU, unix.PERF_SAMPLE_CPU, "cpu", "--sample-cpu"},
	{showTime | showTimeOfDay, unix.PERF_SAMPLE_TIME, "time", "-T"},
	{showAddr, unix.PERF_SAMPLE_ADDR, "addr", "-d"},
}
