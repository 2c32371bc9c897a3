package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/analysis/profile"
)

// CallGraph says how the stacks under a row are drawn. The zero value is a tree of callers.
type CallGraph struct {
	Style GraphStyle
	Value GraphValue
	// OutermostFirst draws from callers to callees. Beside TableOptions.Children that is
	// what the row calls, and otherwise the way from the outermost frame to the row.
	OutermostFirst bool
	// ByLine tells the lines of a function apart. The profile must have profile.Addresses.
	ByLine bool
	// MaxEntries bounds the branches or chains under a row, unless it is 0.
	MaxEntries int
}

// GraphStyle is a way to draw stacks.
type GraphStyle uint8

// The styles, as perf names them.
const (
	Graph   GraphStyle = iota // a tree with shares of the whole
	Fractal                   // a tree with shares of the branch above
	Flat                      // each chain by itself, with a line for each frame
	Folded                    // each chain on one line
)

// GraphValue is what is written beside a branch.
type GraphValue uint8

// The values.
const (
	Percentage GraphValue = iota
	Period
	Count
)

// A position is one frame of one stack of an event.
type position struct{ stack, frame int32 }

// callers draws who called a row, and who called those, or the other way round. In
// a tree, a chain in which nothing branches off is a plain column.
type callers struct {
	*table
	out *bufio.Writer
	// same maps each location to the first that is drawn alike.
	same []int
	// step leads from a frame to the next one that is drawn.
	step  int32
	drawn int // entries under the current row
}

func newCallers(t *table, out *bufio.Writer) *callers {
	c := &callers{table: t, out: out, step: 1}
	if t.Graph.OutermostFirst {
		c.step = -1
	}
	if t.Graph.ByLine {
		c.same = t.merge([]profile.Key{profile.Symbol, profile.SourceLine})
	} else {
		c.same = t.merge([]profile.Key{profile.Symbol})
	}
	return c
}

// A branch is the stacks that have one frame next.
type branch struct {
	location  int
	positions []position
	profile.Cost
}

const callerIndent = "            "

func (c *callers) matters(part, whole profile.Cost) bool { return part.Percent(whole) >= c.CallerLimit }

// wholeFor returns what the shares of a branch's parts are of.
func (c *callers) wholeFor(above profile.Cost) profile.Cost {
	if c.Graph.Style == Fractal {
		return above
	}
	return c.whole
}

func (c *callers) value(part, whole profile.Cost) string {
	switch c.Graph.Value {
	case Period:
		return strconv.FormatUint(part.Weight, 10)
	case Count:
		return strconv.FormatUint(part.Samples, 10)
	}
	return percent(part.Percent(whole))
}

// room counts an entry, and reports whether it may be drawn.
func (c *callers) room() bool {
	c.drawn++
	return c.Graph.MaxEntries == 0 || c.drawn <= c.Graph.MaxEntries
}

// write draws the stacks of a row, and a blank line after them if one is needed.
func (c *callers) write(r *row) {
	whole := c.wholeFor(r.total)
	if c.drawn = 0; !c.matters(r.total, whole) {
		return
	}
	// Each position moves to just before the first frame that is drawn. A tree leaves out the function that its row names.
	for i := range r.positions {
		switch at := &r.positions[i]; {
		case c.Graph.OutermostFirst && !c.Children:
			at.frame = int32(c.event.Stacks[at.stack].Depth())
		case c.Graph.Style >= Flat || c.Graph.ByLine || !slices.Contains(c.Keys, profile.Symbol):
			at.frame -= c.step
		}
	}
	if c.Graph.Style >= Flat {
		c.list(r.positions)
	} else if branches := c.split(r.positions, whole); len(branches) > 0 {
		c.draw(callerIndent, branches, whole)
		fmt.Fprintln(c.out)
	}
}

