package main

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// results are the runs of one workload under each tool.
type results map[*tool]*series

// compare runs a workload under those of the tools that are chosen, and adds a
// table to the report.
func (b *bench) compare(w *workload, tools ...*tool) (results, error) {
	if w.batched {
		unpin, err := pin()
		if err != nil {
			return nil, fmt.Errorf("pin to one CPU: %w", err)
		}
		defer unpin()
	}
	tools = b.chosen(tools...)
	all, err := b.inRounds(w.name, tools, func(t *tool) (sample, error) { return b.sample(t, w, w.count(b, t)) })
	if err != nil {
		return nil, err
	}
	for t, s := range all {
		s.n = w.count(b, t)
		if t != untraced && w.calls > 0 && !w.batched {
			if s.idleCPU, err = b.idleCPU(t); err != nil {
				return nil, err
			}
		}
	}
	b.tabulate(w, tools, all)
	return all, nil
}

// idleCPU returns the CPU time that a tool takes to trace a command that does nothing.
func (b *bench) idleCPU(t *tool) (float64, error) {
	var times [3]float64
	for i := range times {
		one, err := b.sample(t, nothing, 1)
		if err != nil {
			return 0, err
		}
		times[i] = one.cpu
	}
	return median(times[:]), nil
}

// pin confines this thread, and so the commands that it starts, to its last CPU.
func pin() (unpin func(), err error) {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	for cpu, seen := 0, 0; seen < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			seen++
			one.Zero()
			one.Set(cpu)
		}
	}
	unpin = func() { _ = unix.SchedSetaffinity(0, &allowed) } // The kernel has just given us this set.
	return unpin, unix.SchedSetaffinity(0, &one)
}

// peerRounds is how many rounds a slow tool runs at most.
const peerRounds = 3

// inRounds runs each tool in turn, round after round, so that the machine's fast
// and slow phases fall on all alike.
func (b *bench) inRounds(name string, tools []*tool, run func(*tool) (sample, error)) (results, error) {
	all := results{}
	for _, t := range tools {
		all[t] = &series{}
	}
	fmt.Fprintf(os.Stderr, "bench: %s, %d rounds\n", name, b.rounds)
	stride := max(2, (b.rounds+peerRounds-1)/peerRounds)
	for round := range b.rounds {
		for _, t := range tools {
			if t.slow && round%stride != 0 {
				continue
			}
			one, err := run(t)
			if err != nil {
				return nil, err
			}
			one.round = round
			all[t].samples = append(all[t].samples, one)
		}
	}
	return all, nil
}

// added returns the nanoseconds that a tool adds to a call of a batched workload.
func (all results) added(t *tool) float64 { return all[t].perCall() - all[untraced].perCall() }

func (b *bench) tabulate(w *workload, tools []*tool, all results) {
	table := b.report.table(w.title, "Tool", "Rounds", "Count", "Wall, s", "A call, ns", "Added, ns", "Tool's CPU for a call, ns", "Lines", "Lost")
	for _, t := range tools {
		s := all[t]
		var seconds, call, added, cpu, written, dropped string
		if w.batched {
			call = show("%.0f", s.perCall())
		} else {
			seconds = show("%.3f", s.median(wall)/1e9)
		}
		if t != untraced {
			if w.batched {
				added = show("%.0f", all.added(t))
			} else if w.calls > 0 {
				cpu = show("%.0f", s.median(s.cpuPerCall(w)))
			}
			if !t.lineless {
				written = show("%.0f", s.median(lines))
			}
			dropped = show("%.0f", s.median(lost)) + s.voided()
		}
		table.add(t.name, fmt.Sprint(len(s.samples)), fmt.Sprint(s.n), seconds, call, added, cpu, written, dropped)
	}
}

// noTarget is the limit of a figure that is only published.
var noTarget = math.Inf(1)

// judgeRatio reports a ratio that must not exceed limit, and must have been
// reached with nothing lost. The yardstick is named in the possessive.
func (b *bench) judgeRatio(title string, ratio, limit float64, yardstick, detail string, ours *series) {
	measured := "–"
	if !math.IsNaN(ratio) {
		measured = fmt.Sprintf("%.2f × (%s)", ratio, detail)
	}
	target, v := fmt.Sprintf("at most %g × %s", limit, yardstick), atMost(ratio, limit)
	if limit == noTarget {
		if target = "none; beside " + yardstick; v == met {
			v = published
		}
	}
	if ours.voided() != "" {
		v = missed
	}
	b.report.judge(title, target, measured+ours.voided(), v)
}

// judgeAdded sets the time that one tool adds to a call against that which another adds.
func (b *bench) judgeAdded(title string, all results, ours, theirs *tool, limit float64, yardstick string) {
	least := all.added(theirs)
	if least <= 0 {
		least = math.NaN() // The noise is greater than the figure.
	}
	b.judgeRatio(title, all.added(ours)/least, limit, yardstick, show("%.0f ns, against %.0f", all.added(ours), least), all[ours])
}

// judgeWall sets the wall time of one tool against that of another.
func (b *bench) judgeWall(title string, all results, ours, theirs *tool, limit float64, yardstick string) {
	b.judgeRatio(title, b.ratio(all[ours], all[theirs], wall), limit, yardstick,
		show("%.0f ms, against %.0f", all[ours].median(wall)/1e6, all[theirs].median(wall)/1e6), all[ours])
}
