package digest

import (
	"cmp"
	"math"
	"slices"

	"sysreel/internal/event"
)

// maxCells bounds the breakdown of each table. docs/page.md states it.
const maxCells = 1 << 16

// unknownID is that of a row or a workload that a merged cell has lost. Other ids start at 1.
const unknownID = math.MaxUint32

// A cellKey says whose calls a cell counts.
type cellKey struct {
	process       *process // or nil
	row, workload uint32
	// start is that of the slice of time, which may be coarse.
	start uint64
	bin   uint64
}

type cell struct {
	cellKey
	first, last uint64 // times, from the start of the trace
	event.Sums
}

// cells is one table split by process, workload and time. When it is full, the lightest
// cells are merged: first in time, then across rows, and at last across processes.
type cells struct {
	list  []cell
	index map[cellKey]int32
	ids   uint32
}

// id numbers a row, unless it has a number.
func (t *cells) id(of *uint32) uint32 {
	if *of == 0 {
		t.ids++
		*of = t.ids
	}
	return *of
}

func (t *cells) add(c *cell) {
	if i, known := t.index[c.cellKey]; known {
		to := &t.list[i]
		to.first, to.last = min(to.first, c.first), max(to.last, c.last)
		to.Add(&c.Sums)
		return
	}
	if t.index == nil {
		t.index = map[cellKey]int32{}
	}
	t.index[c.cellKey], t.list = int32(len(t.list)), append(t.list, *c)
}

// addAll adds cells after giving each a new key.
func (t *cells) addAll(list []cell, rekey func(*cell)) {
	for _, c := range list {
		rekey(&c)
		t.add(&c)
	}
}

// anyProcess is that of a cell which has been merged across processes.
var anyProcess = &process{listed: true}

// shrink frees a quarter of the room at least. width is that of a slice.
func (t *cells) shrink(width uint64) {
	all := t.list
	t.list, t.index = nil, nil
	t.addAll(all, func(c *cell) { c.process, c.start = c.process.heir(), c.first-c.first%width })
	if len(t.list) <= maxCells*3/4 {
		return
	}
	all = t.list
	slices.SortStableFunc(all, func(a, b cell) int {
		return cmp.Or(cmp.Compare(interest(b.process), interest(a.process)), cmp.Compare(b.Time, a.Time), cmp.Compare(b.Count, a.Count))
	})
	const whole = 2 * maxSlices
	var merged cells
	for step, grain := range []uint64{4, 16, whole, 16, whole, whole} {
		merged = cells{}
		merged.addAll(all[maxCells/4:], func(c *cell) {
			if c.start = c.first / width / grain * grain * width; step >= 3 {
				c.row, c.bin = unknownID, 0
			}
			if step >= 5 {
				c.process, c.workload = anyProcess, unknownID
			}
		})
		if len(merged.list) <= maxCells/2 {
			break
		}
	}
	t.list, t.index = nil, nil
	t.addAll(slices.Concat(all[:maxCells/4], merged.list), func(*cell) {})
}

// interest is greatest for a process that has failed, and least for one that no longer can.
func interest(p *process) int {
	switch {
	case p == nil:
		return 0
	case p.Failed():
		return 2
	case !p.Ended:
		return 1
	}
	return 0
}

// take returns the cells by the indexes of their rows, which rowOf has for each id that is not folded.
func (t *cells) take(width uint64, rowOf map[uint32]int) []event.Cell {
	var final cells
	final.addAll(t.list, func(c *cell) {
		for c.process != nil && c.process.row == 0 && c.process != anyProcess {
			c.process = c.process.forker
		}
		if _, listed := rowOf[c.row]; !listed && c.row != unknownID {
			c.row, c.bin = 0, 0
		}
		// Only cells of the same slices are merged.
		c.first, c.last = c.first/width, c.last/width
		c.start = c.first*maxSlices + c.last
	})
	taken := make([]event.Cell, len(final.list))
	for i, c := range final.list {
		to := event.Cell{Row: event.None, Process: event.None, Workload: int(c.workload) - 1, First: int(c.first), Last: int(c.last), Bin: int(c.bin), Sums: c.Sums}
		if c.row == unknownID {
			to.Row = event.Unknown
		} else if c.row != 0 {
			to.Row = rowOf[c.row]
		}
		if c.process == anyProcess {
			to.Process = event.Unknown
		} else if c.process != nil {
			to.Process = c.process.row - 1
		}
		if c.workload == unknownID {
			to.Workload = event.Unknown
		}
		taken[i] = to
	}
	return taken
}

// watch finds what each call adds to the rows of a table, by comparing those that it touches.
type watch[R any] struct {
	cells
	// measure returns a row's sums so far, and the place of its id.
	measure func(*R) (event.Sums, *uint32)
	touched []touchedRow[R]
}

type touchedRow[R any] struct {
	row    *R
	before event.Sums
}

func (w *watch[R]) touch(row *R) {
	// A call touches only a few rows. More are those of sockets that are being forgotten.
	const most = 16
	if len(w.touched) < most && !slices.ContainsFunc(w.touched, func(t touchedRow[R]) bool { return t.row == row }) {
		before, _ := w.measure(row)
		w.touched = append(w.touched, touchedRow[R]{row, before})
	}
}

// settle adds the changes since it was last called to the cells of a key.
func (w *watch[R]) settle(b *breakdown) {
	for i := range w.touched {
		s, id := w.measure(w.touched[i].row)
		if was := &w.touched[i].before; s != *was {
			b.count(&w.cells, w.id(id), 0, event.Sums{
				Count: s.Count - was.Count, Failed: s.Failed - was.Failed, Opens: s.Opens - was.Opens,
				In: s.In - was.In, Out: s.Out - was.Out, Time: s.Time - was.Time,
			})
		}
	}
	w.touched = w.touched[:0]
}

// take is that of cells, for the rows that are shown.
func (w *watch[R]) take(width uint64, shown []R) []event.Cell {
	rowOf := map[uint32]int{}
	for i := range shown {
		if _, id := w.measure(&shown[i]); *id != 0 {
			rowOf[*id] = i
		}
	}
	return w.cells.take(width, rowOf)
}