// split moves each position on by a frame, and returns the branches that matter, the greatest first.
func (c *callers) split(positions []position, whole profile.Cost) (branches []branch) {
	index, last := map[int]int{}, 0
	for _, at := range positions {
		s := &c.event.Stacks[at.stack]
		if at.frame += c.step; uint(at.frame) >= uint(s.Depth()) {
			continue
		}
		if location := c.same[s.Frame(int(at.frame))]; len(branches) == 0 || branches[last].location != location {
			var known bool
			if last, known = index[location]; !known {
				last = len(branches)
				branches, index[location] = append(branches, branch{location: location}), last
			}
		}
		branches[last].positions = append(branches[last].positions, at)
		branches[last].Add(s.Cost)
	}
	branches = slices.DeleteFunc(branches, func(b branch) bool { return !c.matters(b.Cost, whole) })
	slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(b.Weight, a.Weight) })
	return branches
}

func (c *callers) draw(indent string, branches []branch, whole profile.Cost) {
	for i := 0; i < len(branches) && c.room(); i++ {
		b := &branches[i]
		joint, rail := "|", "|"
		if i == len(branches)-1 {
			joint, rail = "`", " "
		}
		share := c.value(b.Cost, whole)
		fmt.Fprintf(c.out, "%s%s-%s%s- %s\n", indent, joint, strings.Repeat("-", max(6-len(share), 0)), share, c.caller(b.location))
		inner, innerWhole := indent+rail+strings.Repeat(" ", max(len(share), 6)+3), c.wholeFor(b.Cost)
		next := c.split(b.positions, innerWhole)
		b.positions = nil // Otherwise each level of a deep stack would keep its copy.
		// The column goes on as long as the hidden branches together are below the limit.
		for len(next) == 1 && (next[0].Weight == b.Weight || !c.matters(profile.Cost{Weight: b.Weight - next[0].Weight}, innerWhole)) {
			fmt.Fprintf(c.out, "%s%s\n", inner, c.caller(next[0].location))
			next = c.split(next[0].positions, innerWhole)
		}
		c.draw(inner, next, innerWhole)
	}
}

// list writes each distinct chain by itself, the greatest first, in perf's layout.
func (c *callers) list(positions []position) {
	type chain struct {
		text string
		profile.Cost
	}
	separator := ";"
	if c.Graph.Style == Flat {
		separator = "\n" + callerIndent + "    "
	}
	var chains []chain
	var text []byte
	index, names := map[string]int{}, map[int]string{}
	for _, at := range positions {
		s := &c.event.Stacks[at.stack]
		text = text[:0]
		for frame := at.frame + c.step; uint(frame) < uint(s.Depth()); frame += c.step {
			location := c.same[s.Frame(int(frame))]
			if names[location] == "" {
				names[location] = strings.ReplaceAll(c.caller(location), separator, ":")
			}
			text = append(append(text, separator...), names[location]...)
		}
		i, known := index[string(text)]
		if !known {
			i, chains = len(chains), append(chains, chain{text: string(text)})
			index[chains[i].text] = i
		}
		chains[i].Add(s.Cost)
	}
	slices.SortFunc(chains, func(a, b chain) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), strings.Compare(a.text, b.text)) })
	for i := 0; i < len(chains) && c.matters(chains[i].Cost, c.whole) && c.room(); i++ {
		if value := c.value(chains[i].Cost, c.whole); c.Graph.Style == Flat {
			fmt.Fprintf(c.out, "%11s%s%s\n\n", "", value, chains[i].text)
		} else {
			fmt.Fprintf(c.out, "%s %s\n", value, chains[i].text[1:])
		}
	}
}

func (c *callers) caller(location int) string {
	switch l := &c.Locations[location]; {
	case l.Symbol == "":
		return fmt.Sprintf("%#x (%s)", l.Offset, shown(l.ObjectName()))
	case c.Graph.ByLine && l.File == "":
		return c.codeCell(l, profile.SourceLine)
	case c.Graph.ByLine:
		return symbolOrOffset(l) + " " + c.codeCell(l, profile.SourceLine)
	default:
		return symbolOrOffset(l)
	}
}
