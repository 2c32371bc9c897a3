package html

import (
	"cmp"
	"encoding/binary"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// cells returns the breakdown of each table, by the name that selection.js asks for.
func (p *tracePage) cells() map[string][]byte {
	b := p.digest.Overview.Breakdown
	return map[string][]byte{
		"activity": encodeCells(b.Activity), "causes": encodeCells(b.Causes), "failures": encodeCells(b.Failures), "reasons": encodeCells(b.Reasons),
		"files": encodeCells(b.Files), "names": encodeCells(b.Names), "peers": encodeCells(b.Peers), "requests": encodeCells(b.Requests),
		"latency": encodeCells(renumber(b.Latency, each(b.Syscalls, output.RowName), each(p.summary.Rows, output.RowName))),
		"hits":    encodeCells(renumber(b.Hits, b.Events, each(p.summary.Hits, func(h *event.Hits) string { return h.Name }))),
	}
}

// renumber changes the rows of cells from indexes into one list of names to indexes into another.
func renumber(cells []event.Cell, from, to []string) []event.Cell {
	rows := each(from, func(name *string) int { return slices.Index(to, *name) }) // None is -1.
	for i := range cells {
		if c := &cells[i]; c.Row >= 0 {
			c.Row = rows[c.Row]
		}
	}
	return cells
}

// encodeCells writes varints: for each cell a mask of the fields that differ from those of the
// cell before, and their values. The fields that differ most often have the lowest bits.
func encodeCells(cells []event.Cell) []byte {
	slices.SortStableFunc(cells, func(a, b event.Cell) int {
		return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(a.Bin, b.Bin), cmp.Compare(a.Process, b.Process), cmp.Compare(a.First, b.First))
	})
	index := func(i int) uint64 { return uint64(i - event.Unknown) }
	b := []byte{}
	var before [13]uint64
	for _, c := range cells {
		fields := [len(before)]uint64{
			c.Time, c.Max, index(c.Process), uint64(c.First), uint64(c.Bin), c.Count, c.In,
			c.Out, index(c.Row), c.Failed, c.Opens, uint64(c.Last - c.First), index(c.Workload),
		}
		var mask uint64
		for i := range fields {
			if fields[i] != before[i] {
				mask |= 1 << i
			}
		}
		b = binary.AppendUvarint(b, mask)
		for i := range fields {
			if fields[i] != before[i] {
				b = binary.AppendUvarint(b, fields[i])
			}
		}
		before = fields
	}
	return b
}
