// Package html writes a trace's digests as one self-contained page.
//
// The page holds its data as JSON, which its script turns into text nodes and never into
// markup. Its content security policy forbids other scripts and all loads.
package html

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/text"
)

var (
	//go:embed page.html
	frame string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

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
	p := &page{w: w}
	digests := digest.New(p, d, digest.Request{
		Kinds: digest.All, MaxRows: o.MaxRows, Filtered: o.Filtered,
		Spell: text.CallFormatter(d, func() abi.ID { return p.header.ABI }),
	})
	return digest.NewSummary(digests, d, digest.Options{Lines: true, Grouping: event.InTotal, Histograms: true, MaxRows: o.MaxRows})
}

// page is the sink at the end of the pipeline. It receives only the summary and the
// digests.
type page struct {
	event.Ignore
	w          io.Writer
	header     event.Header
	summary    event.Group
	digest     *event.Digest
	notes      []string
	otherNotes int
}

func (p *page) Begin(h *event.Header)  { p.header = *h }
func (p *page) Digest(d *event.Digest) { p.digest = d }

func (p *page) Note(n *event.Note) {
	if len(p.notes) < maxNotes {
		p.notes = append(p.notes, output.Visible(n.Text))
	} else {
		p.otherNotes++
	}
}

func (p *page) Summary(s *event.Summary) {
	if len(s.Groups) > 0 {
		p.summary = s.Groups[0]
	}
}

func (p *page) End(t *event.Totals) error {
	// Marshal escapes <, > and &, so nothing in the data can end its element.
	data, err := json.Marshal(p.report(t))
	if err != nil {
		return fmt.Errorf("encode the page: %w", err)
	}
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src '%s'; script-src '%s'", hash(style), hash(script))
	filled := strings.NewReplacer("{{policy}}", policy, "{{style}}", style, "{{script}}", script, "{{data}}", string(data)).Replace(frame)
	_, err = io.WriteString(p.w, filled)
	return err
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
