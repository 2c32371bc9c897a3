package perfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type setting struct {
	line       int
	key, value string
}

var (
	sectionLine = regexp.MustCompile(`^\[([\w.-]+(?:\s+"(?:[^"\\]|\\.)*")?)\]\s*(.*)$`)
	settingLine = regexp.MustCompile(`^([A-Za-z][\w-]*)\s*=(.*)$`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// parse returns the settings of one section. The faults of other sections are
// perf's business. An error starts with its line's number.
func parse(text []byte, section string) ([]setting, error) {
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, fmt.Errorf("%d: a NUL byte: save the file as UTF-8 text", 1+bytes.Count(text[:i], []byte("\n")))
	}
	lines := strings.Split(lineEnds.Replace(strings.TrimPrefix(string(text), "\ufeff")), "\n")

	var settings []setting
	var current string
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimSpace(lines[i])
		if strings.HasPrefix(line, "[") {
			m := sectionLine.FindStringSubmatch(line)
			if m == nil {
				return nil, fmt.Errorf("%d: %q is no section heading such as [%s]", number, line, section)
			}
			current, line = strings.ToLower(m[1]), m[2]
		}
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		m := settingLine.FindStringSubmatch(line)
		switch {
		case current == "":
			return nil, fmt.Errorf("%d: %q comes before any section heading such as [%s]", number, line, section)
		case m == nil && current == section:
			return nil, fmt.Errorf("%d: %q is not of the form name = value", number, line)
		case m == nil:
			continue
		}
		value, used, err := parseValue(m[2], lines[i+1:])
		if i += used; current != section {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%d: %q: %w", number, line, err)
		}
		settings = append(settings, setting{number, strings.ToLower(m[1]), value})
	}
	return settings, nil
}

// parseValue reads a value, which a backslash may continue on the lines that
// follow, and says how many of those it used. Outside quotes, # and ; start a
// comment, and a run of blanks is one space, or none at either end.
func parseValue(s string, following []string) (value string, used int, err error) {
	var b []byte
	var quoted, blank bool
	for s != "" && (quoted || s[0] != '#' && s[0] != ';') {
		c := s[0]
		if s = s[1:]; !quoted && (c == ' ' || c == '\t') {
			blank = len(b) > 0
			continue
		}
		if c == '\\' && s == "" {
			if used < len(following) {
				s, used = following[used], used+1
			}
			continue
		}
		if blank {
			b, blank = append(b, ' '), false
		}
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			i := strings.IndexByte(`ntb"\`, s[0])
			if i < 0 {
				return "", used, errors.New(`a backslash may only come before n, t, b, " or \`)
			}
			b, s = append(b, "\n\t\b\"\\"[i]), s[1:]
		default:
			b = append(b, c)
		}
	}
	if quoted {
		return "", used, errors.New("the quote is not closed")
	}
	return string(b), used, nil
}
