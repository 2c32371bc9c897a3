// Package html writes a trace's digests as one self-contained page, which its reader can
// narrow to a process, a container or a span of time.
package html

import (
	"embed"
	"io"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/page"
	"sysreel/internal/output/text"
)

//go:embed trace
var files embed.FS

const scripts = "dom.js words.js view.js selection.js table.js activity.js processes.js calls.js failures.js files.js requests.js time.js flame.js header.js main.js"

// DefaultRows is how many rows each table of a page has at most, unless Options says otherwise.
const DefaultRows = 1000

const maxNotes = 50

// Options say what the page holds.
type Options struct {
	// MaxRows and Filtered are as in digest.Request.
	MaxRows  int
	Filtered bool
}

// New returns a sink that writes the page to w at the end of the trace.
func New(w io.Writer, d *decode.Decoder, o Options) event.Sink {
	p := &tracePage{w: w}
	digests := digest.New(p, d, digest.Request{
		Kinds: digest.All | digest.Requests, MaxRows: o.MaxRows, Filtered: o.Filtered, Breakdown: true,
		Spell: text.CallFormatter(d, func() abi.ID { return p.header.ABI }),
	})
	p.wall.Sink = digest.NewSummary(digests, d, digest.Options{Lines: true, Grouping: event.InTotal, Histograms: true, MaxRows: o.MaxRows})
	return &p.wall
}

// tracePage is the sink at the end of the pipeline. It receives only the summary and the
// digests.
type tracePage struct {
	event.Ignore
	w          io.Writer
	header     event.Header
	summary    event.Group
	digest     *event.Digest
	notes      []string
	otherNotes int
	// wall is the first stage of the pipeline.
	wall wallStacks
	// workloads has the index of each label in the breakdown.
	workloads map[string]int
}

func (p *tracePage) Begin(h *event.Header)  { p.header = *h }
func (p *tracePage) Digest(d *event.Digest) { p.digest = d }

func (p *tracePage) Note(n *event.Note) {
	if len(p.notes) < maxNotes {
		p.notes = append(p.notes, output.Visible(n.Text))
	} else {
		p.otherNotes++
	}
}

func (p *tracePage) Summary(s *event.Summary) {
	if len(s.Groups) > 0 {
		p.summary = s.Groups[0]
	}
}

func (p *tracePage) End(t *event.Totals) error {
	return page.Source{Files: files, Folder: "trace", Scripts: strings.Fields(scripts)}.Write(p.w, p.report(t))
}
