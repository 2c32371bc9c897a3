package reel

import (
	"encoding/binary"
	"math"
)

// kind is that of a record.
type kind uint8

// The kinds. A reader skips those that it does not know.
const (
	kindPosition kind = iota + 1
	kindEnd
	kindAdvance

	kindThread
	kindDescriptor
	kindFrame
	kindSymbol
	kindCgroup

	kindEnter
	kindBlocked
	kindFinish
	kindWhole
	kindDiscard

	kindSample
	kindSignal
	kindExit
	kindLoss
	kindNote
	kindRuntime
)

// position counts what lies before some place in a recording. By it a reader
// knows exactly what a damaged chunk held.
type position struct {
	Calls       uint64 `json:"calls"` // that have begun
	Events      uint64 `json:"events"`
	Notices     uint64 `json:"notices"`
	Lost        uint64 `json:"lost"`
	LostNotices uint64 `json:"lost_notices"`
	Misses      uint64 `json:"misses"` // losses without a count
}

func (p *position) counters() [6]*uint64 {
	return [...]*uint64{&p.Calls, &p.Events, &p.Notices, &p.Lost, &p.LostNotices, &p.Misses}
}

// since returns what lies between old and p, unless p is the earlier.
func (p position) since(old position) (gap position, ok bool) {
	for i, n := range p.counters() {
		before := *old.counters()[i]
		if *n < before {
			return gap, false
		}
		*n -= before
	}
	return p, true
}

func appendUint(b []byte, n uint64) []byte {
	if n < 0x80 {
		return append(b, byte(n))
	}
	return binary.AppendUvarint(b, n)
}

func appendInt(b []byte, n int64) []byte { return appendUint(b, uint64(n<<1^n>>63)) }

func appendBytes[T string | []byte](b []byte, data T) []byte {
	return append(appendUint(b, uint64(len(data))), data...)
}

// bit returns a set of flags that has at most the nth.
func bit(n int, set bool) uint64 {
	if set {
		return 1 << n
	}
	return 0
}

// fields reads those of a record. Past its end they are zero, so that later
// writers can add some.
type fields struct {
	b   []byte
	bad bool
}

func (f *fields) uint() uint64 {
	if b := f.b; len(b) > 0 && b[0] < 0x80 {
		f.b = b[1:]
		return uint64(b[0])
	}
	return f.longUint()
}

func (f *fields) longUint() uint64 {
	n, size := binary.Uvarint(f.b)
	if size <= 0 {
		f.bad, f.b = f.bad || len(f.b) > 0, nil
		return 0
	}
	f.b = f.b[size:]
	return n
}

func (f *fields) int() int64 {
	n := f.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// upTo reads a number that may be at most limit.
func (f *fields) upTo(limit uint64) uint64 {
	n := f.uint()
	if n > limit {
		f.bad = true
		return 0
	}
	return n
}

func (f *fields) uint16() uint16 { return uint16(f.upTo(math.MaxUint16)) }
func (f *fields) uint32() uint32 { return uint32(f.upTo(math.MaxUint32)) }

// count reads the length of a list, whose items take at least a byte each.
func (f *fields) count() int { return int(f.upTo(min(uint64(len(f.b)), math.MaxUint16))) }

func (f *fields) bytes() []byte {
	n := f.uint()
	if n > uint64(len(f.b)) {
		f.bad = true
		return nil
	}
	b := f.b[:n:n]
	f.b = f.b[n:]
	return b
}

// refer reads the number of one of a chunk's definitions.
func refer[T any](f *fields, table []T) *T {
	n := f.uint()
	if n >= uint64(len(table)) {
		f.bad = true
		return new(T)
	}
	return &table[n]
}
