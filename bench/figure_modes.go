package main

// modesFigure measures the summary and a narrow selection.
func (b *bench) modesFigure() error {
	counting, ours := floorTool("floor without the record", floor, "-no-record"), sysreel.with("sysreel -s", "-s")
	all, err := b.compare(getppid.titled("A `getppid` loop, summed up"),
		untraced, counting, ours, released.with("released -s", "-s"), perf.with("perf -s", "-s"), strace.with("strace -c", "-c"))
	if err != nil {
		return err
	}
	b.judgeAdded("Added by `-s` to a `getppid`", all, ours, counting, 1.25, "that of the floor without its record")

	for _, w := range []*workload{getppid, find} {
		if _, err := b.compare(w.titled(w.title+", with only `openat` selected"),
			untraced, sysreel.with("sysreel -e openat", "-e", "openat"), perf.with("perf -e openat", "-e", "openat"),
			strace.with("strace --seccomp-bpf -e openat", "--seccomp-bpf", "-e", "trace=openat")); err != nil {
			return err
		}
	}
	return nil
}
