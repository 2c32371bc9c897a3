package probe

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sysreel/internal/binary/object"
	"sysreel/internal/spelling"
)

// Printable escapes whatever in a file's text would act on a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\t' || unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// identifier turns a name in any language into a C identifier, keeping its end if it is too long.
func identifier(name string, limit int) string {
	id := strings.Join(strings.FieldsFunc(name, notWord), "_")
	id = id[max(len(id)-limit, 0):]
	if !isIdentifier(id) {
		return "_" + id[max(len(id)-limit+1, 0):]
	}
	return id
}

func eventName(function string, p *Point) string {
	var suffix string
	switch {
	case p.Return:
		suffix = "__return"
	case p.Function != "" && p.Line != 0:
		suffix = "_L" + strconv.Itoa(p.Line)
	}
	return identifier(function, maxEventName-len(suffix)) + suffix
}

// groupName names a file's group of events as perf does: libc.so.6 gives probe_libc.
func groupName(file string) string {
	name := "probe_" + path.Base(file)
	if end := strings.IndexFunc(name, notWord); end >= 0 {
		name = name[:end]
	}
	return name[:min(len(name), maxEventName)]
}

// Match reports whether a glob matches a name, in which a slash is like any other character.
func Match(glob, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// A pattern selects functions by any of the ways to write their names.
type pattern struct {
	text, version string
	glob          string // "" if text is only a name
	// word occurs in every name that matches, mangled or not, so names without it need not be demangled.
	word []byte
}

func newPattern(text string) *pattern {
	p := new(pattern)
	p.text, p.version, _ = strings.Cut(text, "@")
	p.version = strings.TrimPrefix(p.version, "@")
	// The stars in Go's (*T).Method and in operator*, and the brackets in Go's F[int], are not wildcards.
	plain := strings.NewReplacer("(*", "(", "operator*", "", "[]", "", "[go.shape", "").Replace(p.text)
	if strings.ContainsAny(plain, "*?[") {
		p.glob = strings.NewReplacer("(*", `(\*`, "[]", `\[\]`).Replace(p.text)
	}
	// Mangling has short forms for template arguments, operators and parts of std.
	literal := p.text[:strings.IndexAny(p.text+"[", "[<")]
	if !strings.Contains(literal, "operator") {
		for word := range strings.FieldsFuncSeq(literal, notWord) {
			if len(word) > len(p.word) && !abbreviated(word) {
				p.word = []byte(word)
			}
		}
	}
	return p
}

func abbreviated(word string) bool {
	return strings.Contains("std allocator basic_string basic_istream basic_ostream basic_iostream anonymous namespace", word)
}

func (p *pattern) matches(name string) bool {
	return name == p.text || p.glob != "" && Match(p.glob, name)
}

// find returns the name by which a symbol matches, or "". clone is the suffix,
// such as ".isra.0", of a copy whose parameters the compiler may have changed.
func (p *pattern) find(symbol []byte, isGo bool) (name, clone string) {
	if !bytes.Contains(symbol, p.word) {
		return "", ""
	}
	raw := string(symbol)
	if isGo {
		if generic := withoutArguments(raw, '[', ']'); generic == p.text && strings.Contains(raw, "go.shape") {
			return generic, ""
		} else if p.matches(raw) {
			return raw, ""
		}
		return "", ""
	}
	base, clone := splitClone(raw)
	plain := object.Demangled(base)
	switch {
	case raw == p.text:
		return plain, clone
	// These are pieces of a function, which no call starts at.
	case strings.Contains(clone, ".cold") || strings.Contains(clone, ".part") || strings.Contains(clone, ".resolver"):
	case p.matches(plain) || base == p.text || strings.HasPrefix(p.text, "_") && p.matches(base):
		return plain, clone
	case plain != base && withoutArguments(plain, '<', '>') == p.text:
		return p.text, clone
	}
	return "", ""
}

func splitClone(symbol string) (base, clone string) {
	// Rust's older mangling has dots of its own, before a final E.
	from := 0
	if strings.HasPrefix(symbol, "_ZN") && strings.Contains(symbol, "$") {
		from = max(strings.LastIndex(symbol, "17h"), 0)
	}
	if dot := strings.IndexByte(symbol[from:], '.'); dot > 0 {
		return symbol[:from+dot], symbol[from+dot:]
	}
	return symbol, ""
}

// withoutArguments drops the arguments of templates or generics.
func withoutArguments(name string, open, shut rune) string {
	depth := 0
	return strings.Map(func(r rune) rune {
		switch {
		case r == open:
			depth++
		case r == shut && depth > 0:
			depth--
		case depth == 0:
			return r
		}
		return -1
	}, name)
}

// suggest names the candidates that were most likely meant: those that only lack
// their package or namespace, those that are nearly the same, or those that hold the word.
func suggest(word string, candidates []string) string {
	const most, longest = 4, 256
	var qualified, similar, holding []string
	for _, c := range candidates {
		switch {
		case len(c) > longest:
		case strings.HasSuffix(c, "."+word) || strings.HasSuffix(c, "::"+word) || strings.EqualFold(c, word):
			qualified = append(qualified, c)
		case strings.Contains(c, word):
			holding = append(holding, c)
			fallthrough
		default:
			if abs := max(len(c)-len(word), len(word)-len(c)); abs < 2+len(word)/5 {
				similar = append(similar, c)
			}
		}
	}
	if qualified == nil {
		if text := spelling.Suggest(word, similar); text != "" {
			return text
		}
		qualified = holding
	}
	if qualified == nil {
		return ""
	}
	slices.SortFunc(qualified, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	qualified = slices.Compact(qualified)
	return `; did you mean "` + strings.Join(qualified[:min(len(qualified), most)], `" or "`) + `"?`
}
