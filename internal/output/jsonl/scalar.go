package jsonl

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"sysreel/internal/abi"
	"sysreel/internal/output"
)

// escaper escapes what JSON must, and also what a terminal or JavaScript would
// act on. An invalid byte becomes U+FFFD.
var escaper = output.NewEscaper(func(c byte, _ bool) string {
	switch named := strings.IndexByte("\t\n\r\"\\", c); {
	case named >= 0:
		return `\` + `tnr"\`[named:named+1]
	case c < ' ' || c > '~':
		return fmt.Sprintf(`\u%04x`, c)
	default:
		return string(rune(c))
	}
}, appendRune)

func appendRune(b, src []byte) ([]byte, int) {
	const hex = "0123456789abcdef"
	r, n := utf8.DecodeRune(src)
	if n == 1 || unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r) {
		return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15]), n
	}
	return append(b, src[:n]...), n
}

// appendText appends bytes from the target so that they can be recovered.
func appendText(b, text []byte, cut bool) []byte {
	switch {
	case !utf8.Valid(text):
		return appendBinary(b, text, cut)
	case cut:
		return append(escaper.Quote(append(b, `{"text":`...), text), `,"cut":true}`...)
	default:
		return escaper.Quote(b, text)
	}
}

func appendBinary(b, data []byte, cut bool) []byte {
	b = appendBase64(append(b, `{"base64":`...), data)
	if cut {
		b = append(b, `,"cut":true`...)
	}
	return append(b, '}')
}

func appendBase64(b, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), data), '"')
}

func appendComm(b, comm []byte) []byte {
	b = escaper.Quote(append(b, `,"comm":`...), comm)
	if !utf8.Valid(comm) {
		b = appendBase64(append(b, `,"comm_base64":`...), comm)
	}
	return b
}

// appendWord appends a name from our own tables, which needs no escapes.
func appendWord(b []byte, word string) []byte {
	return append(append(append(b, '"'), word...), '"')
}

func appendNameOr(b []byte, name string, number int64) []byte {
	if name == "" {
		return output.AppendInt(b, number)
	}
	return appendWord(b, name)
}

func appendSignal(b []byte, n int32) []byte {
	return appendNameOr(b, abi.SignalName(n), int64(n))
}

func appendUnlessZero(b []byte, key string, v uint64) []byte {
	if v == 0 {
		return b
	}
	return output.AppendUint(append(b, key...), v)
}
