package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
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
	// Period adds the sum of their periods.
	Period bool
	// RowLimit hides the rows below a percentage.
	RowLimit float64
	// Callers shows under a row those that account for CallerLimit percent of the event, or more.
	Callers     bool
	CallerLimit float64
	Graph       CallGraph
	// Quiet leaves out the comments, which are all lines but the rows and their callers.
	Quiet bool
	// Separator, unless it is empty, stands between the cells in place of padding.
	Separator string
	// FullPaths shows source files with their directories.
	FullPaths bool
}

var keyHeadings = [...]string{
	profile.Comm: "Command", profile.PID: "PID", profile.TID: "TID", profile.CPU: "CPU", profile.Cgroup: "Cgroup",
	profile.Object: "Shared Object", profile.Symbol: "Symbol", profile.SourceLine: "Source:Line", profile.SourceFile: "Source File",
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

// table is the table of one event.
type table struct {
	TableOptions
	*profile.Profile
	event *profile.Event
	whole profile.Cost
}

// WriteTables writes a table for each event.
func WriteTables(w io.Writer, p *profile.Profile, o TableOptions) error {
	out := bufio.NewWriter(w)
	if (p.Lost > 0 || p.Filtered > 0) && !o.Quiet {
		fmt.Fprintf(out, "# Lost: %d; filtered out: %d\n", p.Lost, p.Filtered)
	}
	for i, e := range p.Events {
		if i > 0 {
			fmt.Fprintln(out)
		}
		t := table{o, p, e, e.Total}
		t.whole.Add(e.Hidden)
		t.write(out)
	}
	return out.Flush()
}

// headings also returns how many of them are those of numbers.
func (t *table) headings() (headings []string, numbers int) {
	if headings = []string{"Overhead"}; t.Children {
		headings = []string{"Children", "Self"}
	}
	if t.Samples {
		headings = append(headings, "Samples")
	}
	if t.Period {
		headings = append(headings, "Period")
	}
	numbers = len(headings)
	for _, k := range t.Keys {
		headings = append(headings, keyHeadings[k])
	}
	return headings, numbers
}

func (t *table) write(out *bufio.Writer) {
	rows := slices.DeleteFunc(t.rows(), func(r *row) bool { return r.total.Percent(t.whole) < t.RowLimit })
	headings, numbers := t.headings()
	for _, r := range rows {
		r.cells = t.cells(r)
	}
	slices.SortFunc(rows, func(a, b *row) int {
		if a.total.Weight != b.total.Weight {
			return cmp.Compare(b.total.Weight, a.total.Weight)
		}
		// Of two with the same total, the caller has less of its own.
		return cmp.Or(cmp.Compare(a.self.Weight, b.self.Weight), slices.Compare(a.cells[numbers:], b.cells[numbers:]))
	})

	layout := columns{numbers: numbers, widths: make([]int, len(headings)), separator: t.Separator}
	layout.fit(headings)
	for _, r := range rows {
		layout.fit(r.cells)
	}
	if !t.Quiet {
		fmt.Fprintf(out, "# Samples: %d of event '%s'\n# Event count: %d\n", t.whole.Samples, shown(t.event.Name), t.whole.Weight)
		if t.event.Hidden.Samples > 0 {
			fmt.Fprintf(out, "# Selected: %d samples, %s of the count\n", t.event.Total.Samples, percent(t.event.Total.Percent(t.whole)))
		}
		fmt.Fprint(out, "#\n")
		layout.write(out, "# ", headings)
	}
	var graph *callers
	if t.Callers {
		graph = newCallers(t, out)
	}
	for _, r := range rows {
		if layout.write(out, "  ", r.cells); graph != nil {
			graph.write(r)
		}
	}
}

// rows adds up the event by the keys. Without Children, a row's total is its own cost.
func (t *table) rows() (rows []*row) {
	index, merged := map[[2]int]*row{}, t.merge(t.Keys)
	// last has the row that each location was last found in, which spares most look-ups.
	last := make([]*row, len(t.Locations))
	for i := range t.event.Stacks {
		s := &t.event.Stacks[i]
		for frame := 0; frame == 0 || t.Children && frame < s.Depth(); frame++ {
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
			// A stack counts once for each of its rows. Callers are drawn from the innermost
			// frame that is the row's, and callees from the outermost.
			if r.counted != i+1 {
				r.counted = i + 1
				if r.total.Add(s.Cost); t.Callers {
					r.positions = append(r.positions, position{int32(i), int32(frame)})
				}
			} else if t.Callers && t.Graph.OutermostFirst {
				r.positions[len(r.positions)-1].frame = int32(frame)
			}
		}
	}
	return rows
}

// merge maps each location to the first that some keys do not tell from it.
func (t *table) merge(keys []profile.Key) []int {
	merged, first := make([]int, len(t.Locations)), map[[4]string]int{}
	bySymbol := slices.Contains(keys, profile.Symbol)
	for i := range merged {
		if merged[i] = i; bySymbol && t.Granularity != profile.Addresses {
			continue
		}
		var names [4]string
		for _, k := range keys {
			if k > profile.Object {
				names[k-profile.Object] = t.codeCell(&t.Locations[i], k)
			}
		}
		if bySymbol || slices.Contains(keys, profile.Object) {
			names[0] = t.Locations[i].Object
		}
		if at, seen := first[names]; seen {
			merged[i] = at
		} else {
			first[names] = i
		}
	}
	return merged
}

func percent(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) + "%" }

