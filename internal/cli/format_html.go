package cli

import (
	"cmp"
	"errors"
	"fmt"

	"sysreel/internal/event"
	"sysreel/internal/output/html"
)

func htmlSink(s *formatSetup) event.Sink {
	return html.New(s.to, s.decoder, html.Options{MaxRows: cmp.Or(s.digests.MaxRows, html.DefaultRows), Filtered: s.digests.Filtered})
}

// checkHTML refuses what the format cannot serve, before anything starts.
func checkHTML(f *formatFlags, tables bool) error {
	switch {
	case tables:
		return errors.New("--format=html has the summary and every digest already: leave out --digest and the summary's flags")
	case f.output == "":
		return errors.New("--format=html writes a page: give -o FILE, or -o - for a pipe")
	case leadsToTerminal(f.output):
		return fmt.Errorf("--format=html writes a page, and -o %s is a terminal: give a file or a pipe", f.output)
	}
	return nil
}
