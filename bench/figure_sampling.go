package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// samplingSteps take about a second.
const samplingSteps = 300e6

// samplingFigure measures how much sampling at 10 kHz with stacks slows a busy target.
func (b *bench) samplingFigure() error {
	for _, method := range []string{"fp", "dwarf"} {
		if err := b.compareSamplers(method); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareSamplers(method string) error {
	out := filepath.Join(b.dir, "perf.data")
	options := []string{"record", "-e", "cpu-clock", "-F", "10000", "--call-graph", method, "-o", out}
	prefixes := map[*tool][]string{
		untraced: nil,
		sysreel:  slices.Concat([]string{b.sysreel}, options, []string{"--"}),
		// Without these flags perf would copy files to ~/.debug, and watch the machine's BPF programs.
		perf: slices.Concat([]string{"perf"}, options, []string{"-N", "--no-bpf-event", "--"}),
	}
	all := map[*tool]*series{}
	var rivals []*tool
	for _, t := range b.tools {
		if _, samples := prefixes[t]; samples {
			rivals, all[t] = append(rivals, t), &series{n: b.scaled(samplingSteps)}
		}
	}
	for round := range b.rounds {
		fmt.Fprintf(os.Stderr, "bench: sampling with %s, round %d of %d\n", method, round+1, b.rounds)
		for _, t := range rivals {
			s, err := b.sampleUnder(prefixes[t], all[t].n)
			_ = os.Remove(out)
			if err != nil {
				return fmt.Errorf("sampling under %s: %w", t, err)
			}
			all[t].samples = append(all[t].samples, s)
		}
	}

	loop := func(one sample) float64 { return one.loop }
	slowdown := func(t *tool) float64 { return 100 * (all[t].median(loop)/all[untraced].median(loop) - 1) }
	title := fmt.Sprintf("Sampling at 10 kHz, `--call-graph %s`", method)
	table := b.report.table(title, "Tool", "Wall, s", "Target's slowdown, %", "Tool's CPU, ms", "Samples", "Lost")
	for _, t := range rivals {
		if s := all[t]; t == untraced {
			table.add(t.name, show("%.3f", s.median(wall)/1e9), "", "", "", "")
		} else {
			var dropped string
			if t == sysreel {
				dropped = show("%.0f", s.median(lost)) + s.voided()
			}
			table.add(t.name, show("%.3f", s.median(wall)/1e9), show("%.1f", slowdown(t)),
				show("%.0f", s.median(func(one sample) float64 { return one.cpu / 1e6 })),
				show("%.0f", s.median(lines)), dropped)
		}
	}
	b.report.judge(title+": the target's slowdown", "no more than under `perf record`",
		show("%.1f%% (perf %.1f%%)", slowdown(sysreel), slowdown(perf))+all[sysreel].voided(), atMost(slowdown(sysreel), slowdown(perf)))
	return nil
}

// closingLine matches sysreel's and perf's. Under either tool the kernel may count
// a few samples as lost while the rings have room; only other gaps void a run.
var closingLine = regexp.MustCompile(`(\d+) samples(?: kept, \d+ filtered, (\d+) lost(.*rings were full|.*may be missing)?|\))`)

// sampleUnder runs the target under a command. The result's lines are samples.
func (b *bench) sampleUnder(prefix []string, n int) (s sample, err error) {
	target, _ := load("compute")(b, n) // it cannot fail
	cmd, cancel := b.command(slices.Concat(prefix, target))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	s.cpu, err = cpuAtExit(cmd.Process.Pid)
	s.wall = float64(time.Since(start))
	if err = errors.Join(err, cmd.Wait()); err == nil {
		s.loop, err = strconv.ParseFloat(strings.TrimSpace(stdout.String()), 64)
	}
	if m := closingLine.FindStringSubmatch(stderr.String()); m != nil {
		s.lines, _ = strconv.Atoi(m[1]) // digits
		s.lost, _ = strconv.Atoi(m[2])  // perf does not tell
		s.void = m[3] != ""
	} else if err == nil && prefix != nil {
		err = errors.New("it took no samples")
	}
	if err != nil {
		return s, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return s, nil
}
