package output

import (
	"math/bits"
	"slices"
)

const (
	hexDigits  = "0123456789abcdef"
	digitPairs = "00010203040506070809101112131415161718192021222324" +
		"25262728293031323334353637383940414243444546474849" +
		"50515253545556575859606162636465666768697071727374" +
		"75767778798081828384858687888990919293949596979899"
	spaces = "                                                                        "
)

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// extend lengthens b by n bytes and returns those too. Digits go straight into
// them, which spares the copy that strconv makes.
func extend(b []byte, n int) (all, added []byte) {
	all = slices.Grow(b, n)[:len(b)+n]
	return all, all[len(b):]
}

func countDigits(v uint64) int {
	// 1233/4096 is just below log10(2).
	n := bits.Len64(v|1) * 1233 >> 12
	if v|1 >= powersOfTen[n] {
		n++
	}
	return n
}

// putDigits fills dst with the last digits of v.
func putDigits(dst []byte, v uint64) {
	i := len(dst)
	for ; i >= 2; i -= 2 {
		pair := v % 100 * 2
		v /= 100
		dst[i-2], dst[i-1] = digitPairs[pair], digitPairs[pair+1]
	}
	if i == 1 {
		dst[0] = '0' + byte(v%10)
	}
}

// AppendUint appends v in decimal.
func AppendUint(b []byte, v uint64) []byte {
	if v < 10 {
		return append(b, '0'+byte(v))
	}
	b, digits := extend(b, countDigits(v))
	putDigits(digits, v)
	return b
}

// AppendInt appends v in decimal.
func AppendInt(b []byte, v int64) []byte {
	if v < 0 {
		return AppendUint(append(b, '-'), -uint64(v))
	}
	return AppendUint(b, uint64(v))
}

// AppendHex appends v as C's %#x does: zero has no prefix.
func AppendHex(b []byte, v uint64) []byte {
	if v == 0 {
		return append(b, '0')
	}
	b, digits := extend(append(b, "0x"...), (bits.Len64(v)+3)/4)
	for i := len(digits) - 1; i >= 0; i-- {
		digits[i] = hexDigits[v&15]
		v >>= 4
	}
	return b
}

// AppendRight appends v in decimal, right-aligned in width columns.
func AppendRight(b []byte, v uint64, width int) []byte {
	return AppendUint(AppendSpaces(b, width-countDigits(v)), v)
}

// AppendMillis appends nanoseconds as milliseconds with three decimals,
// right-aligned in width columns.
func AppendMillis(b []byte, ns uint64, width int) []byte {
	us := ns / 1e3
	return appendFraction(AppendRight(b, us/1e3, width-4), us, 3)
}

// AppendSeconds appends nanoseconds as seconds with six decimals, right-aligned
// in width columns.
func AppendSeconds(b []byte, ns uint64, width int) []byte {
	us := ns / 1e3
	return appendFraction(AppendRight(b, us/1e6, width-7), us, 6)
}

// appendFraction appends a point and the last digits of v.
func appendFraction(b []byte, v uint64, decimals int) []byte {
	b, digits := extend(append(b, '.'), decimals)
	putDigits(digits, v)
	return b
}

// AppendSpaces appends n spaces, at most 72; none if n is not positive.
func AppendSpaces(b []byte, n int) []byte {
	if n <= 0 {
		return b
	}
	return append(b, spaces[:n]...)
}
