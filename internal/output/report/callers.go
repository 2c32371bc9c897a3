package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/analysis/profile"
)

// A position is one frame of one stack of an event.
type position struct{ stack, frame int32 }

// callers draws who called a row, and who called those. A chain in which
// nothing branches off is a plain column.
type callers struct {
	*profile.Profile
	event *profile.Event
	out   *bufio.Writer
	limit float64
}

// A branch is the stacks that have one caller next.
type branch struct {
	location  int
	positions []position
	profile.Cost
}

const callerIndent = "            "

func (c callers) matters(part profile.Cost) bool { return part.Percent(c.event.Total) >= c.limit }

// write reports whether it had anything to draw.
func (c callers) write(positions []position) bool {
	branches := c.split(positions)
	c.draw(callerIndent, branches)
	return len(branches) > 0
}

// split moves each position up by a frame, and returns the branches that matter, the greatest first.
func (c callers) split(positions []position) (branches []branch) {
	index, last := map[int]int{}, 0
	for _, at := range positions {
		s := &c.event.Stacks[at.stack]
		if at.frame++; int(at.frame) == s.Depth() {
			continue
		}
		if location := s.Frame(int(at.frame)); len(branches) == 0 || branches[last].location != location {
			var known bool
			if last, known = index[location]; !known {
				last = len(branches)
				branches, index[location] = append(branches, branch{location: location}), last
			}
		}
		branches[last].positions = append(branches[last].positions, at)
		branches[last].Add(s.Cost)
	}
	branches = slices.DeleteFunc(branches, func(b branch) bool { return !c.matters(b.Cost) })
	slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(b.Weight, a.Weight) })
	return branches
}

func (c callers) draw(indent string, branches []branch) {
	for i := range branches {
		b := &branches[i]
		joint, rail := "|", "|"
		if i == len(branches)-1 {
			joint, rail = "`", " "
		}
		share := percent(b.Percent(c.event.Total))
		fmt.Fprintf(c.out, "%s%s-%s%s- %s\n", indent, joint, strings.Repeat("-", max(6-len(share), 0)), share, c.caller(b.location))
		inner := indent + rail + strings.Repeat(" ", max(len(share), 6)+3)
		next := c.split(b.positions)
		b.positions = nil // Otherwise each level of a deep stack would keep its copy.
		// The column goes on as long as the hidden branches together are below the limit.
		for len(next) == 1 && (next[0].Weight == b.Weight || !c.matters(profile.Cost{Weight: b.Weight - next[0].Weight})) {
			fmt.Fprintf(c.out, "%s%s\n", inner, c.caller(next[0].location))
			next = c.split(next[0].positions)
		}
		c.draw(inner, next)
	}
}

func (c callers) caller(location int) string {
	l := &c.Locations[location]
	if l.Symbol == "" {
		return fmt.Sprintf("%#x (%s)", l.Offset, shown(l.ObjectName()))
	}
	return shown(l.Symbol)
}
