package report

import (
	_ "embed"
	"encoding/json"
	"io"
	"strings"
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

// WriteFlameGraph writes the first event as a page that needs nothing else.
func (p *Profile) WriteFlameGraph(w io.Writer) error {
	o := p.outline()
	data := flameData{
		Event: shown(o.tree.Name), Command: shown(strings.Join(p.file.Command, " ")), Nanoseconds: o.tree.Nanoseconds(),
		Labels: [][3]string{{"all", "", "group"}}, Frames: []uint64{0, 0, 0, 0}, Notes: []string{},
	}
	for _, warning := range p.file.Warnings() {
		data.Notes = append(data.Notes, shown(warning))
	}
	labels := map[int32]uint64{}
	o.walk(o.tree.root, 1, func(node int32, depth int) {
		n := &p.nodes[node]
		if labels[n.label] == 0 {
			labels[n.label] = uint64(len(data.Labels))
			data.Labels = append(data.Labels, o.flameLabel(node))
		}
		data.Frames = append(data.Frames, uint64(depth), labels[n.label], n.self.samples, n.self.weight)
	})
	before, after, _ := strings.Cut(flamePage, "PROFILE")
	if _, err := io.WriteString(w, before); err != nil {
		return err
	}
	// The encoder escapes <, so no name can end the element.
	if err := json.NewEncoder(w).Encode(data); err != nil {
		return err
	}
	_, err := io.WriteString(w, after)
	return err
}

func (o *outline) flameLabel(node int32) [3]string {
	n := &o.nodes[node]
	if !n.isFrame() {
		return [3]string{o.tag(node), "", "group"}
	}
	p, kind := &o.places[n.label], "user"
	if p.kernel {
		kind = "kernel"
	}
	return [3]string{o.tag(node), shown(p.objectName()), kind}
}
