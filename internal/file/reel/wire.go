package reel

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// kind says what a record holds.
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

// position counts what lies before some place in a recording. From it a reader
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
	return appendLongUint(b, n)
}

// appendLongUint spreads a number of up to 56 bits over a word, without a loop.
// Addresses are the commonest such numbers.
func appendLongUint(b []byte, n uint64) []byte {
	size := (bits.Len64(n) + 6) / 7
	if size > 8 {
		return binary.AppendUvarint(b, n)
	}
	n = n&0x0fffffff | n&0x00fffffff0000000<<4
	n = n&0x00003fff00003fff | n&0x0fffc0000fffc000<<2
	n = n&0x007f007f007f007f | n&0x3f803f803f803f80<<1
	continued := uint64(0x0080808080808080) >> ((64 - 8*size) & 63)
	return le.AppendUint64(b, n|continued)[:len(b)+size]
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

// fields reads the fields of a record. Fields past its end are zero, so that
// later versions can add new ones.
type fields struct {
	b   []byte
	at  int
	bad bool
}

func (f *fields) more() bool { return f.at < len(f.b) }

func (f *fields) uint() uint64 {
	if at := f.at; at < len(f.b) && f.b[at] < 0x80 {
		f.at++
		return uint64(f.b[at])
	}
	return f.longUint()
}

func (f *fields) longUint() uint64 {
	// Times and results mostly take two bytes.
	if b := f.b[f.at:]; len(b) >= 2 && b[1] < 0x80 {
		f.at += 2
		return uint64(b[0]&0x7f) | uint64(b[1])<<7
	}
	var n [1]uint64
	f.uints(n[:])
	return n[0]
}

// uints reads as many numbers as into has room for, much faster than one by one.
func (f *fields) uints(into []uint64) {
	b, at := f.b, f.at
	for i := range into {
		if uint(at) < uint(len(b)) && b[at] < 0x80 {
			into[i] = uint64(b[at])
			at++
			continue
		}
		// The word may reach into the next record, but the number may not.
		if at+8 <= cap(b) {
			if n, size := inWord(le.Uint64(b[at : at+8])); size <= 8 && at+size <= len(b) {
				into[i] = n
				at += size
				continue
			}
		}
		var n uint64
		for shift := uint(0); ; shift += 7 {
			if uint(at) >= uint(len(b)) || shift > 63 {
				f.bad = f.bad || shift > 0
				break
			}
			c := b[at]
			at++
			if n |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
				break
			}
		}
		into[i] = n
	}
	f.at = at
}

// inWord decodes the number that starts w, without a branch. A size over 8 says
// that it does not end there.
func inWord(w uint64) (n uint64, size int) {
	ends := ^w & 0x8080808080808080
	w &= ends ^ (ends - 1)
	w = w&0x007f007f007f007f | w&0x7f007f007f007f00>>1
	w = w&0x00003fff00003fff | w&0x3fff00003fff0000>>2
	return w&0x0fffffff | w&0x0fffffff00000000>>4, bits.TrailingZeros64(ends)>>3 + 1
}

func (f *fields) int() int64 { return signed(f.uint()) }

func signed(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// within returns a number that may be at most limit.
func (f *fields) within(n, limit uint64) uint64 {
	if n > limit {
		f.bad = true
		return 0
	}
	return n
}

func (f *fields) upTo(limit uint64) uint64 { return f.within(f.uint(), limit) }
func (f *fields) uint16() uint16           { return uint16(f.upTo(math.MaxUint16)) }
func (f *fields) uint32() uint32           { return uint32(f.upTo(math.MaxUint32)) }

// count reads the length of a list, whose items take at least a byte each.
func (f *fields) count() int {
	if at := f.at; uint(at) < uint(len(f.b)) && f.b[at] == 0 {
		f.at++
		return 0
	}
	n := f.uint()
	return int(f.within(n, uint64(min(len(f.b)-f.at, math.MaxUint16))))
}

func (f *fields) bytes() []byte { return f.take(f.uint()) }

func (f *fields) take(n uint64) []byte { return slices.Clip(f.view(n)) }

// view is take for bytes that nobody appends to. It keeps their capacity, so that
// a number near their end can be read as a word.
func (f *fields) view(n uint64) []byte {
	start := f.at
	f.at += int(f.within(n, uint64(len(f.b)-start)))
	return f.b[start:f.at]
}

// refer reads the number of one of a chunk's definitions.
func refer[T any](f *fields, table []T) *T { return lookUp(f, table, f.uint()) }

func lookUp[T any](f *fields, table []T, n uint64) *T {
	if n >= uint64(len(table)) {
		f.bad = true
		return new(T)
	}
	return &table[n]
}
