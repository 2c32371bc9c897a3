package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A stack is the frames from a node up to its group, and what was sampled under them.
type stack struct {
	node int32
	cost
}

// callers draws who called a row, and who called those. A chain in which
// nothing branches off is a plain column.
type callers struct {
	*Profile
	out   *bufio.Writer
	whole cost
	limit float64
}

// A branch is the stacks that have one caller next.
type branch struct {
	place  int32
	stacks []stack
	cost
}

const callerIndent = "            "

func (c callers) matters(part cost) bool { return part.share(c.whole) >= c.limit }

// write reports whether it had anything to draw.
func (c callers) write(stacks []stack) bool {
	branches := c.split(stacks)
	c.draw(callerIndent, branches)
	return len(branches) > 0
}

// split moves each stack up by a frame, and returns the branches that matter, the greatest first.
func (c callers) split(stacks []stack) (branches []branch) {
	index := map[int32]int{}
	for _, s := range stacks {
		s.node = c.nodes[s.node].parent
		n := &c.nodes[s.node]
		if !n.isFrame() {
			continue
		}
		i, known := index[n.label]
		if !known {
			i = len(branches)
			branches, index[n.label] = append(branches, branch{place: n.label}), i
		}
		branches[i].stacks = append(branches[i].stacks, s)
		branches[i].add(s.cost)
	}
	branches = slices.DeleteFunc(branches, func(b branch) bool { return !c.matters(b.cost) })
	slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(b.weight, a.weight) })
	return branches
}

func (c callers) draw(indent string, branches []branch) {
	for i := range branches {
		b := &branches[i]
		joint, rail := "|", "|"
		if i == len(branches)-1 {
			joint, rail = "`", " "
		}
		share := percent(b.share(c.whole))
		fmt.Fprintf(c.out, "%s%s-%s%s- %s\n", indent, joint, strings.Repeat("-", max(6-len(share), 0)), share, c.caller(b.place))
		inner := indent + rail + strings.Repeat(" ", max(len(share), 6)+3)
		next := c.split(b.stacks)
		b.stacks = nil // or each level of a deep stack would keep its copy
		// What branches off unseen starts no new column while it is little.
		for len(next) == 1 && (next[0].weight == b.weight || !c.matters(cost{weight: b.weight - next[0].weight})) {
			fmt.Fprintf(c.out, "%s%s\n", inner, c.caller(next[0].place))
			next = c.split(next[0].stacks)
		}
		c.draw(inner, next)
	}
}

func (c callers) caller(label int32) string {
	p := &c.places[label]
	if p.symbol == "" {
		return fmt.Sprintf("%#x (%s)", p.offset, shown(p.objectName()))
	}
	return shown(p.symbol)
}
