package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"sysreel/internal/engine"
	"sysreel/internal/file/outfile"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

// This file puts the engine's errors in the words of the command line.

// flagOf has the flag for each field that an error can name.
var flagOf = map[string]string{
	"Processes": "-p", "Threads": "-t", "Excluded": "--filter-pids", "OTLP": "--otlp", "CPUs": "-C", "UID": "--uid", "Names": "--name",
	"Cgroups": "-G", "Containers": "--container", "Pods": "--pod", "Namespaces": "--namespace", "Units": "--unit", "User": "--user",
	"Events": "-e", "Filters": "--filter", "Faults": "-F", "Requests": "--requests", "Paths": "--path", "Scope": "--probe-scope",
	"Stacks": "-k or --call-graph", "View": "--frames", "Frames": "--max-stack", "MinStack": "--min-stack", "Bytes": "--call-graph",
	"StringLimit": "--string-limit", "Env": "--env", "Why": "--why", "Digests": "--digest", "Runtimes": "--sched", "Interval": "--interval",
	"Path": "-o", "Append": "-A", "Format": "--format", "WeighByTime": "--weight", "Clock": "--clock", "RingBytes": "-m", "Keep": "--keep", "Triggers": "--trigger",

	"Compression": "-z", "Series": "--switch-output", "KeptFiles": "--switch-max-files", "PerThread": "--per-thread", "Snapshots": "-S", "SampleClock": "-k",
}

// cures end the messages of the errors that they belong to.
var cures = []struct {
	err  error
	text string
}{
	{outfile.ErrCutShort, ": free some space, or write elsewhere with -o"},
	{engine.ErrIsRecording, " that -i reads"},
	{selection.ErrNothingToFilter, "; for syscalls there are --path, --errno and --duration"},
	{selection.ErrLiveOnly, ": give it to sysreel trace record"},
	{capture.ErrNoSafeHooks, "; run as root, or mount tracefs so that this user can read it"},
	{engine.ErrStderr, ": give -o FILE, or -o - for a pipe"},
	{engine.ErrTerminal, ": give -o FILE, or a pipe"},
	{engine.ErrMixedOutput, "; give -o FILE"},
	{engine.ErrExportIsTheOutput, ": leave out -o and --format"},
	{engine.ErrNoTables, ": add -s or --digest"},
	{engine.ErrNoKeep, ": --trigger needs --keep, such as --keep 64M, to say how much of the past to hold"},
	{engine.ErrNoSyscalls, ": add them to -e"},
	{engine.ErrNotTraced, ": add it to -e"},
	{engine.ErrNoProgram, " with -x"},
	{engine.ErrNoCgroups, ": only trace record without --sched keeps them"},
	{engine.ErrNoSpans, ": trace record keeps them unless it has a filter or --keep; with a filter, add --sched"},
	{engine.ErrNoPerfStacks, ": perf needs -g for that"},
	{engine.ErrNoPerfClock, ": perf keeps that only under -k CLOCK_MONOTONIC"},
	{engine.ErrSampledNames, `; use -p "$(pgrep -d, NAME)"`},
	{engine.ErrBTSOfThread, ": add --per-thread"},
	{engine.ErrTaskAndCgroup, ": with -p or -t, use --filter 'cgroup == PATH'"},
}

// word returns an error's message, with flags in the place of fields and with its cure.
func word(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[*engine.FieldError](err); ok {
		flagged := engine.FieldError{Field: cmp.Or(flagOf[e.Field], e.Field), Value: e.Value, Err: e.Err}
		text = strings.Replace(text, e.Error(), flagged.Error(), 1)
	}
	if e, ok := errors.AsType[*selection.NotRecordedError](err); ok {
		text += fmt.Sprintf(": trace record needs %s for that", flagOf[e.Field])
	}
	if e, ok := errors.AsType[*selection.NotASyscallError](err); ok {
		text += ": use -e " + e.Event
	}
	if e, ok := errors.AsType[*engine.NotAProcessError](err); ok {
		text += fmt.Sprintf(": use -t %d or -p %d", e.Thread, e.Process)
	}
	if e, ok := errors.AsType[*target.V1Error](err); ok {
		text += "; trace its processes, with all that they start: -p " + strings.ReplaceAll(strings.Trim(fmt.Sprint(e.Roots), "[]"), " ", ",")
	}
	for _, cure := range cures {
		if errors.Is(err, cure.err) {
			return text + cure.text
		}
	}
	return text
}

// say prints a message of sysreel's own.
func say(text string) { fmt.Fprintln(os.Stderr, "sysreel:", strings.TrimSpace(text)) }

func sayError(err error) { say(word(err)) }

func countOf(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
