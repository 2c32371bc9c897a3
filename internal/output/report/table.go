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

type row struct {
	group       *group
	place       *place
	self, total cost
	cells       []string
	// stacks lead to it, for its callers.
	stacks []stack
	// visit is the last leaf that it was counted for, as a stack can have it twice.
	visit int32
}

// WriteTables writes a table for each event.
func (p *Profile) WriteTables(w io.Writer, o TableOptions) error {
	out := bufio.NewWriter(w)
	o.Callers = o.Callers && p.byKey[Symbol]
	if t := &p.file.Totals; t.Lost > 0 || t.Filtered > 0 {
		fmt.Fprintf(out, "# Lost: %d; filtered out: %d\n", t.Lost, t.Filtered)
	}
	for i := range p.trees {
		if i > 0 {
			fmt.Fprintln(out)
		}
		p.writeTable(out, &p.trees[i], o)
	}
	return out.Flush()
}

func (p *Profile) writeTable(out *bufio.Writer, t *tree, o TableOptions) {
	fmt.Fprintf(out, "# Samples: %d of event '%s'\n# Event count: %d\n#\n", t.total.samples, shown(t.Name), t.total.weight)
	rows := slices.DeleteFunc(p.rows(t, o), func(r *row) bool { return r.total.samples == 0 || r.total.share(t.total) < o.RowLimit })

	headings := []string{"Overhead"}
	if o.Children {
		headings = []string{"Children", "Self"}
	}
	if o.Samples {
		headings = append(headings, "Samples")
	}
	numbers := len(headings)
	for _, k := range p.options.Keys {
		headings = append(headings, keys[k].heading)
	}
	for _, r := range rows {
		r.cells = p.cells(r, t, o)
	}
	slices.SortFunc(rows, func(a, b *row) int {
		if a.total.weight != b.total.weight {
			return cmp.Compare(b.total.weight, a.total.weight)
		}
		// Of two with the same total, the caller has less of its own.
		return cmp.Or(cmp.Compare(a.self.weight, b.self.weight), slices.Compare(a.cells[numbers:], b.cells[numbers:]))
	})

	layout := columns{numbers: numbers, widths: make([]int, len(headings))}
	layout.fit(headings)
	for _, r := range rows {
		layout.fit(r.cells)
	}
	layout.write(out, "# ", headings)
	for _, r := range rows {
		layout.write(out, "  ", r.cells)
		if c := (callers{p, out, t.total, o.CallerLimit}); o.Callers && c.matters(r.total) && c.write(r.stacks) {
			fmt.Fprintln(out)
		}
	}
}

// rows adds up a tree by the keys. Without o.Children, a row's total is its own cost.
func (p *Profile) rows(t *tree, o TableOptions) (rows []*row) {
	type rowKey struct{ owner, place int32 }
	index, merged := map[rowKey]*row{}, p.mergePlaces()
	owners, rowOf := p.owners(t), make([]*row, len(p.nodes))
	for i, n := range p.nodes {
		if owners[i] == 0 || !n.isFrame() || n.self.samples == 0 && !o.Children {
			continue
		}
		key := rowKey{owners[i], merged[n.label]}
		r := index[key]
		if r == nil {
			r = &row{group: p.group(key.owner), place: &p.places[key.place]}
			index[key], rows = r, append(rows, r)
		}
		rowOf[i] = r
		r.self.add(n.self)
	}
	// A stack counts once for each of its rows, at the innermost frame that is the row's.
	charged := make([]cost, len(p.nodes))
	for i, n := range p.nodes {
		leaf := int32(i)
		for at := leaf; n.self.samples > 0 && rowOf[at] != nil && (o.Children || at == leaf); at = p.nodes[at].parent {
			if r := rowOf[at]; r.visit != leaf {
				r.visit = leaf
				charged[at].add(n.self)
			}
		}
	}
	for i, c := range charged {
		if r := rowOf[i]; c.samples > 0 {
			r.total.add(c)
			r.stacks = append(r.stacks, stack{int32(i), c})
		}
	}
	return rows
}

// mergePlaces maps each place to the first that the keys do not tell from it.
func (p *Profile) mergePlaces() []int32 {
	merged, first := make([]int32, len(p.places)), map[string]int32{}
	for i := int32(1); int(i) < len(merged); i++ {
		if p.byKey[Symbol] {
			merged[i] = i
			continue
		}
		var name string
		if p.byKey[Object] {
			name = p.places[i].object
		}
		first[name] = cmp.Or(first[name], i)
		merged[i] = first[name]
	}
	return merged
}

func percent(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) + "%" }

func (p *Profile) cells(r *row, t *tree, o TableOptions) []string {
	cells := []string{percent(r.total.share(t.total))}
	if o.Children {
		cells = append(cells, percent(r.self.share(t.total)))
	}
	if o.Samples {
		cells = append(cells, strconv.FormatUint(r.self.samples, 10))
	}
	for _, k := range p.options.Keys {
		switch k {
		case Object:
			cells = append(cells, shown(r.place.objectName()))
		case Symbol:
			level := "[.] "
			if r.place.kernel {
				level = "[k] "
			}
			cells = append(cells, level+r.place.symbolOrOffset())
		default:
			cells = append(cells, shown(r.group.value(k)))
		}
	}
	return cells
}

func (p *place) symbolOrOffset() string {
	if p.symbol == "" {
		return fmt.Sprintf("%#016x", p.offset)
	}
	return shown(p.symbol)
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
