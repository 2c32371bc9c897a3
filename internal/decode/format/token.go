package format

import (
	"strconv"
	"strings"
)

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func wordLength(s string) (n int) {
	for n < len(s) && isWordByte(s[n]) {
		n++
	}
	return n
}

func isIdentifier(s string) bool { return s != "" && wordLength(s) == len(s) && !isDigit(s[0]) }

// tokenize cuts C into words, literals with their quotes, and operators.
func tokenize(s string) (tokens []string) {
	for {
		if s = strings.TrimLeft(s, " \t\n"); s == "" {
			return tokens
		}
		n := max(wordLength(s), 1)
		if s[0] == '"' || s[0] == '\'' {
			for ; n < len(s) && s[n] != s[0]; n++ {
				if s[n] == '\\' {
					n++
				}
			}
			n = min(n+1, len(s))
		} else if len(s) >= 2 && (precedence[s[:2]] > 0 || s[:2] == "->") {
			n = 2
		}
		tokens, s = append(tokens, s[:n]), s[n:]
	}
}

// arguments cuts tokens at the commas that no bracket encloses.
func arguments(tokens []string) (list [][]string) {
	depth, start := 0, 0
	for i, t := range tokens {
		switch t {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		case ",":
			if depth == 0 {
				list, start = append(list, tokens[start:i]), i+1
			}
		}
	}
	return append(list, tokens[start:])
}

// unquote returns the text of a string or character literal.
func unquote(literal string) (text string, ok bool) {
	if len(literal) < 2 || literal[len(literal)-1] != literal[0] {
		return "", false
	}
	var b []byte
	for s := literal[1 : len(literal)-1]; s != ""; {
		if s[0] != '\\' {
			b, s = append(b, s[0]), s[1:]
			continue
		}
		if strings.HasPrefix(s, `\0`) && (len(s) == 2 || !isDigit(s[2])) {
			b, s = append(b, 0), s[2:]
			continue
		}
		c, _, rest, err := strconv.UnquoteChar(s, literal[0])
		if err != nil {
			return "", false
		}
		b, s = append(b, byte(c)), rest
	}
	return string(b), true
}

// literal returns the value of an integer literal and its type.
func literal(token string) (n uint64, typ integer, ok bool) {
	digits := strings.TrimRight(token, "uUlL")
	suffix := strings.ToLower(token[len(digits):])
	n, err := strconv.ParseUint(digits, 0, 64)
	unsigned := strings.Contains(suffix, "u")
	switch {
	case strings.Contains(suffix, "l") || n>>32 != 0:
	case !unsigned && n>>31 == 0:
		return n, cInt, err == nil
	case unsigned || digits[0] == '0':
		return n, cUint, err == nil
	}
	return n, integer{8, !unsigned && n>>63 == 0}, err == nil
}
