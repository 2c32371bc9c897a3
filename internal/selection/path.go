package selection

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Glob matches absolute paths. It is a pattern for path.Match with a NUL in place
// of each slash. Paths are changed in the same way, so that a star matches slashes too.
type Glob string

const metacharacters = `*?[\`

var quoter = strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`)

// ParseGlobs reads the values of --path. A relative one starts from our working
// directory, unless it begins with a star. Descriptors are known by their real
// paths, so a glob that leads through a symbolic link yields a second, without it.
func ParseGlobs(patterns []string) ([]Glob, error) {
	var globs []Glob
	for _, given := range patterns {
		if given == "" {
			return nil, errors.New("--path is empty: give a file, or a glob such as '/etc/*'")
		}
		pattern := negations(given)
		if _, err := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), ""); err != nil {
			return nil, fmt.Errorf(`--path %q is no glob: close its [, or put a \ before a literal [ or \`, given)
		}
		if pattern[0] != '/' && pattern[0] != '*' {
			dir, err := unix.Getwd()
			if err != nil {
				return nil, fmt.Errorf("--path %q: get the working directory: %w", given, err)
			}
			pattern = quoter.Replace(dir) + "/" + pattern
		}
		pattern = path.Clean(pattern)
		globs = append(globs, globOf(pattern))
		if physical := withoutLinks(pattern); physical != pattern {
			globs = append(globs, globOf(physical))
		}
	}
	return globs, nil
}

func globOf(pattern string) Glob { return Glob(strings.ReplaceAll(pattern, "/", "\x00")) }

// negations turns the shell's [!…] into path.Match's [^…].
func negations(pattern string) string {
	b, inClass := []byte(pattern), false
	for i := 0; i < len(b); i++ {
		switch {
		case b[i] == '\\':
			i++
		case b[i] == ']':
			inClass = false
		case b[i] == '[' && !inClass:
			if inClass = true; i+1 < len(b) && b[i+1] == '!' {
				b[i+1] = '^'
			}
		}
	}
	return string(b)
}

// withoutLinks resolves the longest start of a pattern that is literal and exists.
func withoutLinks(pattern string) string {
	for end := len(pattern); end > 0; end = strings.LastIndexByte(pattern[:end], '/') {
		if strings.ContainsAny(pattern[:end], metacharacters) {
			continue
		}
		if physical, err := filepath.EvalSymlinks(pattern[:end]); err == nil {
			return path.Clean(quoter.Replace(physical) + pattern[end:])
		}
	}
	return pattern
}

// matcher holds the buffers that matching reuses.
type matcher struct {
	paths []decode.Path
	name  []byte
	// unsure says, after a match has failed, that a glob might have matched a path
	// whose start was cut off.
	unsure bool
}

// match reports whether a glob matches a file that c is so far known to concern.
func (m *matcher) match(globs []Glob, d *decode.Decoder, c *event.Call) bool {
	m.unsure = false
	for _, fds := range [...][]event.FD{c.In.FDs, c.Out.FDs} {
		for i := range fds {
			// The working directory is no argument, only the start of one.
			if fd := &fds[i]; fd.Number != unix.AT_FDCWD && hasPath(fd) && m.matchPath(globs, fd, nil) {
				return true
			}
		}
	}
	m.paths = d.AppendPaths(m.paths[:0], c)
	for _, p := range m.paths {
		if p.Dir != nil && !hasPath(p.Dir) {
			p.Dir = nil
		}
		if m.matchPath(globs, p.Dir, p.Name) {
			return true
		}
	}
	return false
}

func hasPath(fd *event.FD) bool {
	return (fd.Kind == event.File || fd.Kind == event.Socket) && len(fd.Name) > 0 && fd.Name[0] != 0
}

// unknownStart stands for a directory that is not known. Only a star matches it.
const unknownStart = "..."

func (m *matcher) matchPath(globs []Glob, dir *event.FD, name []byte) bool {
	b, cut := m.name[:0], false
	switch {
	case len(name) > 0 && name[0] == '/':
	case dir == nil:
		b = append(b, unknownStart...)
	case dir.Cut || dir.Name[0] != '/':
		b, cut = appendComponents(append(b, unknownStart...), dir.Name), dir.Cut
	default:
		b = appendComponents(b, dir.Name)
	}
	if b = appendComponents(b, name); len(b) == 0 {
		b = append(b, 0)
	}
	m.name = b
	for _, g := range globs {
		if ok, _ := path.Match(string(g), unsafe.String(&b[0], len(b))); ok {
			return true
		}
		m.unsure = m.unsure || cut && g.mayEndIn(b[len(unknownStart):])
	}
	return false
}

// mayEndIn reports whether the glob can match some path that has that end.
func (g Glob) mayEndIn(end []byte) bool {
	for i := range len(g) {
		// Something precedes the end, so the whole glob will do only if it starts with a star.
		if ok, _ := path.Match(string(g[i:]), unsafe.String(unsafe.SliceData(end), len(end))); ok && (i > 0 || g[0] == '*') {
			return true
		}
	}
	return len(end) == 0
}

// appendComponents follows name from the directory in b, by its text alone.
func appendComponents(b, name []byte) []byte {
	for part := range bytes.SplitSeq(name, []byte("/")) {
		switch string(part) {
		case "", ".":
		case "..":
			if i := bytes.LastIndexByte(b, 0); i >= 0 {
				b = b[:i]
			}
		default:
			b = append(append(b, 0), part...)
		}
	}
	return b
}
