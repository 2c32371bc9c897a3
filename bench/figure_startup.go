package main

// startupFigure measures a trace of a command that does nothing.
func (b *bench) startupFigure() error {
	var rivals []*tool
	for _, t := range b.tools {
		if t == sysreel || t == perf {
			rivals = append(rivals, t)
		}
	}
	all, err := b.compare(nothing, rivals, 4*b.repeats)
	if err != nil {
		return err
	}
	ours, theirs := all[sysreel].wall(), all[perf].wall()
	b.report.judge("`sysreel trace true`", "at most 0.6 × `perf trace true`",
		show("%.2f × (%.0f ms, perf %.0f ms)", ours/theirs, ours/1e6, theirs/1e6)+all[sysreel].voided(),
		atMost(ours/theirs, 0.6))
	return nil
}
