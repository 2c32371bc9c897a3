package engine

import (
	"fmt"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/report"
)

// profileFormat returns the row of a format that adds up the stacks of a trace.
func profileFormat(name, noTerminal string) format {
	return format{name: name, sink: profileSink, stacks: true, states: true, noTerminal: noTerminal, noTables: "it is a profile, with no place for a summary or a digest"}
}

func profileSink(v *view, from *feed) event.Sink {
	f, _ := report.FormatNamed(v.format.name)
	newSink := profile.FromTrace
	if v.states {
		newSink = profile.FromSpans
	}
	return newSink(profile.TraceOptions{
		Options: profile.Options{Keys: []profile.Key{profile.Comm}, Granularity: f.Granularity},
		ByTime:  v.output.WeighByTime, CallName: from.decoder.Name,
		Note: func(text string) { v.reporter.Note(output.Names.Escape(text)) },
		Done: func(p *profile.Profile, totals *event.Totals) error {
			if f.OneEvent && len(p.Events) > 1 {
				p.Notes = append(p.Notes, fmt.Sprintf("showing only %s, and not %s: a counter is a profile of its own", p.Events[0].Name, p.Events[1].Name))
			}
			for _, note := range p.Notes {
				v.reporter.Warn(output.Names.Escape(note))
			}
			if losses := output.LossSummary(totals); losses != "" {
				// A trace on stderr says this itself. Of any other, the caller says it.
				if p.Notes = append(p.Notes, losses); v.output.Path == "" {
					v.reporter.Warn(losses)
				}
			}
			return f.Write(v.to, p)
		},
	})
}
