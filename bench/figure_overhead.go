package main

import (
	"fmt"
	"math"
)

// selfTolerance is how far a build may score from 1.0 against itself.
const selfTolerance = 0.05

// callsFigure measures the time that tracing adds to a call.
func (b *bench) callsFigure() error {
	limits := map[*workload]float64{getppid: 0.9, read: 1.5}
	for _, w := range b.among(getppid, read) {
		all, err := b.compare(w, untraced, floor, sysreel, released, safeFloor, safe, again, perf, strace, bpftrace)
		if err != nil {
			return err
		}
		title := fmt.Sprintf("Added to a `%s`", w)
		b.judgeAdded(title, all, sysreel, floor, limits[w], "the floor's")
		if b.uses(released) {
			b.judgeAdded(title+", released", all, released, floor, noTarget, "the floor's")
		}
		if b.uses(safe) {
			b.judgeAdded(title+", safe hooks", all, safe, safeFloor, noTarget, "the floor's on those hooks")
		}
		if b.uses(again) {
			score := all.added(again) / all.added(sysreel)
			b.report.judge(title+", the build against itself", fmt.Sprintf("1.0, within %g", selfTolerance),
				show("%.2f ×", score), atMost(math.Abs(score-1), selfTolerance))
		}
	}
	return nil
}

// bystanderFigure measures what a process pays that is not a target.
func (b *bench) bystanderFigure() error {
	// The shell is the target, and the workload is a child that is not followed.
	// The "--" before the workload becomes the shell's $0.
	elsewhere := func(t *tool) *tool {
		return t.with(t.name+", tracing another process", "--no-inherit", "/bin/sh", "-c", `"$@"; :`)
	}
	empty, ours, old := floorTool("two empty hooks", floor, "-empty"), elsewhere(sysreel), elsewhere(released)
	all, err := b.compare(getppid.titled("A `getppid` loop that is no target"), untraced, empty, ours, old)
	if err != nil {
		return err
	}
	const title, yardstick = "Added to a call of a process that is no target", "two empty hooks'"
	b.judgeAdded(title, all, ours, empty, 1.1, yardstick)
	if b.uses(released) {
		b.judgeAdded(title+", released", all, old, empty, noTarget, yardstick)
	}
	return nil
}

// ddFigure measures the whole run of a program that does nothing but make calls.
func (b *bench) ddFigure() error {
	all, err := b.compare(dd, untraced, floor, sysreel, released, safeFloor, safe, perf, strace, bpftrace)
	if err != nil {
		return err
	}
	const title = "`dd bs=1`, wall"
	b.judgeWall(title, all, sysreel, floor, 1.2, "the floor's")
	if b.uses(released) {
		b.judgeWall(title+", released", all, released, floor, noTarget, "the floor's")
	}
	if b.uses(safe) {
		b.judgeWall(title+", safe hooks", all, safe, safeFloor, noTarget, "the floor's on those hooks")
	}
	return nil
}

// cpuFigure measures the CPU time that the tool itself spends on a call.
func (b *bench) cpuFigure() error {
	for _, w := range b.among(getppid, read, dd) {
		if w.batched {
			w = w.long()
		} else {
			w = w.titled(w.title + ", for the tool's CPU")
		}
		all, err := b.compare(w, sysreel, released, perf, strace, bpftrace)
		if err != nil {
			return err
		}
		b.judgeCPU(fmt.Sprintf("The tool's CPU for each call, as text: `%s`", w), all, func(s *series) measure { return s.cpuPerCall(w) })
	}
	return nil
}

// judgeCPU sets sysreel's CPU time for a call against the released commit's.
func (b *bench) judgeCPU(title string, all results, perCall func(*series) measure) {
	ours, old := all[sysreel], all[released]
	ratio := b.overRounds(func(round int) float64 { return ours.at(round, perCall(ours)) / old.at(round, perCall(old)) })
	b.judgeRatio(title, ratio, 0.5, "the released commit's", show("%.0f ns, against %.0f", ours.median(perCall(ours)), old.median(perCall(old))), ours)
}

// overheadFigure measures workloads that have no target.
func (b *bench) overheadFigure() error {
	for _, w := range b.among(find, threads, spawn) {
		if _, err := b.compare(w, untraced, floor, sysreel, released, perf, strace, bpftrace); err != nil {
			return err
		}
	}
	return nil
}

// startupFigure measures a trace of a command that does nothing.
func (b *bench) startupFigure() error {
	// This is quick enough for perf to run in every round.
	everyRound := perf.with(perf.name)
	everyRound.slow = false
	all, err := b.compare(nothing, sysreel, released, everyRound)
	if err != nil {
		return err
	}
	const title, yardstick = "`sysreel trace true`", "`perf trace true`"
	b.judgeWall(title, all, sysreel, everyRound, 0.25, yardstick)
	if b.uses(released) {
		b.judgeWall(title+", released", all, released, everyRound, noTarget, yardstick)
	}
	return nil
}
