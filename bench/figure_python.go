package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const debianPython = "/usr/bin/python3"

// pythonProgram works ten frames deep. "compute" prints the time of its loop, and "calls"
// that of each batch. It pauses between batches, so that the copies of its stack fit the rings.
const pythonProgram = `
import os, sys, time
def compute(n):
    start, total = time.perf_counter_ns(), 0
    for i in range(n):
        total += len(str(i))
    print(time.perf_counter_ns() - start)
def calls(n):
    for _ in range(n // 500):
        start = time.perf_counter_ns()
        for _ in range(500):
            os.getppid()
        print(time.perf_counter_ns() - start)
        time.sleep(0.03)
def nest(depth):
    return nest(depth - 1) if depth else globals()[sys.argv[1]](int(sys.argv[2]))
nest(7)
`

func pythonCommand(function string, n int) []string {
	return []string{debianPython, "-S", "-c", pythonProgram, function, strconv.Itoa(n)}
}

// pythonFigure measures what Python's frames cost the program.
func (b *bench) pythonFigure() error {
	if !b.uses(sysreel) {
		return nil
	}
	if err := b.samplePython(); err != nil {
		return err
	}
	return b.tracePython()
}

// samplePython compares sampling at 100 Hz with py-spy's, if that is on PATH.
func (b *bench) samplePython() error {
	out := filepath.Join(b.dir, "profile")
	defer os.Remove(out)
	// The second run without a tool shows how far the method can be trusted.
	const alone, repeated, ours, theirs = 0, 1, 2, 3
	prefixes := [][]string{nil, nil, {b.sysreel, "record", "-e", "cpu-clock", "-F", "100", "-g", "-o", out, "--"}}
	if _, err := exec.LookPath("py-spy"); err == nil {
		prefixes = append(prefixes, []string{"py-spy", "record", "--rate", "100", "--format", "raw", "-o", out, "--"})
	}
	var runs [theirs + 1]series
	for round := range b.rounds {
		fmt.Fprintf(os.Stderr, "bench: sampling Python, round %d of %d\n", round+1, b.rounds)
		for i, prefix := range prefixes {
			cmd, cancel := b.command(slices.Concat(prefix, pythonCommand("compute", b.scaled(10e6))))
			text, err := cmd.Output() // py-spy can fail as its target ends, which spoils nothing.
			cancel()
			one := sample{round: round}
			for line := range strings.Lines(string(text)) {
				if ns, err := strconv.ParseFloat(strings.TrimSpace(line), 64); err == nil {
					one.loop = ns
				}
			}
			if one.loop == 0 || err != nil && i != theirs {
				return fmt.Errorf("%s printed %q: %w", cmd.Args[0], text, err)
			}
			runs[i].samples = append(runs[i].samples, one)
		}
	}
	slowdown := func(i int) float64 {
		return 100 * (b.ratio(&runs[i], &runs[alone], func(one sample) float64 { return one.loop }) - 1)
	}
	b.report.judge("Python's slowdown when sampled at 100 Hz", "under 1%, and no more than under py-spy",
		show("%.1f%%", slowdown(ours))+" (py-spy "+show("%.1f%%", slowdown(theirs))+show("; no tool, again %.1f%%)", slowdown(repeated)),
		atMost(slowdown(ours), 1).and(atMost(slowdown(ours), slowdown(theirs))))
	return nil
}

// tracePython compares what -k adds to a call with and without Python's frames.
func (b *bench) tracePython() error {
	w := &workload{name: "python", calls: 1, batched: true, command: func(_ *bench, n int) ([]string, error) {
		return pythonCommand("calls", n), nil
	}}
	variants := []*tool{
		sysreel.with("no stacks", "-e", "getppid"),
		sysreel.with("native frames", "-e", "getppid", "-k", "--frames=native"),
		sysreel.with("Python's frames", "-e", "getppid", "-k"),
	}
	runs := make([]series, len(variants))
	for round := range b.rounds {
		fmt.Fprintf(os.Stderr, "bench: tracing Python, round %d of %d\n", round+1, b.rounds)
		for i, t := range variants {
			one, err := b.sample(t, w, batch*b.scaled(20))
			if err != nil {
				return err
			}
			runs[i].samples = append(runs[i].samples, one)
		}
	}
	native, python := runs[1].perCall()-runs[0].perCall(), runs[2].perCall()-runs[0].perCall()
	b.report.judge("Time that `-k` adds to a call from ten frames of Python", "≤ 1.5 × that of the native stack",
		show("%.2f × (%.0f ns, against %.0f)", python/native, python, native)+runs[2].voided(), atMost(python/native, 1.5))
	return nil
}
