package report

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
)

// An outline is the first event's tree as it is drawn: top down, and sorted by name.
type outline struct {
	*Profile
	tree     *tree
	below    [][]int32 // the children of each node
	placeTag []string
	groupTag []string
}

func (p *Profile) outline() *outline {
	o := &outline{Profile: p, tree: &p.trees[0], below: make([][]int32, len(p.nodes))}
	for i := range p.places {
		o.placeTag = append(o.placeTag, shown(p.places[i].name()))
	}
	for i := range p.groups {
		o.groupTag = append(o.groupTag, shown(p.title(&p.groups[i])))
	}
	for i, owner := range p.owners(o.tree) {
		if parent := p.nodes[i].parent; owner != 0 {
			o.below[parent] = append(o.below[parent], int32(i))
		}
	}
	for _, children := range o.below {
		slices.SortFunc(children, func(a, b int32) int { return cmp.Or(cmp.Compare(o.tag(a), o.tag(b)), cmp.Compare(a, b)) })
	}
	return o
}

func (o *outline) tag(node int32) string {
	if n := &o.nodes[node]; n.isFrame() {
		return o.placeTag[n.label]
	}
	return o.groupTag[^o.nodes[node].label]
}

// walk visits the nodes below one, each before its children. A group without a name is passed over.
func (o *outline) walk(parent int32, depth int, visit func(node int32, depth int)) {
	for _, node := range o.below[parent] {
		if o.tag(node) == "" {
			o.walk(node, depth, visit)
			continue
		}
		visit(node, depth)
		o.walk(node, depth+1, visit)
	}
}

// WriteFolded writes a line for each stack of the first event: its frames from
// the outermost on, with semicolons between them, and its weight.
func (p *Profile) WriteFolded(w io.Writer) error {
	out, o := bufio.NewWriter(w), p.outline()
	var line []byte
	ends := []int{0} // of the frames in line
	o.walk(o.tree.root, 0, func(node int32, depth int) {
		if line = line[:ends[depth]]; depth > 0 {
			line = append(line, ';')
		}
		line = append(line, strings.ReplaceAll(o.tag(node), ";", ":")...)
		ends = append(ends[:depth+1], len(line))
		if self := p.nodes[node].self; self.samples > 0 {
			_, _ = out.Write(append(strconv.AppendUint(append(line, ' '), self.weight, 10), '\n')) // Flush tells
		}
	})
	return out.Flush()
}
