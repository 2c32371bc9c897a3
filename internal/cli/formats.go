package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/cli/perfconfig"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/html"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/perfetto"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
)

// traceFormat is a value of --format.
type traceFormat struct {
	name string
	sink func(*formatSetup) event.Sink
	// check, unless it is nil, refuses what the format cannot serve. tables says
	// that a summary or a digest is asked for.
	check func(f *formatFlags, tables bool) error
}

var traceFormats = []traceFormat{
	{"text", textSink, nil},
	{"json", jsonSink, nil},
	{"strace", straceSink, nil},
	{"html", htmlSink, checkHTML},
	{"perfetto", perfettoSink, checkPerfetto},
}

func formatNames() string {
	var names []string
	for _, t := range traceFormats {
		names = append(names, t.name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// formatSetup is all that a format may need to make its sink.
type formatSetup struct {
	*feed
	flags   *formatFlags
	config  *perfconfig.Config
	to      destination
	clock   output.Clock
	samples output.Samples
	digests digest.Request
}

func textSink(s *formatSetup) event.Sink {
	f, config := s.flags, s.config
	return text.New(writerFor(s.to), s.decoder, text.Options{
		Color: f.color.on(s.to), Clock: s.clock, Samples: s.samples,
		HideTask: s.oneThread, HideComm: !f.comm, ShowCPU: f.showCPU, NoSyscalls: s.noSyscalls,
		Alignment: config.ArgsAlignment, Prefixes: config.ShowPrefix,
		HideTime: !config.ShowTimestamp, HideDuration: !config.ShowDuration,
		HideNames: !config.ShowArgNames, HideZeros: !config.ShowZeros,
	})
}

func jsonSink(s *formatSetup) event.Sink {
	return jsonl.New(writerFor(s.to), s.decoder, jsonl.Options{ShowCPU: s.flags.showCPU, Tracepoints: s.samples.Tracepoints})
}

func straceSink(s *formatSetup) event.Sink {
	return strace.New(writerFor(s.to), s.decoder, strace.Options{
		Timestamps: s.flags.clock.set, Clock: s.clock, Bracketed: s.to.isStderr(), ShowCPU: s.flags.showCPU, Samples: s.samples,
	})
}

// writerFor keeps our lines whole in a pipe that the command may write to.
func writerFor(to destination) io.Writer {
	if to.isShared() && to.isPipe() {
		return output.Shared(to)
	}
	return to
}

func htmlSink(s *formatSetup) event.Sink {
	return html.New(s.to, s.decoder, html.Options{MaxRows: cmp.Or(s.digests.MaxRows, html.DefaultRows), Filtered: s.digests.Filtered})
}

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

func perfettoSink(s *formatSetup) event.Sink {
	return perfetto.New(s.to, s.decoder, s.samples.Tracepoints)
}

func checkPerfetto(f *formatFlags, tables bool) error {
	switch {
	case tables:
		return errors.New("--format=perfetto is a timeline, with no place for a summary or a digest")
	case f.output == "":
		return errors.New("--format=perfetto is binary: give -o FILE, or -o - for a pipe")
	case leadsToTerminal(f.output):
		return fmt.Errorf("--format=perfetto is binary, and -o %s is a terminal: give a file or a pipe", f.output)
	}
	return nil
}
