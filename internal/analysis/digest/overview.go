package digest

import (
	"cmp"
	"encoding/binary"
	"slices"

	"sysreel/internal/event"
)

const (
	// maxSlices is even. When time outgrows them, they are joined in pairs.
	maxSlices  = 240
	firstWidth = 1000
	// A program can make up syscall numbers, so their tables have limits too.
	maxSyscalls = 1024
	maxFailures = 1024

	slowestEach  = 10
	examplesEach = 3
)

// overview folds calls by time, by duration and by error.
type overview struct {
	spell  Speller
	slices [maxSlices]event.Slice
	width  uint64

	slowest           *table[[]event.Example] // by syscall; the longest call first
	failures, reasons *failures
	key               []byte
}

func newOverview(spell Speller) *overview {
	o := &overview{spell: spell, width: firstWidth, failures: newFailures(), reasons: newFailures()}
	o.slowest = newTable(limits{maxSyscalls, maxText}, func(*[]event.Example) {}, func(calls *[]event.Example) uint64 { return (*calls)[0].Duration })
	return o
}

// failures counts failed calls by syscall, error and perhaps reason.
type failures struct {
	*table[event.Failure]
	other uint64
}

func newFailures() *failures {
	t := &failures{}
	t.table = newTable(limits{maxFailures, maxText}, func(f *event.Failure) { t.other += f.Count }, func(f *event.Failure) uint64 { return f.Count })
	return t
}

func (t *failures) sorted() (rows []event.Failure) {
	for _, e := range t.entries {
		rows = append(rows, e.row)
	}
	slices.SortFunc(rows, func(a, b event.Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Errno, b.Errno), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Why, b.Why))
	})
	return rows
}

// slice returns the slice that holds a time, which is counted from the start.
func (o *overview) slice(at uint64) *event.Slice {
	for at/o.width >= maxSlices {
		var joined [maxSlices]event.Slice
		for i, s := range o.slices {
			j := &joined[i/2]
			for topic, n := range s.Events {
				j.Events[topic] += n
			}
			j.Failed, j.Lost, j.MaybeMissed = j.Failed+s.Failed, j.Lost+s.Lost, j.MaybeMissed || s.MaybeMissed
		}
		o.slices, o.width = joined, 2*o.width
	}
	return &o.slices[at/o.width]
}

func (o *overview) add(c *call, at uint64) {
	slice := o.slice(at)
	slice.Events[c.topic()]++
	if c.errno != 0 {
		slice.Failed++
		o.fail(o.failures, c, "")
	}
	if len(c.Why) > 0 {
		o.fail(o.reasons, c, event.JoinReasons(c.Why))
	}
	if c.hasLength() {
		o.time(c)
	}
}

func (c *call) topic() event.Topic {
	switch {
	case c.action == forks, c.action == execs, c.action == manages:
		return event.AboutProcesses
	case is(c.fd, event.Socket), is(c.source, event.Socket), is(c.sink, event.Socket), c.name == "socket":
		return event.AboutNetwork
	case is(c.fd, event.File), is(c.source, event.File), is(c.sink, event.File), len(c.paths) > 0:
		return event.AboutFiles
	}
	return event.AboutOther
}

// hasLength reports whether elapsed means anything.
func (c *call) hasLength() bool {
	return c.Origin != event.Unseen && c.name != "exit" && c.name != "exit_group"
}

// elapsed is the duration, or as much of it as the trace saw.
func (c *call) elapsed() uint64 { return max(c.Exit, c.Entry) - c.Entry }

func (o *overview) example(c *call) event.Example {
	_, known := c.Duration()
	text, result := o.spell(c.Call)
	return event.Example{Task: c.Task, Name: c.name, Text: text, Result: result, Time: c.Entry, Duration: c.elapsed(), AtLeast: !known}
}

func (o *overview) time(c *call) {
	o.key = append(o.key[:0], c.name...)
	e, _ := o.slowest.get(o.key)
	calls, took := e.row, c.elapsed()
	if len(calls) == slowestEach && took <= calls[slowestEach-1].Duration {
		return
	}
	calls = calls[:min(len(calls), slowestEach-1)]
	i := len(calls)
	for i > 0 && calls[i-1].Duration < took {
		i--
	}
	e.row = slices.Insert(calls, i, o.example(c))
}

func (o *overview) fail(t *failures, c *call, why string) {
	o.key = binary.AppendUvarint(appendText(o.key[:0], c.name), uint64(c.errno))
	e, isNew := t.get(append(o.key, why...))
	f := &e.row
	if isNew {
		*f = event.Failure{Name: c.name, Errno: c.errno, Why: why, Partial: e.partial}
	}
	if f.Count++; len(f.Examples) < examplesEach {
		f.Examples = append(f.Examples, o.example(c))
	}
}

func (o *overview) tables(length uint64) *event.Overview {
	o.slice(length)
	t := &event.Overview{Slices: o.slices[:length/o.width+1], Width: o.width, SlowestEach: slowestEach}
	t.Failures, t.OtherFailures, t.Reasons, t.OtherReasons = o.failures.sorted(), o.failures.other, o.reasons.sorted(), o.reasons.other
	for _, e := range o.slowest.entries {
		t.Slowest = append(t.Slowest, e.row...)
	}
	slices.SortFunc(t.Slowest, func(a, b event.Example) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Time, b.Time), cmp.Compare(a.TID, b.TID))
	})
	return t
}
