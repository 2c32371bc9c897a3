package output

import (
	"encoding/binary"
	"math/bits"
)

const (
	hexDigits = "0123456789abcdef"
	spaces    = "                                                                        "

	// Numbers are formatted eight digits at a time, in a register.
	wordLimit  = 1e8
	wordZeros  = 0x3030303030303030
	wordSpaces = 0x2020202020202020
)

// digits spreads v, which is below wordLimit, over eight bytes: a decimal digit
// in each, the first in the lowest. It halves all groups of digits at once, and
// the products stand for divisions by 100 and by 10.
func digits(v uint64) uint64 {
	word := v/1e4 | v%1e4<<32
	high := word * 10486 >> 20 & 0x7f0000007f
	word = high | (word-100*high)<<16
	high = word * 103 >> 10 & 0x000f000f000f000f
	return high | (word-10*high)<<8
}

// leadingZeros counts the leading zeros in a word of digits. The last digit is never
// counted.
func leadingZeros(word uint64) int { return bits.TrailingZeros64(word|1<<56) / 8 }

// appendWord appends the bytes of word but for the first skip, fewer than eight.
func appendWord(b []byte, word uint64, skip int) []byte {
	b = binary.LittleEndian.AppendUint64(b, word>>(skip*8&63))
	return b[:len(b)-skip]
}

// AppendUint appends v in decimal.
func AppendUint(b []byte, v uint64) []byte {
	switch {
	case v < 10:
		return append(b, '0'+byte(v))
	case v < 100:
		return append(b, '0'+byte(v/10), '0'+byte(v%10))
	}
	high := v / wordLimit
	if high == 0 {
		word := digits(v)
		return appendWord(b, word|wordZeros, leadingZeros(word))
	}
	return appendWord(AppendUint(b, high), digits(v%wordLimit)|wordZeros, 0)
}

// AppendInt appends v in decimal.
func AppendInt(b []byte, v int64) []byte {
	if v < 0 {
		return AppendUint(append(b, '-'), -uint64(v))
	}
	return AppendUint(b, uint64(v))
}

// AppendRight appends v in decimal, right-aligned in width columns.
func AppendRight(b []byte, v uint64, width int) []byte {
	if v >= wordLimit {
		return appendWord(AppendRight(b, v/wordLimit, width-8), digits(v%wordLimit)|wordZeros, 0)
	}
	if width > 8 {
		b, width = AppendSpaces(b, width-8), 8
	}
	word := digits(v)
	blank := leadingZeros(word)
	return appendWord(b, word|wordSpaces|wordZeros<<(blank*8&63), min(blank, 8-width))
}

// AppendHex appends v as C's %#x does: zero has no prefix.
func AppendHex(b []byte, v uint64) []byte {
	if v == 0 {
		return append(b, '0')
	}
	b = append(b, "0x"...)
	for shift := (bits.Len64(v) - 1) &^ 3; shift >= 0; shift -= 4 {
		b = append(b, hexDigits[v>>(shift&63)&15])
	}
	return b
}

// AppendMillis appends nanoseconds as milliseconds with three decimals,
// right-aligned in width columns.
func AppendMillis(b []byte, ns uint64, width int) []byte {
	micros := ns / 1e3
	if micros >= wordLimit {
		return appendFraction(AppendRight(b, micros/1e3, width-4), micros%1e3, 3)
	}
	// Up to 100 s one word has all the digits: five before the point, three after.
	for ; width > 9; width-- {
		b = append(b, ' ')
	}
	word := digits(micros)
	blank := leadingZeros(word | 1<<32)
	word |= wordSpaces | wordZeros<<(blank*8&63)
	b = appendWord(b, word&(1<<40-1)|'.'<<40|word>>40<<48, min(blank, 9-width))
	return append(b, byte(word>>56))
}

// AppendSeconds appends nanoseconds as seconds with six decimals, right-aligned
// in width columns.
func AppendSeconds(b []byte, ns uint64, width int) []byte {
	return appendFraction(AppendRight(b, ns/1e9, width-7), ns%1e9/1e3, 6)
}

// appendFraction appends a point and v, with zeros to make up the decimals.
func appendFraction(b []byte, v uint64, decimals int) []byte {
	return appendWord(append(b, '.'), digits(v)|wordZeros, 8-decimals)
}

// AppendSpaces appends n spaces, or none if n is not positive.
func AppendSpaces(b []byte, n int) []byte {
	for ; n > len(spaces); n -= len(spaces) {
		b = append(b, spaces...)
	}
	if n <= 0 {
		return b
	}
	return append(b, spaces[:n]...)
}
