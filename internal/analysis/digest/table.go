package digest

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"

	"sysreel/internal/event"
)

// These limit each table that grows with what a program does. docs/digests.md
// states them.
const (
	maxRows = 1 << 16
	maxText = 16 << 20 // bytes of paths, command lines or stacks
)

// limits bounds a table: its rows, and the bytes that they count as text.
type limits struct{ rows, text int }

var digestLimits = limits{maxRows, maxText}

// table holds rows by key, in bounded memory. When it is full, it keeps the
// heaviest rows by each weight and the most recently used, and evicts the rest.
type table[R any] struct {
	limits  limits
	weights []func(*R) uint64
	// fold receives each row that is evicted.
	fold func(*R)
	// touched, unless it is nil, is given each row before that may be changed.
	touched func(*R)

	entries map[string]*entry[R]
	text    int
	clock   uint64
	evicted bloomFilter
}

type entry[R any] struct {
	row R
	key string
	// partial says that an earlier row with this key may have been evicted.
	partial bool
	// removed tells whoever still points to the entry that it has left the table.
	removed bool
	used    uint64 // by the table's clock
	size    int
	weight  uint64 // only while evict sorts by it
}

func newTable[R any](l limits, fold func(*R), weights ...func(*R) uint64) *table[R] {
	return &table[R]{limits: l, weights: weights, fold: fold, entries: map[string]*entry[R]{}}
}

// get returns the entry of a key, with a zero row if it is new. It may evict others.
func (t *table[R]) get(key []byte) (e *entry[R], isNew bool) {
	if t.text > t.limits.text {
		t.evict()
	}
	if e = t.entries[string(key)]; e == nil {
		if len(t.entries) >= t.limits.rows {
			t.evict()
		}
		e, isNew = &entry[R]{key: string(key), partial: t.evicted.mayHave(key)}, true
		t.entries[e.key] = e
		t.grow(e, len(key))
	}
	t.touch(e)
	return e, isNew
}

func (t *table[R]) touch(e *entry[R]) {
	t.clock++
	if e.used = t.clock; t.touched != nil {
		t.touched(&e.row)
	}
}

// grow counts more bytes of text for a row, or fewer if n is negative.
func (t *table[R]) grow(e *entry[R], n int) {
	e.size += n
	t.text += n
}

// evict frees at least a quarter of both limits, so that its sorting is rare. The
// weights and recency have equal shares of the other three quarters.
func (t *table[R]) evict() {
	rest := slices.SortedFunc(maps.Values(t.entries), func(a, b *entry[R]) int { return cmp.Compare(b.used, a.used) })
	shares := len(t.weights) + 1
	rows, text := t.limits.rows*3/4/shares, t.limits.text*3/4/shares
	keepFirst := func() {
		n := 0
		for size := 0; n < min(rows, len(rest)) && size+rest[n].size <= text; n++ {
			size += rest[n].size
		}
		rest = rest[n:]
	}
	keepFirst()
	for _, weight := range t.weights {
		for _, e := range rest {
			e.weight = weight(&e.row)
		}
		slices.SortFunc(rest, func(a, b *entry[R]) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.used, a.used)) })
		keepFirst()
	}
	for _, e := range rest {
		delete(t.entries, e.key)
		t.text -= e.size
		t.evicted.add([]byte(e.key))
		e.removed = true
		t.fold(&e.row)
	}
}

// reset empties the table for a new period, and folds nothing.
func (t *table[R]) reset() {
	for _, e := range t.entries {
		e.removed = true
	}
	t.entries, t.text, t.evicted = map[string]*entry[R]{}, 0, nil
}

// bloomFilter remembers keys in 1 MiB. It never misses one that was added. Of the
// others it claims about 2% once it holds a million. Its hashes have no random seed,
// so that a replay gives the same answers as the live trace.
type bloomFilter []uint64

const bloomBits = 1 << 23

func bloomPositions(key []byte) (positions [4]uint64) {
	h := uint64(crc32.ChecksumIEEE(key))<<32 | uint64(crc32.Checksum(key, crc32.MakeTable(crc32.Castagnoli)))
	for i := range positions {
		h = (h ^ h>>32) * 0x9e3779b97f4a7c15
		positions[i] = h >> 32 % bloomBits
	}
	return positions
}

func (f *bloomFilter) add(key []byte) {
	if *f == nil {
		*f = make(bloomFilter, bloomBits/64)
	}
	for _, bit := range bloomPositions(key) {
		(*f)[bit/64] |= 1 << (bit % 64)
	}
}

func (f bloomFilter) mayHave(key []byte) bool {
	if f == nil {
		return false
	}
	for _, bit := range bloomPositions(key) {
		if f[bit/64]&(1<<(bit%64)) == 0 {
			return false
		}
	}
	return true
}

// appendLabel ends a key, so that each container has rows of its own.
func appendLabel(key []byte, w *event.Workload) []byte { return append(append(key, 0), w.Label()...) }

// cut splits rows after the first most, or not at all if most is 0.
func cut[T any](rows []T, most int) (kept, rest []T) {
	if most == 0 || len(rows) <= most {
		return rows, nil
	}
	return slices.Clip(rows[:most]), rows[most:]
}
