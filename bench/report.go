package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// verdict says whether a target holds. The worse verdict has the greater value.
type verdict int

const (
	published verdict = iota // it has no target
	met
	unmeasured
	missed
)

func (v verdict) String() string { return [...]string{"–", "met", "not measured", "**missed**"}[v] }

func (v verdict) and(other verdict) verdict { return max(v, other) }

// atMost judges a figure. NaN stands for one that was not measured.
func atMost(figure, limit float64) verdict {
	switch {
	case figure <= limit:
		return met
	case figure > limit:
		return missed
	default:
		return unmeasured
	}
}

// show formats figures, or gives a dash if any was not measured.
func show(format string, figures ...float64) string {
	if slices.ContainsFunc(figures, math.IsNaN) {
		return "–"
	}
	args := make([]any, len(figures))
	for i, f := range figures {
		args[i] = f
	}
	return fmt.Sprintf(format, args...)
}

// table is a Markdown table, whose first row is its heading.
type table struct {
	title string
	rows  [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// print leaves out empty columns, and prints nothing for a table without rows.
func (t *table) print(w io.Writer) {
	if len(t.rows) < 2 {
		return
	}
	rule := slices.Repeat([]string{"---"}, len(t.rows[0]))
	fmt.Fprintf(w, "\n### %s\n\n", t.title)
	for _, row := range slices.Concat(t.rows[:1], [][]string{rule}, t.rows[1:]) {
		for i, cell := range row {
			if slices.ContainsFunc(t.rows[1:], func(other []string) bool { return other[i] != "" }) {
				fmt.Fprintf(w, "| %s ", cell)
			}
		}
		fmt.Fprintln(w, "|")
	}
}

// report is the verdicts, and the tables behind them.
type report struct {
	verdicts [][]string
	details  []*table
}

func (r *report) judge(figure, target, measured string, v verdict) {
	r.verdicts = append(r.verdicts, []string{figure, target, measured, v.String()})
}

func (r *report) table(title string, heading ...string) *table {
	t := &table{title, [][]string{heading}}
	r.details = append(r.details, t)
	return t
}

func (r *report) print(w io.Writer, conditions string) {
	fmt.Fprintln(w, conditions)
	if len(r.details) > 0 {
		fmt.Fprintln(w, strings.TrimSpace(legend))
	}
	summary := table{"Targets", append([][]string{{"Figure", "Target", "Measured", "Verdict"}}, r.verdicts...)}
	summary.print(w)
	for _, t := range r.details {
		t.print(w)
	}
}

const legend = `
Each tool writes its full text to a file. Wall time includes start-up and draining. The time of a call
is taken inside the target, on one CPU with the tool: the 20th percentile of batches of 500, in the second
best round. Other times are medians, and their ratios are taken within each round. A tool's CPU time is
that of its own threads, less what it takes to trace a command that does nothing. perf, strace and
bpftrace sit out most rounds, and where their count is smaller, their wall time is for that count.
`
