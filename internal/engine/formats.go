package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/output"
	"sysreel/internal/output/html"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/perfetto"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
)

// format is the last stage of a view.
type format struct {
	// name is "" for a stage that does not write to the view's output.
	name string
	sink func(*view, *feed) event.Sink
	// stringLimit is its default for Config.StringLimit, if it has its own.
	stringLimit int
	// digests says that it makes the summary and every digest itself.
	digests bool
	// states says that it can show the spans of the threads.
	states bool
	// stacks says that it is a profile of stacks, which a live trace then captures unasked.
	stacks bool
	// noTables, unless it is "", says why it takes no summary and no digest.
	noTables string
	// noTerminal, unless it is "", says why it is not for a terminal.
	noTerminal string
}

const straceStringLimit = 32

var formats = []format{
	{name: "text", sink: textSink},
	{name: "json", sink: jsonSink},
	{name: "strace", sink: straceSink, stringLimit: straceStringLimit},
	{name: "html", sink: htmlSink, digests: true, noTerminal: "it writes a page", noTables: "it has its own summary and digests already"},
	{name: "perfetto", sink: perfettoSink, states: true, noTerminal: "it is binary", noTables: "it is a timeline, with no place for a summary or a digest"},
	profileFormat("flamegraph", "it writes a page"),
	profileFormat("folded", ""),
	profileFormat("pprof", "it is binary"),
}

// Formats lists the values of Output.Format, as in "text, json or html".
func Formats() string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// These errors say why an output cannot take a format.
var (
	ErrStderr   = errors.New("the output is stderr")
	ErrTerminal = errors.New("the output is a terminal")
)

// chooseFormat checks that the format can serve. tables says that a summary or a
// digest is asked for.
func chooseFormat(o *Output, tables bool) (format, error) {
	at := slices.IndexFunc(formats, func(f format) bool { return f.name == o.Format || o.Format == "" })
	if at < 0 {
		return format{}, invalid("Format", fmt.Sprintf("%q", o.Format), "want %s", Formats())
	}
	f := formats[at]
	if o.WeighByTime && !f.stacks {
		return f, invalid("WeighByTime", "time", "only flamegraph, folded and pprof weigh events, and the format is %s", f.name)
	}
	if tables && f.noTables != "" {
		return f, invalid("Format", f.name, "%s", f.noTables)
	}
	if f.noTerminal != "" && o.Append {
		return f, invalid("Append", nil, "nothing can be added to a file in the format %s", f.name)
	} else if f.noTerminal != "" {
		if err := refuseTerminal(o.Path); err != nil {
			return f, invalid("Format", f.name, "%s, and %w", f.noTerminal, err)
		}
	}
	return f, nil
}

func refuseTerminal(path string) error {
	switch {
	case path == "":
		return ErrStderr
	case outfile.IsTerminal(path):
		return ErrTerminal
	}
	return nil
}

func (v *view) samples(from *feed) output.Samples {
	o := &v.output
	return output.Samples{
		Tracepoints:   from.decoder.Tracepoints(decode.TracepointOptions{KernelSymbol: from.kernelSymbol, BitmaskList: o.BitmaskList, Verbose: o.Verbose}),
		KernelFormats: o.KernelFormats, Verbose: o.Verbose,
	}
}

// lineWriter keeps our lines whole in a pipe that the command may write to as well.
func (v *view) lineWriter() io.Writer {
	if v.to.IsShared() && v.to.IsPipe() {
		return output.Shared(v.to)
	}
	return v.to
}

func textSink(v *view, from *feed) event.Sink {
	o := v.output.Text
	o.Color, o.Clock, o.ShowCPU = v.output.Color.On(v.to.IsTerminal()), v.output.Clock, v.output.ShowCPU
	o.Samples, o.HideTask, o.NoSyscalls = v.samples(from), v.oneThread, from.noSyscalls
	return text.New(v.lineWriter(), from.decoder, o)
}

func jsonSink(v *view, from *feed) event.Sink {
	return jsonl.New(v.lineWriter(), from.decoder, jsonl.Options{ShowCPU: v.output.ShowCPU, Tracepoints: v.samples(from).Tracepoints})
}

func straceSink(v *view, from *feed) event.Sink {
	o := &v.output
	return strace.New(v.lineWriter(), from.decoder, strace.Options{
		Timestamps: o.Timestamps, Durations: o.Durations, Clock: o.Clock, Bracketed: v.to == outfile.Stderr, ShowCPU: o.ShowCPU, Samples: v.samples(from),
	})
}

func htmlSink(v *view, from *feed) event.Sink {
	return html.New(v.to, from.decoder, html.Options{MaxRows: cmp.Or(v.digests.MaxRows, html.DefaultRows), Filtered: v.digests.Filtered})
}

func perfettoSink(v *view, from *feed) event.Sink {
	sink := perfetto.New(v.to, from.decoder, v.samples(from).Tracepoints)
	if !v.states {
		return withoutSpans{sink}
	}
	return sink
}
