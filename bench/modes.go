package main

import (
	"path/filepath"
	"slices"
)

// with is t with more options, which go before the command.
func (t *tool) with(name string, options ...string) *tool {
	return &tool{name: name, slow: t.slow, base: t, command: func(b *bench, out string, target []string) []string {
		argv := t.command(b, out, target)
		return slices.Insert(argv, slices.Index(argv, "--"), options...)
	}}
}

var (
	countingFloor = &tool{name: "floor without the record", base: floor, command: func(b *bench, out string, target []string) []string {
		return append([]string{filepath.Join(b.bin, "floor"), "-no-record", out}, target...)
	}}
	ourSummary = sysreel.with("sysreel -s", "-s")

	summaries = []*tool{untraced, countingFloor, ourSummary, perf.with("perf -s", "-s"), strace.with("strace -c", "-c")}
	narrow    = []*tool{
		untraced, sysreel.with("sysreel -e openat", "-e", "openat"), perf.with("perf -e openat", "-e", "openat"),
		strace.with("strace --seccomp-bpf -e openat", "--seccomp-bpf", "-e", "trace=openat"),
	}
	// The shell is the target, and the workload a child that is not followed. The
	// "--" before that becomes the shell's $0.
	bystanders = []*tool{untraced, sysreel.with("sysreel, tracing another process", "--no-inherit", "/bin/sh", "-c", `"$@"; :`)}
)

// modes measures the summary, a narrow selection, and what a process pays that
// is not a target.
func (b *bench) modes() error {
	all, err := b.compare(getppid.titled("A `getppid` loop, summed up"), b.chosen(summaries), b.repeats)
	if err != nil {
		return err
	}
	b.judgeAdded("Time that `-s` adds to a `getppid`", all[untraced], all[ourSummary], all[countingFloor], 1.25)

	for _, c := range []struct {
		workload *workload
		tools    []*tool
	}{
		{getppid.titled("A `getppid` loop, with only `openat` selected"), narrow},
		{find.titled("`find`, with only `openat` selected"), narrow},
		{getppid.titled("A `getppid` loop that is not a target"), bystanders},
	} {
		if _, err := b.compare(c.workload, b.chosen(c.tools), b.repeats); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) titled(title string) *workload {
	again := *w
	again.title = title
	return &again
}

// chosen leaves out the variants of the tools that are not to be run.
func (b *bench) chosen(tools []*tool) []*tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t *tool) bool { return !b.uses(t.plain()) })
}
