package decode

import (
	"sysreel/internal/decode/hit"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// probes describes the hits of probes.
type probes struct {
	layouts map[*event.Source]*hit.Layout // nil for one that cannot be read
	decoder hit.Decoder
}

func (p *probes) fields(w value.Writer, s *event.Sample) {
	layout, known := p.layouts[s.Source]
	if !known {
		layout, _ = hit.ParseLayout(s.Source.Format)
		p.layouts[s.Source] = layout
	}
	if layout == nil {
		w.Field("raw")
		w.Binary(s.Raw, false)
		return
	}
	p.decoder.Show(w, layout, s.Raw)
}