func (t *table) cells(r *row) []string {
	cells := []string{percent(r.total.Percent(t.whole))}
	if t.Children {
		cells = append(cells, percent(r.self.Percent(t.whole)))
	}
	if t.Samples {
		cells = append(cells, strconv.FormatUint(r.self.Samples, 10))
	}
	if t.Period {
		cells = append(cells, strconv.FormatUint(r.self.Weight, 10))
	}
	for _, k := range t.Keys {
		if k >= profile.Object {
			cells = append(cells, t.codeCell(&t.Locations[r.location], k))
		} else {
			cells = append(cells, shown(t.Groups[r.group].Value(k)))
		}
	}
	return cells
}

// codeCell returns the value of a key that describes code.
func (t *table) codeCell(l *profile.Location, k profile.Key) string {
	switch {
	case k == profile.Object:
		return shown(l.ObjectName())
	case k == profile.Symbol && l.Kernel:
		return "[k] " + symbolOrOffset(l)
	case k == profile.Symbol:
		return "[.] " + symbolOrOffset(l)
	case k == profile.SourceFile:
		return shown(sourceFile(cmp.Or(l.File, profile.Unknown), t.FullPaths))
	}
	return shown(sourceLine(l, t.FullPaths))
}

func sourceFile(file string, full bool) string {
	if full {
		return file
	}
	return path.Base(file)
}

// sourceLine returns FILE:LINE, or where that is not known, the place in perf's words.
func sourceLine(l *profile.Location, full bool) string {
	switch {
	case l.File != "":
		return fmt.Sprint(sourceFile(l.File, full), ":", l.Line)
	case l.Symbol != "":
		return fmt.Sprint(l.Symbol, "+", l.SymbolOffset)
	}
	return fmt.Sprintf("%s[%x]", l.ObjectName(), l.Offset)
}

func symbolOrOffset(l *profile.Location) string {
	if l.Symbol == "" {
		return fmt.Sprintf("%#016x", l.Offset)
	}
	return symbolOf(l)
}

func symbolOf(l *profile.Location) string {
	if l.Inlined {
		return shown(l.Symbol) + " (inlined)"
	}
	return shown(l.Symbol)
}

// columns lays out cells, of which the first few are numbers.
type columns struct {
	numbers   int
	widths    []int
	separator string
}

func (c *columns) fit(cells []string) {
	const widest = 64
	for i, cell := range cells {
		c.widths[i] = max(c.widths[i], min(utf8.RuneCountInString(cell), widest))
	}
}

func (c *columns) write(out *bufio.Writer, before string, cells []string) {
	if c.separator != "" {
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(cell, c.separator, ".")
		}
		fmt.Fprintln(out, strings.TrimLeft(before, " ")+strings.Join(cells, c.separator))
		return
	}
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
