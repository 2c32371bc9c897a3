package protocol

import (
	"bytes"
	"strings"

	"sysreel/internal/event"
)

// AppendPattern appends a request's operation with a ? in the place of each literal and id,
// so that the requests of one kind have one pattern.
func AppendPattern(b []byte, r *event.Request) []byte {
	switch r.Protocol {
	case "pg":
		b = appendSQL(b, r.Operation)
	case "grpc", "dns":
		b = append(b, r.Operation...)
	case "redis":
		b = appendWithoutIDs(b, r.Operation)
	default:
		path := WithoutParameters(r.Operation)
		if b = appendWithoutIDs(b, withoutUser(path)); len(path) < len(r.Operation) {
			return b
		}
	}
	if r.Cut {
		b = append(b, "..."...)
	}
	return b
}

// WithoutParameters cuts a URL at its query, or at a parameter of its path such as ;jsessionid=.
func WithoutParameters(url string) string {
	if at := strings.IndexAny(url, "?;"); at >= 0 {
		return url[:at]
	}
	return url
}

// withoutUser drops the user and the password from a whole URL, such as a proxy is sent.
func withoutUser(operation string) string {
	scheme, rest, _ := strings.Cut(operation, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && !strings.Contains(scheme, "/") {
		return operation[:len(scheme)+len("://")] + rest[at+1:]
	}
	return operation
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80 }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

// span returns the length of the start of text whose bytes all pass a test.
func span(text string, passes func(byte) bool) (n int) {
	for n < len(text) && passes(text[n]) {
		n++
	}
	return n
}

func appendWithoutIDs(b []byte, text string) []byte {
	for text != "" {
		n := span(text, func(c byte) bool { return isLetter(c) || isDigit(c) })
		switch {
		case startsWithUUID(text):
			b, n = append(b, '?'), uuidLength
		case n == 0:
			b, n = append(b, text[0]), 1
		default:
			b = appendWord(b, text[:n])
		}
		text = text[n:]
	}
	return b
}

const uuidLength = 36

func startsWithUUID(text string) bool {
	return len(text) >= uuidLength && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' &&
		span(text[:uuidLength], func(c byte) bool { return isHex(c) || c == '-' }) == uuidLength
}

// appendWord folds a number, a hash, a long token with digits, and the long number at the end of
// a word. Names such as v2, sha256 and oauth2 stay.
func appendWord(b []byte, word string) []byte {
	const shortestHash, shortestToken, shortestSuffix = 8, 16, 4
	letters := span(word, isLetter)
	switch digits := span(word[letters:], isDigit); {
	case digits == len(word), digits > 0 && (len(word) >= shortestHash && span(word, isHex) == len(word) || len(word) >= shortestToken):
		return append(b, '?')
	case digits >= shortestSuffix && letters+digits == len(word):
		return append(append(b, word[:letters]...), '?')
	}
	return append(b, word...)
}

// appendSQL folds strings, numbers, parameters and lists of those, and drops comments.
func appendSQL(b []byte, text string) []byte {
	start := len(b)
	for text != "" {
		n, kind := sqlToken(text)
		switch own := b[start:]; {
		case kind == sqlSpace:
			if len(own) > 0 && own[len(own)-1] != ' ' {
				b = append(b, ' ')
			}
		case kind == sqlLiteral:
			b = append(b, '?')
			b = b[:start+len(withoutRepeat(b[start:], "?"))]
		case text[0] == ')':
			b = append(b, ')')
			b = b[:start+len(withoutRepeat(b[start:], "(?)"))]
		default:
			b = append(b, text[:n]...)
		}
		text = text[n:]
	}
	return b[:start+len(bytes.TrimRight(b[start:], " ;"))]
}

// withoutRepeat cuts the second item from a text that ends with the same one twice, in a list.
func withoutRepeat(text []byte, item string) []byte {
	rest, _ := bytes.CutSuffix(text, []byte(item))
	before, listed := bytes.CutSuffix(bytes.TrimRight(rest, " "), []byte(","))
	if before = bytes.TrimRight(before, " "); listed && len(rest) < len(text) && bytes.HasSuffix(before, []byte(item)) {
		return before
	}
	return text
}

// The kinds of token.
const (
	sqlOther = iota
	sqlSpace
	sqlLiteral
)

// sqlToken returns the length and the kind of the first token. One that is cut takes the rest.
func sqlToken(text string) (n, kind int) {
	isWord := func(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
	through := func(from int, end string) int {
		if i := strings.Index(text[from:], end); i >= 0 {
			return from + i + len(end)
		}
		return len(text)
	}
	switch c := text[0]; {
	case c <= ' ':
		return 1, sqlSpace
	case strings.HasPrefix(text, "--"):
		return through(2, "\n"), sqlSpace
	case strings.HasPrefix(text, "/*"):
		return through(2, "*/"), sqlSpace
	case c == '"':
		return through(1, `"`), sqlOther
	case c == '\'' || len(text) > 1 && text[1] == '\'' && strings.IndexByte("ebx", c|0x20) >= 0:
		return sqlString(text), sqlLiteral
	case c == '$':
		n = 1 + span(text[1:], isWord)
		if n < len(text) && text[n] == '$' && !isDigit(text[1]) {
			return through(n+1, text[:n+1]), sqlLiteral
		}
		return n, sqlLiteral
	case isDigit(c) || c == '.' && len(text) > 1 && isDigit(text[1]):
		return span(text, func(c byte) bool { return isWord(c) || c == '.' }), sqlLiteral
	}
	return max(1, span(text, func(c byte) bool { return isWord(c) || c == '$' })), sqlOther
}

func sqlString(text string) int {
	escapes := text[0]|0x20 == 'e'
	for i := strings.IndexByte(text, '\'') + 1; i < len(text); i++ {
		switch {
		case escapes && text[i] == '\\', strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == '\'':
			return i + 1
		}
	}
	return len(text)
}
