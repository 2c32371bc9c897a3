package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sysreel/internal/analysis/profile"
)

// TableOptions say how tables look.
type TableOptions struct {
	// Children adds the share of all that a row calls, and sorts by that.
	Children bool
	// Samples adds the number of samples.
	Samples bool
	// RowLimit hides the rows below a percentage.
	RowLimit float64
	// Callers shows under a row those that account for CallerLimit percent of the event, or more.
	Callers     bool
	CallerLimit float64
}

var keyHeadings = [...]string{
	profile.Comm: "Command", profile.PID: "PID", profile.TID: "TID", profile.CPU: "CPU", profile.Cgroup: "Cgroup",
	profile.Object: "Shared Object", profile.Symbol: "Symbol",
}

type row struct {
	group, location int
	self, total     profile.Cost
	cells           []string
	// positions are where stacks pass through it, for its callers.
	positions []position
	// counted is the last stack that it was counted for, plus one. A stack can have it twice.
	counted int
}

// WriteTables writes a table for each event.
func WriteTables(w io.Writer, p *profile.Profile, o TableOptions) error {
	out := bufio.NewWriter(w)
	o.Callers = o.Callers && slices.Contains(p.Keys, profile.Symbol)
	if p.Lost > 0 || p.Filtered > 0 {
		fmt.Fprintf(out, "# Lost: %d; filtered out: %d\n", p.Lost, p.Filtered)
	}
	for i, e := range p.Events {
		if i > 0 {
			fmt.Fprintln(out)
		}
		writeTable(out, p, e, o)
	}
	return out.Flush()
}

func writeTable(out *bufio.Writer, p *profile.Profile, e *profile.Event, o TableOptions) {
	fmt.Fprintf(out, "# Samples: %d of event '%s'\n# Event count: %d\n#\n", e.Total.Samples, shown(e.Name), e.Total.Weight)
	rows := slices.DeleteFunc(rowsOf(p, e, o), func(r *row) bool { return r.total.Percent(e.Total) < o.RowLimit })

	headings := []string{"Overhead"}
	if o.Children {
		headings = []string{"Children", "Self"}
	}
	if o.Samples {
		headings = append(headings, "Samples")
	}
	numbers := len(headings)
	for _, k := range p.Keys {
		headings = append(headings, keyHeadings[k])
	}
	for _, r := range rows {
		r.cells = cellsOf(r, p, e.Total, o)
	}
	slices.SortFunc(rows, func(a, b *row) int {
		if a.total.Weight != b.total.Weight {
			return cmp.Compare(b.total.Weight, a.total.Weight)
		}
		// Of two with the same total, the caller has less of its own.
		return cmp.Or(cmp.Compare(a.self.Weight, b.self.Weight), slices.Compare(a.cells[numbers:], b.cells[numbers:]))
	})

	layout := columns{numbers: numbers, widths: make([]int, len(headings))}
	layout.fit(headings)
	for _, r := range rows {
		layout.fit(r.cells)
	}
	layout.write(out, "# ", headings)
	for _, r := range rows {
		layout.write(out, "  ", r.cells)
		if c := (callers{p, e, out, o.CallerLimit}); o.Callers && c.matters(r.total) && c.write(r.positions) {
			fmt.Fprintln(out)
		}
	}
}

// rowsOf adds up an event by the keys. Without o.Children, a row's total is its own cost.
func rowsOf(p *profile.Profile, e *profile.Event, o TableOptions) (rows []*row) {
	index, merged := map[[2]int]*row{}, mergeLocations(p)
	// last has the row that each location was last found in, which spares most look-ups.
	last := make([]*row, len(p.Locations))
	for i := range e.Stacks {
		s := &e.Stacks[i]
		for frame := 0; frame == 0 || o.Children && frame < s.Depth(); frame++ {
			key := [2]int{s.Group(), merged[s.Frame(frame)]}
			r := last[key[1]]
			if r == nil || r.group != key[0] {
				if r = index[key]; r == nil {
					r = &row{group: key[0], location: key[1]}
					index[key], rows = r, append(rows, r)
				}
				last[key[1]] = r
			}
			if frame == 0 {
				r.self.Add(s.Cost)
			}
			// A stack counts once for each of its rows, at the innermost frame that is the row's.
			if r.counted != i+1 {
				r.counted = i + 1
				if r.total.Add(s.Cost); o.Callers {
					r.positions = append(r.positions, position{int32(i), int32(frame)})
				}
			}
		}
	}
	return rows
}

// mergeLocations maps each location to the first that the keys do not tell from it.
func mergeLocations(p *profile.Profile) []int {
	merged, first := make([]int, len(p.Locations)), map[string]int{}
	bySymbol, byObject := slices.Contains(p.Keys, profile.Symbol), slices.Contains(p.Keys, profile.Object)
	for i := range merged {
		var name string
		if byObject {
			name = p.Locations[i].Object
		}
		if _, seen := first[name]; !seen || bySymbol {
			first[name] = i
		}
		merged[i] = first[name]
	}
	return merged
}

func percent(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) + "%" }

func cellsOf(r *row, p *profile.Profile, whole profile.Cost, o TableOptions) []string {
	l := &p.Locations[r.location]
	cells := []string{percent(r.total.Percent(whole))}
	if o.Children {
		cells = append(cells, percent(r.self.Percent(whole)))
	}
	if o.Samples {
		cells = append(cells, strconv.FormatUint(r.self.Samples, 10))
	}
	for _, k := range p.Keys {
		switch k {
		case profile.Object:
			cells = append(cells, shown(l.ObjectName()))
		case profile.Symbol:
			level := "[.] "
			if l.Kernel {
				level = "[k] "
			}
			cells = append(cells, level+symbolOrOffset(l))
		default:
			cells = append(cells, shown(p.Groups[r.group].Value(k)))
		}
	}
	return cells
}

func symbolOrOffset(l *profile.Location) string {
	if l.Symbol == "" {
		return fmt.Sprintf("%#016x", l.Offset)
	}
	return shown(l.Symbol)
}

// columns lays out cells, of which the first few are numbers.
type columns struct {
	numbers int
	widths  []int
}

func (c *columns) fit(cells []string) {
	const widest = 64
	for i, cell := range cells {
		c.widths[i] = max(c.widths[i], min(utf8.RuneCountInString(cell), widest))
	}
}

func (c *columns) write(out *bufio.Writer, before string, cells []string) {
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(c.widths[i]-utf8.RuneCountInString(cell), 0))
		if i < c.numbers {
			cell = padding + cell
		} else if i < len(cells)-1 {
			cell += padding
		}
		fmt.Fprint(out, before, cell)
		before = "  "
	}
	fmt.Fprintln(out)
}
