package report

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"sysreel/internal/analysis/profile"
)

//go:embed flame.html
var flamePage string

// flameData is what the page draws.
type flameData struct {
	Event       string   `json:"event"`
	Command     string   `json:"command"`
	Nanoseconds bool     `json:"nanoseconds"`
	Notes       []string `json:"notes"`
	// Labels has for each a name, an object, and "group", "kernel" or "user".
	Labels [][3]string `json:"labels"`
	// Frames has four numbers for each, in preorder: its depth, its label, and its own samples and weight.
	Frames []uint64 `json:"frames"`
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
	data      flameData
	labels    map[int]uint64 // indexes into data.Labels
	minWeight uint64
}

// WriteFlameGraph writes the first event as a page that needs nothing else.
func WriteFlameGraph(w io.Writer, p *profile.Profile) error {
	b := &flameBuilder{outline: newOutline(p), labels: map[int]uint64{}}
	b.data = flameData{
		Event: shown(b.event.Name), Command: shown(strings.Join(p.Command, " ")), Nanoseconds: b.event.Nanoseconds,
		Labels: [][3]string{{"all", "", "group"}, narrowLabel: {"[narrow frames]", "", "group"}}, Notes: []string{},
	}
	for _, note := range p.Notes {
		b.data.Notes = append(b.data.Notes, shown(note))
	}
	stacks := b.sorted()
	if b.countFrames(stacks) > maxFlameFrames {
		b.minWeight = b.event.Total.Weight/narrowShare + 1
		b.data.Notes = append(b.data.Notes, fmt.Sprintf("frames of less than %g%% are merged as [narrow frames]", 100.0/narrowShare))
	}
	b.add(stacks, 0, 0)
	before, after, _ := strings.Cut(flamePage, "PROFILE")
	if _, err := io.WriteString(w, before); err != nil {
		return err
	}
	// The encoder escapes <, so no name can end the element.
	if err := json.NewEncoder(w).Encode(b.data); err != nil {
		return err
	}
	_, err := io.WriteString(w, after)
	return err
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
	var self, narrow profile.Cost
	for ; len(stacks) > 0 && b.depth(&stacks[0]) == depth; stacks = stacks[1:] {
		self.Add(stacks[0].Cost)
	}
	b.data.Frames = append(b.data.Frames, uint64(depth), label, self.Samples, self.Weight)
	for len(stacks) > 0 {
		var total profile.Cost
		callee, n := b.label(&stacks[0], depth), 0
		for ; n < len(stacks) && b.label(&stacks[n], depth) == callee; n++ {
			total.Add(stacks[n].Cost)
		}
		if total.Weight < b.minWeight {
			narrow.Add(total)
		} else {
			b.add(stacks[:n], depth+1, b.pageLabel(callee))
		}
		stacks = stacks[n:]
	}
	if narrow.Samples > 0 {
		b.data.Frames = append(b.data.Frames, uint64(depth+1), narrowLabel, narrow.Samples, narrow.Weight)
	}
}

func (b *flameBuilder) pageLabel(label int) uint64 {
	if b.labels[label] == 0 {
		object, kind := "", "group"
		if label < len(b.Locations) {
			if object, kind = shown(b.Locations[label].ObjectName()), "user"; b.Locations[label].Kernel {
				kind = "kernel"
			}
		}
		b.labels[label] = uint64(len(b.data.Labels))
		b.data.Labels = append(b.data.Labels, [3]string{b.names[label], object, kind})
	}
	return b.labels[label]
}
