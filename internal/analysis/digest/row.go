package digest

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// counts is a map that takes no memory until it is used.
type counts[K comparable] map[K]uint64

func (c *counts[K]) add(key K, n uint64) {
	if *c == nil {
		*c = counts[K]{}
	}
	(*c)[key] += n
}

func (c *counts[K]) merge(other counts[K]) {
	for key, n := range other {
		c.add(key, n)
	}
}

type rowKey struct {
	name, abi string
	uring     bool
}

type row struct {
	calls, errors uint64
	errnos        counts[int]

	timed                    uint64
	total, shortest, longest uint64
	squares                  float64
	buckets                  counts[uint32]
}

// maxNumbered is how many rows a table may have before the calls that have no name
// but their number share one. A program can make up any number.
const maxNumbered = 4096

// rows is a map that takes no memory until it is used.
type rows map[rowKey]*row

func (rs *rows) row(key rowKey) *row {
	r := (*rs)[key]
	if r != nil {
		return r
	}
	if len(*rs) >= maxNumbered && (strings.HasPrefix(key.name, "syscall_") || strings.HasPrefix(key.name, "op_")) {
		return rs.row(rowKey{name: "other_numbers"})
	}
	if *rs == nil {
		*rs = rows{}
	}
	r = &row{}
	(*rs)[key] = r
	return r
}

func (rs *rows) merge(other rows) {
	for key, from := range other {
		r := rs.row(key)
		r.calls += from.calls
		r.errors += from.errors
		r.errnos.merge(from.errnos)
		r.buckets.merge(from.buckets)
		if from.timed > 0 {
			r.time(from.timed, from.total, from.shortest, from.longest, from.squares)
		}
	}
}

// sorted returns the rows with the greatest total time first.
func (rs rows) sorted() (all []event.Row) {
	for key, r := range rs {
		all = append(all, r.summed(key))
	}
	slices.SortFunc(all, compareRows)
	return all
}

func compareRows(a, b event.Row) int {
	if order := cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ABI, b.ABI)); order != 0 {
		return order
	}
	if a.Uring {
		return 1
	}
	return -1
}

// time adds the durations of n calls.
func (r *row) time(n, total, shortest, longest uint64, squares float64) {
	if r.timed == 0 || shortest < r.shortest {
		r.shortest = shortest
	}
	r.longest = max(r.longest, longest)
	r.timed += n
	r.total += total
	r.squares += squares
}

func (r *row) summed(key rowKey) event.Row {
	s := event.Row{
		Name: key.name, ABI: key.abi, Uring: key.uring, Calls: r.calls, Errors: r.errors,
		Timed: r.timed, Total: r.total, Min: r.shortest, Max: r.longest, Spread: r.spread(),
	}
	for _, errno := range slices.Sorted(maps.Keys(r.errnos)) {
		s.Errnos = append(s.Errnos, event.ErrnoCount{Errno: errno, Count: r.errnos[errno]})
	}
	for _, bucket := range slices.Sorted(maps.Keys(r.buckets)) {
		low, high := event.BucketBounds(bucket)
		s.Bins = append(s.Bins, event.Bin{Low: low, High: high, Count: r.buckets[bucket]})
	}
	s.P50, s.P99 = r.percentile(s.Bins, 50), r.percentile(s.Bins, 99)
	return s
}

// spread is the standard error of the mean, in percent of the mean.
func (r *row) spread() float64 {
	if r.timed < 2 || r.shortest == r.longest {
		return 0
	}
	n := float64(r.timed)
	mean := float64(r.total) / n
	// Rounding can take a tiny variance below zero.
	variance := max(0, r.squares-n*mean*mean) / (n - 1)
	return 100 * math.Sqrt(variance/n) / mean
}

// percentile bounds the least duration that p percent of the calls did not exceed.
func (r *row) percentile(bins []event.Bin, p uint64) event.Percentile {
	var n, seen uint64
	for _, b := range bins {
		n += b.Count
	}
	rank := (n*p + 99) / 100
	if rank > 0 && rank == r.timed {
		return event.Percentile{Low: r.longest, High: r.longest}
	}
	for _, b := range bins {
		if seen += b.Count; seen >= rank {
			low := max(b.Low, r.shortest)
			return event.Percentile{Low: low, High: max(low, min(b.High, r.longest))}
		}
	}
	return event.Percentile{}
}
