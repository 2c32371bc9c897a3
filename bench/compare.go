package main

import (
	"fmt"
	"math"
	"os"
)

// compare runs a workload under each tool, and adds a table to the report.
func (b *bench) compare(w *workload, tools []*tool, rounds int) (map[*tool]*series, error) {
	all := map[*tool]*series{}
	for _, t := range tools {
		all[t] = &series{n: b.scaled(w.n / max(1, w.fewer[t.plain()]))}
	}
	err := b.inRounds(w.name, tools, rounds, func(t *tool) error {
		s, err := b.sample(t, w, all[t].n)
		all[t].samples = append(all[t].samples, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, b.tabulate(w, tools, all)
}

// inRounds runs each tool in turn, round after round, so that the machine's moods
// fall on all alike.
func (b *bench) inRounds(name string, tools []*tool, rounds int, run func(*tool) error) error {
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "bench: %s, round %d of %d\n", name, round+1, rounds)
		for _, t := range tools {
			if t.slow && round%2 == 1 {
				continue
			}
			if err := run(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) tabulate(w *workload, tools []*tool, all map[*tool]*series) error {
	table := b.report.table(w.title, "Tool", "Count", "Wall, s", "Added to a call, ns", "Tool's CPU for a call, ns", "Lines", "Lost")
	for _, t := range tools {
		s := all[t]
		var added, cpu, lines, lost string
		if t != untraced {
			if w.timed {
				added = show("%.0f", s.perCall()-all[untraced].perCall())
			}
			if w.calls > 0 {
				idle, err := b.sample(t, nothing, 1)
				if err != nil {
					return err
				}
				cpu = show("%.0f", s.median(func(one sample) float64 { return one.cpu - idle.cpu })/float64(s.n*w.calls))
			}
			if t.plain() != floor {
				lines = show("%.0f", s.median(func(one sample) float64 { return float64(one.lines) }))
			}
			lost = show("%.0f", s.median(func(one sample) float64 { return float64(one.lost) })) + s.voided()
		}
		table.add(t.name, fmt.Sprint(s.n), show("%.3f", s.wall()/1e9), added, cpu, lines, lost)
	}
	return nil
}

// judgeAdded sets the time that tracing adds to a call against that which the floor adds.
func (b *bench) judgeAdded(title string, bare, traced, floor *series, limit float64) {
	ours, least := traced.perCall()-bare.perCall(), floor.perCall()-bare.perCall()
	if least <= 0 {
		least = math.NaN() // noise
	}
	b.report.judge(title, fmt.Sprintf("at most %g × the floor's", limit),
		show("%.2f × (%.0f ns, floor %.0f ns)", ours/least, ours, least)+traced.voided(),
		atMost(ours/least, limit))
}
