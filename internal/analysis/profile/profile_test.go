package profile

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sysreel/internal/event"
)

// function returns a frame in one of many functions.
func function(n int) event.Frame {
	return event.Frame{Addr: uint64(n) << 8, ObjectOffset: uint64(n) << 8, Symbol: fmt.Sprint("f", n), Object: "/app"}
}

// spell lists each stack with its group, its frames from the innermost on, and its cost.
func spell(p *Profile) (lines []string) {
	for _, e := range p.Events {
		for _, s := range e.Stacks {
			line := e.Name + " " + p.Groups[s.Group()].Title(p.Keys) + ":"
			for i := range s.Depth() {
				line += " " + p.Locations[s.Frame(i)].Name()
			}
			lines = append(lines, fmt.Sprint(line, " ", s.Samples, "/", s.Weight))
		}
	}
	return lines
}

func heapSize() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

// addDistinct adds n stacks of 42 frames, which differ from their outermost frames on.
func addDistinct(p *Profile, n int) *Event {
	var paths [8]Path
	for i := range paths {
		paths[i] = p.AppendFrames(nil, function(i))
	}
	e, path := p.AddEvent("faults", false), Path(nil)
	for i := range n {
		path = append(path[:0], paths[i%2]...)
		for depth := 40; depth >= 0; depth-- {
			path = append(path, paths[i>>(3*(depth%7))&7]...)
		}
		p.Add(e, &Group{}, 2, path)
	}
	return e
}

func TestAMillionDistinctStacksFit(t *testing.T) {
	const n = 1_000_000
	before, p := heapSize(), New(Options{})
	e := addDistinct(p, n)
	used := heapSize() - before
	if p.Finish(); len(e.Stacks) != n || len(p.Notes) > 0 || used > DefaultBudget/2 {
		t.Errorf("%d stacks in %d MiB, with the notes %q", len(e.Stacks), used>>20, p.Notes)
	}
}

func TestPastTheBudgetStacksKeepTheirLeafAndTheirCost(t *testing.T) {
	const n, budget = 50_000, 1 << 20
	p := New(Options{Budget: budget})
	e := addDistinct(p, n)
	leaves := map[string]uint64{}
	for _, s := range e.Stacks {
		leaves[p.Locations[s.Frame(0)].Symbol] += s.Weight
	}
	if diff := cmp.Diff(map[string]uint64{"f0": n, "f1": n}, leaves); diff != "" {
		t.Error(diff)
	}
	// Distinct leaves use up the rest.
	for i := range n {
		p.Add(e, &Group{}, 1, p.AppendFrames(nil, function(8+i)))
	}
	var sum Cost
	for _, s := range e.Stacks {
		sum.Add(s.Cost)
	}
	if p.Finish(); sum != (Cost{2 * n, 3 * n}) || p.size > 2*budget || len(p.Notes) != 1 || !strings.Contains(p.Notes[0], "[over budget]") {
		t.Errorf("a cost of %+v in %d bytes, with the notes %q", sum, p.size, p.Notes)
	}
}

func TestOneAddressInTwoProgramsIsTwoLocations(t *testing.T) {
	p := New(Options{Granularity: Addresses})
	one, rebuilt := function(1), function(1)
	rebuilt.BuildID = "ab"
	if path := p.AppendFrames(nil, one, rebuilt, one); string(path[:3]) == string(path[3:6]) || string(path[:3]) != string(path[6:]) {
		t.Errorf("path %v", path)
	}
}

func TestProfileOfATrace(t *testing.T) {
	sources := []event.Source{{Name: "cpu-clock", Kind: event.Counter}, {Name: "app:f1%return", Kind: event.ProbeReturn}}
	task := event.Task{Comm: [16]byte{'a', 'p', 'p'}}
	stack := event.Stack{Frames: []event.Frame{function(1), function(2)}}
	read := &event.Call{Task: task, Outcome: event.Returned, Entry: 10, Exit: 15, Stack: stack}
	play := func(byTime bool) (got []string) {
		sink := FromTrace(TraceOptions{
			Options: Options{Keys: []Key{Comm}}, ByTime: byTime,
			CallName: func(c *event.Call) string { return []string{"read", "exit", "poll"}[c.Nr] },
			Done:     func(p *Profile, _ *event.Totals) error { got = append(spell(p), p.Notes...); return nil },
		})
		sink.Begin(&event.Header{Sources: sources})
		if allocs := testing.AllocsPerRun(1, func() { sink.Finish(read) }); allocs != 0 {
			t.Errorf("%v allocations for a known stack", allocs)
		}
		sink.Finish(&event.Call{Task: task, Nr: 1, Outcome: event.NoReturn, Entry: 20, Exit: 30, Stack: stack})
		sink.Finish(&event.Call{Task: task, Nr: 2, Origin: event.Before, Outcome: event.Detached, Exit: 40, Stack: event.Stack{Frames: stack.Frames[:1], Cut: true}})
		sink.Sample(&event.Sample{Task: task, Source: &sources[0], Code: function(1), Stack: stack})
		sink.Sample(&event.Sample{Task: task, Source: &sources[1], Raw: []byte{7, 7: 0}, Stack: stack})
		if err := sink.End(&event.Totals{}); err != nil {
			t.Fatal(err)
		}
		return got
	}
	if diff := cmp.Diff([]string{
		"events app: read f1 f2 2/2", "events app: exit f1 f2 1/1", "events app: poll f1 ... 1/1", "events app: app:f1%return f1 f2 1/1",
		"cpu-clock app: f1 f2 1/1",
	}, play(false)); diff != "" {
		t.Errorf("by count: %s", diff)
	}
	if diff := cmp.Diff([]string{
		"time app: read f1 f2 2/10", "time app: poll f1 ... 1/40", "time app: app:f1%return f1 f2 1/7",
		"events without a duration are left out of the profile: 2",
	}, play(true)); diff != "" {
		t.Errorf("by time: %s", diff)
	}
}
