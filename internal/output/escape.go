package output

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

const (
	// maxGrowth is the most bytes that one byte of input may turn into.
	maxGrowth = 6
	// step is how many bytes are formatted before the next look for a plain run.
	step = 32
	// beforeDigitDiffers marks a escape that would swallow an octal digit.
	beforeDigitDiffers = 1 << 63
)

// Escaper makes bytes from a traced program safe to show, by table.
type Escaper struct {
	// escapes has each byte's text in the low bytes and its length in the top one, or 0
	// for a byte that the function wide handles.
	escapes, beforeDigit [256]uint64
	wide                 func(b, src []byte) ([]byte, int)
}

// NewEscaper builds an escaper. escapeOf gives the text for a byte; it may change
// no printable ASCII but " \ < and >. If wide is not nil it takes the bytes
// from 0x80 up instead: it appends the start of src and says how many bytes
// that was. Neither may make more than six bytes of one.
func NewEscaper(escapeOf func(c byte, beforeDigit bool) string, wide func(b, src []byte) ([]byte, int)) *Escaper {
	e := &Escaper{wide: wide}
	pack := func(text string) uint64 {
		var word [8]byte
		word[7] = byte(copy(word[:maxGrowth], text))
		return binary.LittleEndian.Uint64(word[:])
	}
	for c := range 256 {
		if c >= utf8.RuneSelf && wide != nil {
			break
		}
		e.escapes[c], e.beforeDigit[c] = pack(escapeOf(byte(c), false)), pack(escapeOf(byte(c), true))
		if e.escapes[c] != e.beforeDigit[c] {
			e.escapes[c] |= beforeDigitDiffers
		}
	}
	return e
}

// Append appends src, escaped.
func (e *Escaper) Append(b, src []byte) []byte {
	for {
		n := plainPrefix(src)
		if b = append(b, src[:n]...); n == len(src) {
			return b
		}
		if b, src = e.appendByTable(b, src[n:]); len(src) == 0 {
			return b
		}
	}
}

// AppendString is Append for a string.
func (e *Escaper) AppendString(b []byte, s string) []byte { return e.Append(b, Bytes(s)) }

// Escape returns s, escaped.
func (e *Escaper) Escape(s string) string { return string(e.AppendString(nil, s)) }

// Bytes returns the bytes of s without copying them, so they must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// appendByTable appends some of src: it stops when the next eight bytes need no escape.
func (e *Escaper) appendByTable(b, src []byte) (_, rest []byte) {
	for n := min(len(src), 2); ; n = min(len(src), step) {
		b = slices.Grow(b, maxGrowth*step+8)
		used, written := e.escapeRun((*[maxGrowth*step + 8]byte)(b[len(b):cap(b)]), src, n)
		b, src = b[:len(b)+written], src[used:]
		if used < n {
			b, used = e.wide(b, src)
			src = src[used:]
		}
		if len(src) == 0 || len(src) >= 8 && special(binary.LittleEndian.Uint64(src)) == 0 {
			return b, src
		}
	}
}

// escapeRun writes the first n bytes of src to out, and stops at a byte that the function wide
// handles. It makes no call, so that all its variables stay in registers.
func (e *Escaper) escapeRun(out *[maxGrowth*step + 8]byte, src []byte, n int) (used, written int) {
	for used, c := range src[:n] {
		escape := e.escapes[c]
		if int64(escape) <= 0 {
			if escape == 0 {
				return used, written
			}
			escape &^= beforeDigitDiffers
			if used+1 < len(src) && src[used+1]&^7 == '0' {
				escape = e.beforeDigit[c]
			}
		}
		binary.LittleEndian.PutUint64(out[written:], escape)
		written += int(escape >> 56)
	}
	return n, written
}

// Quote appends src, escaped, between double quotes.
func (e *Escaper) Quote(b, src []byte) []byte {
	return append(e.Append(append(b, '"'), src), '"')
}

// plainPrefix returns how many bytes at the start of src no escaper changes. It
// does not look into a src that is shorter than a word.
func plainPrefix(src []byte) int {
	last := len(src) - 8
	if last < 0 {
		return 0
	}
	for i := 0; i < last; i += 8 {
		if found := special(binary.LittleEndian.Uint64(src[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return last + bits.TrailingZeros64(special(binary.LittleEndian.Uint64(src[last:])))/8
}

// special sets the top bit of the first byte that is " \ < > or not printable
// ASCII. The bits of later bytes mean nothing.
func special(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	high := word + ones               // from DEL up, but for 0xff, which the others find
	low := (word ^ 2*ones) - '!'*ones // the controls, and " in the place of the space
	backslash := (word ^ '\\'*ones) - ones
	angle := (word | 2*ones ^ '>'*ones) - ones // < and > differ in one bit
	return (high | low | backslash | angle) & tops
}

// TerminalEscaper returns an escaper for text that people read. Printable UTF-8
// stays as it is; controls, invisible characters, invalid bytes and the given
// delimiters become the escapes of a shell's $'…'.
func TerminalEscaper(delimiters string) *Escaper {
	return NewEscaper(func(c byte, beforeDigit bool) string {
		delimiter := strings.IndexByte(delimiters, c) >= 0
		switch named := strings.IndexByte("\t\n\r\"\\", c); {
		case c >= ' ' && c <= '~' && !delimiter:
			return string(rune(c))
		case named >= 0:
			return `\` + `tnr"\`[named:named+1]
		case c == 0 && !beforeDigit:
			return `\0`
		default:
			return fmt.Sprintf(`\x%02x`, c)
		}
	}, appendPrintable)
}

func appendPrintable(b, src []byte) ([]byte, int) {
	if r, n := utf8.DecodeRune(src); n > 1 && strconv.IsPrint(r) {
		return append(b, src[:n]...), n
	}
	return appendHexEscape(b, src[0]), 1
}

func appendHexEscape(b []byte, c byte) []byte {
	return append(b, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
}
