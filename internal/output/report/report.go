// Package report writes a profile as tables, as folded stacks, as a flame graph or
// for pprof. It also lists the samples of a perf.data one by one, or counts them.
package report

import (
	"io"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/output"
)

// Format is a way to write a profile for another program.
type Format struct {
	// Granularity is what the profile must have.
	Granularity profile.Granularity
	Write       func(io.Writer, *profile.Profile) error
	// OneEvent says that it shows only the profile's first event.
	OneEvent bool
	// ForFiles says that it is of no use on a terminal.
	ForFiles bool
}

// FormatNamed returns folded, flamegraph or pprof, or false for any other name.
func FormatNamed(name string) (Format, bool) {
	switch name {
	case "folded":
		return Format{Granularity: profile.Names, Write: WriteFolded, OneEvent: true}, true
	case "flamegraph":
		return Format{Granularity: profile.Names, Write: WriteFlameGraph, OneEvent: true, ForFiles: true}, true
	case "pprof":
		return Format{Granularity: profile.Addresses, Write: WritePprof, ForFiles: true}, true
	}
	return Format{}, false
}

// shown escapes text that a target or a recording has chosen.
func shown(text string) string { return output.Names.Escape(text) }
