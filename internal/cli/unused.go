package cli

import (
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/engine"
	"sysreel/internal/source/perfevent"
)

// remarks returns a note for each flag that was given and cannot have an effect, or
// that has another than it does in strace. None of them is an error, so that an alias
// can hold flags for every kind of trace.
func (f *traceFlags) remarks(c *engine.Config) (notes []string) {
	s, format := &c.Selection, c.Output.Format
	hasLines := c.Digests.Kinds == 0 && (c.Summary == nil || c.Summary.Lines)
	hasText := format == "text" || format == "strace"
	unused := func(condition bool, reason string, flags ...string) {
		for _, name := range flags {
			if condition && f.set.Changed(name) {
				notes = append(notes, fmt.Sprintf("--%s has no effect %s", name, reason))
			}
		}
	}
	unused(c.Summary == nil && !f.recording, "without a summary: add -s or -S", "sched")
	unused(c.Summary == nil && c.Digests.Kinds == 0 && format != "html", "without a summary or a digest", "max-summary")
	unused(f.summary.with, "beside -S, which shows the lines too", "summary")
	unused(s.SwitchOn == "" && s.SwitchOff == "", "without --switch-on or --switch-off", "show-on-off-events")
	unused(!hasLines, "without the lines; -S shows them before the summary", "clock", "time", "show-cpu", "env", "signal", "why")
	unused(hasLines && !hasText, "on --format="+format, "clock", "time", "libtraceevent_print")
	unused(hasLines && c.Output.OTLP != nil, "on --otlp", "clock", "time", "libtraceevent_print")
	unused(hasLines && format == "text" && f.format.clock.set, "beside --clock", "time")
	unused(format != "text" && f.format.color.when == "always", "on --format="+format, "color")
	unused(format != "text" && !f.format.comm, "on --format="+format, "comm")
	unused(c.Stacks.Unwinding == perfevent.NoStacks, "beside --call-graph=none", "stack-trace", "max-stack", "kernel-syscall-graph")
	unused(c.Summary == nil && c.Digests.Kinds != 0 && c.Digests.Kinds&digest.WithStacks == 0 && s.MinStack == 0, "on a digest", "stack-trace", "call-graph", "max-stack", "kernel-syscall-graph")
	unused(f.set.Changed("input"), "on a replay, which shows the frames that were recorded", "kernel-syscall-graph")
	unused(!f.set.Changed("input") && c.Stacks.Unwinding == perfevent.NoStacks && hasText, "without stacks: add -k", "frames")
	unused(s.Named(), "beside -p or -t", "all-cpus")
	unused((s.Attaches() || f.set.Changed("input")) && !s.Named(), "where targets are picked among all processes; use -p or -t", "no-inherit")
	unused(c.Output.Path == "" || c.Output.Path == "-", "without -o FILE", "output-append-mode")

	path := c.Output.Path
	if strings.HasPrefix(path, "|") || strings.HasPrefix(path, "!") {
		notes = append(notes, fmt.Sprintf("-o %q writes a file of that name and runs no command; to pipe the trace, use -o >(%s)", path, strings.TrimSpace(path[1:])))
	}
	if (f.habits.follow > 1 || f.set.Changed("output-separately")) && !slices.Contains([]string{"", "-"}, path) {
		notes = append(notes, fmt.Sprintf("-ff makes no file for each process: all are in %s, and each event has its thread's id", path))
	}
	return notes
}
