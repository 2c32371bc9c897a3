package main

import "fmt"

// overheadFigure measures what tracing adds to each workload.
func (b *bench) overheadFigure() error {
	for _, w := range b.workloads {
		all, err := b.compare(w, b.tools, b.repeats)
		if err != nil {
			return err
		}
		switch w {
		case getppid:
			b.judgeAdded("Time added to a `getppid`", all[untraced], all[sysreel], all[floor], 1.3)
		case read:
			b.judgeAdded("Time added to a `read`", all[untraced], all[sysreel], all[floor], 2.25)
		case dd:
			ours, theirs := all[sysreel].wall(), all[perf].wall()
			b.report.judge(fmt.Sprintf("`dd bs=1 count=%d`, wall", b.scaled(dd.n)), "at least 8 × faster than `perf trace`",
				show("%.1f × (%.2f s, perf %.2f s)", theirs/ours, ours/1e9, theirs/1e9)+all[sysreel].voided(),
				atMost(8*ours, theirs))
		}
	}
	return nil
}
