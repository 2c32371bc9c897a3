package digest

import (
	"cmp"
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

type failureKey struct {
	name  string
	errno int
}

// overview folds calls by time, by duration and by error.
type overview struct {
	spell  Speller
	slices [maxSlices]event.Slice
	width  uint64

	slowest       map[string][]event.Example // the longest first
	failures      map[failureKey]*event.Failure
	otherFailures uint64
}

func newOverview(spell Speller) *overview {
	return &overview{spell: spell, width: firstWidth, slowest: map[string][]event.Example{}, failures: map[failureKey]*event.Failure{}}
}

// slice returns the one that is so long after the start.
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
		o.fail(c)
	}
	if c.Origin != event.Unseen && c.name != "exit" && c.name != "exit_group" {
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

// elapsed is the duration, or as much of it as the trace saw.
func (c *call) elapsed() uint64 { return max(c.Exit, c.Entry) - c.Entry }

func (o *overview) example(c *call) event.Example {
	_, known := c.Duration()
	text, result := o.spell(c.Call)
	return event.Example{Task: c.Task, Name: c.name, Text: text, Result: result, Time: c.Entry, Duration: c.elapsed(), AtLeast: !known}
}

func (o *overview) time(c *call) {
	calls, took := o.slowest[c.name], c.elapsed()
	if len(calls) == slowestEach && took <= calls[slowestEach-1].Duration || calls == nil && len(o.slowest) == maxSyscalls {
		return
	}
	calls = calls[:min(len(calls), slowestEach-1)]
	i := len(calls)
	for i > 0 && calls[i-1].Duration < took {
		i--
	}
	o.slowest[c.name] = slices.Insert(calls, i, o.example(c))
}

func (o *overview) fail(c *call) {
	key := failureKey{c.name, c.errno}
	f := o.failures[key]
	if f == nil {
		if len(o.failures) == maxFailures {
			o.otherFailures++
			return
		}
		f = &event.Failure{Name: c.name, Errno: c.errno}
		o.failures[key] = f
	}
	if f.Count++; len(f.Examples) < examplesEach {
		f.Examples = append(f.Examples, o.example(c))
	}
}

func (o *overview) tables(length uint64) *event.Overview {
	o.slice(length)
	t := &event.Overview{Slices: o.slices[:length/o.width+1], Width: o.width, SlowestEach: slowestEach, OtherFailures: o.otherFailures}
	for _, calls := range o.slowest {
		t.Slowest = append(t.Slowest, calls...)
	}
	slices.SortFunc(t.Slowest, func(a, b event.Example) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.Time, b.Time), cmp.Compare(a.TID, b.TID))
	})
	for _, f := range o.failures {
		t.Failures = append(t.Failures, *f)
	}
	slices.SortFunc(t.Failures, func(a, b event.Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Errno, b.Errno), cmp.Compare(a.Name, b.Name))
	})
	return t
}
