package report

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/analysis/profile"
)

// An outline is the stacks of the first event as they are drawn: from the outermost
// frame on, and sorted by name. A label is the index of a location, or that of a
// group after those. A stack's first label is its group's, unless the keys make no groups.
type outline struct {
	*profile.Profile
	event   *profile.Event
	names   []string // of the labels, escaped
	grouped int      // 1 if stacks start with their groups
}

func newOutline(p *profile.Profile) *outline {
	o := &outline{Profile: p, event: p.Events[0]}
	if slices.ContainsFunc(p.Keys, func(k profile.Key) bool { return k < profile.Object }) {
		o.grouped = 1
	}
	for i := range p.Locations {
		o.names = append(o.names, shown(p.Locations[i].Name()))
	}
	for i := range p.Groups {
		o.names = append(o.names, shown(cmp.Or(p.Groups[i].Title(p.Keys), profile.Unknown)))
	}
	return o
}

func (o *outline) depth(s *profile.Stack) int { return s.Depth() + o.grouped }

func (o *outline) label(s *profile.Stack, depth int) int {
	if depth < o.grouped {
		return len(o.Locations) + s.Group()
	}
	return s.Frame(o.depth(s) - 1 - depth)
}

// shared counts the labels with which two stacks both start.
func (o *outline) shared(a, b *profile.Stack) (n int) {
	for most := min(o.depth(a), o.depth(b)); n < most && o.label(a, n) == o.label(b, n); {
		n++
	}
	return n
}

// sorted returns the stacks, each before those that go on from it.
func (o *outline) sorted() []profile.Stack {
	stacks := slices.Clone(o.event.Stacks)
	slices.SortFunc(stacks, func(a, b profile.Stack) int {
		n := o.shared(&a, &b)
		if n == o.depth(&a) || n == o.depth(&b) {
			return o.depth(&a) - o.depth(&b)
		}
		one, other := o.label(&a, n), o.label(&b, n)
		return cmp.Or(strings.Compare(o.names[one], o.names[other]), one-other)
	})
	return stacks
}

// WriteFolded writes a line for each stack of the first event: its frames from
// the outermost on, with semicolons between them, and its weight.
func WriteFolded(w io.Writer, p *profile.Profile) error {
	out, o := bufio.NewWriterSize(w, 64<<10), newOutline(p)
	stacks := o.sorted()
	for i, name := range o.names {
		o.names[i] = strings.ReplaceAll(name, ";", ":")
	}
	var line []byte
	for i := range stacks {
		s := &stacks[i]
		line = line[:0]
		for depth := range o.depth(s) {
			line = append(append(line, o.names[o.label(s, depth)]...), ';')
		}
		line = append(strconv.AppendUint(append(line[:len(line)-1], ' '), s.Weight, 10), '\n')
		_, _ = out.Write(line) // Flush returns the error.
	}
	return out.Flush()
}
