package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"sysreel/internal/analysis/diff"
	"sysreel/internal/analysis/profile"
	"sysreel/internal/output"
)

// Unless all is asked for, the text of a comparison is cut to these numbers.
const (
	mostOthers  = 2
	mostChanges = 30
)

// WriteDifferences writes a line for each difference between two runs, and then where
// time grew. With all, it names every subject of a line.
func WriteDifferences(w io.Writer, r *diff.Result, all bool) error {
	out := bufio.NewWriter(w)
	for _, limit := range r.Limits {
		fmt.Fprintf(out, "%s%s\n", output.OwnPrefix, limit)
	}
	for i := range r.Differences {
		d := &r.Differences[i]
		fmt.Fprintf(out, "%-11s %s\n", d.Kind, output.Visible(describe(d, all)))
		if d.Why != "" {
			fmt.Fprintf(out, "%11s why: %s\n", "", output.Visible(d.Why))
		}
	}
	if len(r.Differences) == 0 {
		fmt.Fprintln(out, "Nothing differs but timing.")
	}
	fmt.Fprintf(out, "\nA took %s, and B %s.\n", output.Span(r.Duration[0]), output.Span(r.Duration[1]))
	const row = "%10s %10s %10s  %s\n"
	if len(r.Grown) > 0 {
		fmt.Fprintf(out, "\n"+row, "GREW BY", "IN A", "IN B", "WHERE")
	}
	for _, g := range r.Grown {
		where := strings.TrimSpace(g.Program + ": " + cmp.Or(g.Call, "between calls") + " " + g.Object)
		fmt.Fprintf(out, row, output.Span(g.Time[1]-g.Time[0]), output.Span(g.Time[0]), output.Span(g.Time[1]), output.Visible(where))
	}
	if equal := r.TakenAsEqual(); len(equal) > 0 {
		fmt.Fprintf(out, "\nTaken as equal: %s.\n", output.Visible(strings.Join(equal, "; ")))
	}
	return out.Flush()
}

func describe(d *diff.Difference, all bool) string {
	var b strings.Builder
	for _, part := range []string{d.Program, d.Subject} {
		if part != "" {
			b.WriteString(part + ": ")
		}
	}
	fmt.Fprintf(&b, "%s in A, %s in B", d.In[0], d.In[1])
	if d.Uncertain {
		b.WriteString(" (or it is missing from the recording)")
	}
	switch others := d.Others; {
	case len(others) > mostOthers && !all:
		fmt.Fprintf(&b, "; likewise %s and %d more", strings.Join(others[:mostOthers], ", "), len(others)-mostOthers)
	case len(others) > 0:
		b.WriteString("; likewise " + strings.Join(others, ", "))
	}
	return b.String()
}

// WriteChanges writes a row for each function of two profiles, or unless all is set for
// those that changed most.
func WriteChanges(w io.Writer, c *profile.Comparison, all bool) error {
	out, e := bufio.NewWriter(w), c.Events[0]
	amount := func(weight uint64) string {
		if e.Nanoseconds && weight > 0 {
			return output.Span(weight)
		}
		return fmt.Sprint(weight)
	}
	change := func(w [2]uint64) string {
		if w[1] < w[0] {
			return "-" + amount(w[0]-w[1])
		}
		return "+" + amount(w[1]-w[0])
	}
	for _, note := range c.Notes {
		fmt.Fprintf(out, "%s%s\n", output.OwnPrefix, shown(note))
	}
	fmt.Fprintf(out, "%s: %s in A (%d samples), %s in B (%d samples)\n\n",
		shown(e.Name), amount(c.Baseline.Weight), c.Baseline.Samples, amount(e.Total.Weight), e.Total.Samples)
	const row = "%12s %8s %8s %13s  %s\n"
	fmt.Fprintf(out, row, "OWN CHANGE", "OF A", "OF B", "WITH CALLEES", "FUNCTION")
	changes := c.Changes()
	for i, f := range changes {
		if i == mostChanges && !all {
			fmt.Fprintf(out, row, "", "", "", "", fmt.Sprintf("(%d more, which -v shows)", len(changes)-i))
			break
		}
		share := func(run int, whole profile.Cost) string {
			return fmt.Sprintf("%.2f%%", profile.Cost{Weight: f.Own[run]}.Percent(whole))
		}
		fmt.Fprintf(out, row, change(f.Own), share(0, c.Baseline), share(1, e.Total), change(f.Total), shown(f.Name()+" ("+f.ObjectName()+")"))
	}
	return out.Flush()
}
