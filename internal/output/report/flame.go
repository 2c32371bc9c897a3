package report

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"strings"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/output/page"
)

//go:embed flame
var flameFiles embed.FS

// flameData is what the page draws.
type flameData struct {
	Event       string   `json:"event"`
	Command     string   `json:"command"`
	Nanoseconds bool     `json:"nanoseconds"`
	Notes       []string `json:"notes"`
	// Labels has for each a name, an object, and a kind: "group", "kernel", "native" or a language.
	Labels [][3]string `json:"labels"`
	// Frames has four numbers for each, in preorder: its depth, its label, and its own samples and weight.
	Frames []uint64 `json:"frames"`
	// Before has, in a comparison, each frame's own weight in the first profile.
	Before []uint64 `json:"before,omitempty"`
}

// A browser cannot hold a page of more than maxFlameFrames. Past that, the frames
// with less than one narrowShare of the weight are merged.
const (
	maxFlameFrames = 1 << 20
	narrowShare    = 20_000
	narrowLabel    = 1
)

type flameBuilder struct {
	*outline
	// comparison is nil for a single profile.
	comparison *profile.Comparison
	data       flameData
	labels     map[int]uint64 // indexes into data.Labels
	least      flameCost      // below which a frame is narrow
}

// flameCost is that of some stacks, with their weight in the first profile of a comparison.
type flameCost struct {
	profile.Cost
	before uint64
}

func (c *flameCost) add(other flameCost) {
	c.Add(other.Cost)
	c.before += other.before
}

// WriteFlameGraph writes the first event as a page that needs nothing else.
func WriteFlameGraph(w io.Writer, p *profile.Profile) error { return writeFlameGraph(w, p, nil) }

// WriteDifferentialFlameGraph writes such a page whose colours say what has grown.
func WriteDifferentialFlameGraph(w io.Writer, c *profile.Comparison) error {
	return writeFlameGraph(w, c.Profile, c)
}

func writeFlameGraph(w io.Writer, p *profile.Profile, c *profile.Comparison) error {
	b := &flameBuilder{outline: newOutline(p), comparison: c, labels: map[int]uint64{}}
	b.data = flameData{
		Event: shown(b.event.Name), Command: shown(strings.Join(p.Command, " ")), Nanoseconds: b.event.Nanoseconds,
		Labels: [][3]string{{"all", "", "group"}, narrowLabel: {"[narrow frames]", "", "group"}}, Notes: []string{},
	}
	for _, note := range p.Notes {
		b.data.Notes = append(b.data.Notes, shown(note))
	}
	stacks := b.sorted()
	if b.countFrames(stacks) > maxFlameFrames {
		if b.least.Weight = b.event.Total.Weight/narrowShare + 1; c != nil {
			b.least.before = c.Baseline.Weight / narrowShare
		}
		b.data.Notes = append(b.data.Notes, fmt.Sprintf("frames of less than %g%% are merged as [narrow frames]", 100.0/narrowShare))
	}
	b.add(stacks, 0, 0)
	return page.Source{Files: flameFiles, Folder: "flame", Scripts: []string{"tree.js", "words.js", "graph.js", "table.js", "view.js"}}.Write(w, b.data)
}

func (b *flameBuilder) countFrames(stacks []profile.Stack) (n int) {
	for i := range stacks {
		if n += b.depth(&stacks[i]); i > 0 {
			n -= b.shared(&stacks[i-1], &stacks[i])
		}
	}
	return n
}

// add adds a frame and those below it. stacks are the sorted ones that pass through it.
func (b *flameBuilder) add(stacks []profile.Stack, depth int, label uint64) {
	var self, narrow flameCost
	for ; len(stacks) > 0 && b.depth(&stacks[0]) == depth; stacks = stacks[1:] {
		self.add(b.cost(&stacks[0]))
	}
	b.addFrame(depth, label, self)
	for len(stacks) > 0 {
		var total flameCost
		callee, n := b.label(&stacks[0], depth), 0
		for ; n < len(stacks) && b.label(&stacks[n], depth) == callee; n++ {
			total.add(b.cost(&stacks[n]))
		}
		if total.Weight < b.least.Weight && total.before <= b.least.before {
			narrow.add(total)
		} else {
			b.add(stacks[:n], depth+1, b.pageLabel(callee))
		}
		stacks = stacks[n:]
	}
	if narrow != (flameCost{}) {
		b.addFrame(depth+1, narrowLabel, narrow)
	}
}

func (b *flameBuilder) cost(s *profile.Stack) flameCost {
	if b.comparison == nil {
		return flameCost{Cost: s.Cost}
	}
	return flameCost{s.Cost, b.comparison.WeightBefore(s)}
}

func (b *flameBuilder) addFrame(depth int, label uint64, own flameCost) {
	if b.data.Frames = append(b.data.Frames, uint64(depth), label, own.Samples, own.Weight); b.comparison != nil {
		b.data.Before = append(b.data.Before, own.before)
	}
}

func (b *flameBuilder) pageLabel(label int) uint64 {
	if b.labels[label] == 0 {
		object, kind := "", "group"
		if label < len(b.Locations) {
			l := &b.Locations[label]
			if object, kind = shown(l.ObjectName()), cmp.Or(l.Language.String(), "native"); l.Kernel {
				kind = "kernel"
			}
		}
		b.labels[label] = uint64(len(b.data.Labels))
		b.data.Labels = append(b.data.Labels, [3]string{b.names[label], object, kind})
	}
	return b.labels[label]
}
