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

// maxGrowth is the most bytes that one byte of input may turn into.
const maxGrowth = 6

// Escaper makes bytes from a traced program safe to show, by table.
type Escaper struct {
	// spellings has each byte's text in the low bytes and its length in the top
	// one, or 0 for a byte that is left to wide. The second table applies before
	// an octal digit, which a short octal escape would swallow.
	spellings [2][256]uint64
	wide      func(b, src []byte) ([]byte, int)
}

// NewEscaper builds an escaper. spell gives the text for a byte; it may change
// no printable ASCII but " \ < and >. If wide is not nil it takes the bytes
// from 0x80 up instead: it appends the start of src and says how many bytes
// that was. Neither may make more than six bytes of one.
func NewEscaper(spell func(c byte, beforeDigit bool) string, wide func(b, src []byte) ([]byte, int)) *Escaper {
	e := &Escaper{wide: wide}
	for table := range e.spellings {
		for c := range 256 {
			if c >= utf8.RuneSelf && wide != nil {
				break
			}
			var word [8]byte
			word[7] = byte(copy(word[:maxGrowth], spell(byte(c), table == 1)))
			e.spellings[table][c] = binary.LittleEndian.Uint64(word[:])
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
		b, src = e.appendByTable(b, src[n:])
	}
}

// AppendString is Append for a string.
func (e *Escaper) AppendString(b []byte, s string) []byte { return e.Append(b, Bytes(s)) }

// Bytes returns those of s without a copy, so they must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// appendByTable appends one byte of src, and more for as long as they look like
// binary data, in which plain runs are too short to look for.
func (e *Escaper) appendByTable(b, src []byte) (_, rest []byte) {
	n := len(b)
	b = slices.Grow(b, maxGrowth*len(src)+8)
	b = b[:cap(b)]
	for i, end := 0, 1; ; end = min(i+8, len(src)) {
		for i < end {
			table := 0
			if i+1 < len(src) && src[i+1]&^7 == '0' {
				table = 1
			}
			spelling := e.spellings[table][src[i]]
			if spelling == 0 {
				longer, used := e.wide(b[:n], src[i:])
				i, n = i+used, len(longer)
				continue
			}
			binary.LittleEndian.PutUint64(b[n:], spelling)
			i, n = i+1, n+int(spelling>>56)
		}
		if rest = src[i:]; len(rest) == 0 || len(rest) >= 8 && special(binary.LittleEndian.Uint64(rest)) == 0 {
			return b[:n], rest
		}
	}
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
	for i := 0; ; i = min(i+8, last) {
		if found := special(binary.LittleEndian.Uint64(src[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
		if i == last {
			return len(src)
		}
	}
}

// special sets the top bit of the first byte that is " \ < > or not printable
// ASCII. The bits of later bytes mean nothing.
func special(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	high := word | (word + ones) // from DEL up
	control := word - ' '*ones
	quote := (word ^ '"'*ones) - ones
	backslash := (word ^ '\\'*ones) - ones
	angle := (word | 2*ones ^ '>'*ones) - ones // < and > differ in one bit
	return (high | control | quote | backslash | angle) & tops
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
