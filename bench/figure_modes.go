package main

import "path/filepath"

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

// modesFigure measures the summary, a narrow selection, and what a process pays that
// is not a target.
func (b *bench) modesFigure() error {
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
