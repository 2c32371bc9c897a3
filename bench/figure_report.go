package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	reportSamples = 1e6
	reportPeriod  = 20 * time.Microsecond
	// reportTop is how many of the first rows must agree with perf's.
	reportTop = 10
)

// reportFigure has both tools report on recordings that perf has made of this
// program's decode figure: Go code with deep stacks and hundreds of functions.
func (b *bench) reportFigure() error {
	if !b.uses(perf) || !b.uses(sysreel) {
		return nil
	}
	flat, stacks := filepath.Join(b.dir, "flat.data"), filepath.Join(b.dir, "stacks.data")
	defer os.Remove(flat)
	defer os.Remove(stacks)
	var recordings errgroup.Group
	recordings.Go(func() error { return b.recordForReport(flat) })
	recordings.Go(func() error { return b.recordForReport(stacks, "-g") })
	if err := recordings.Wait(); err != nil {
		return err
	}
	for _, c := range []struct{ name, file, ours, perfs string }{
		{"without stacks", flat, "", ""},
		{"with callers", stacks, "", "--no-children"},
		// perf takes most of a minute to draw the call graphs as well.
		{"with children", stacks, "--children -g none", "-g none"},
	} {
		ours := append([]string{b.sysreel, "report", "-i", c.file}, strings.Fields(c.ours)...)
		perfs := append([]string{"perf", "report", "--stdio", "-i", c.file}, strings.Fields(c.perfs)...)
		if err := b.compareReports(c.name, ours, perfs); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) recordForReport(file string, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A limit on CPU time gives about the same number of samples however busy the machine is.
	const margin = 1.15
	seconds := math.Ceil(margin * float64(b.scaled(reportSamples)) * reportPeriod.Seconds())
	_, _, err = b.runForReport(slices.Concat(
		[]string{"perf", "record", "-q", "-N", "-m", "1024", "-e", "cpu-clock", "-c", fmt.Sprint(reportPeriod.Nanoseconds()), "-o", file}, flags,
		[]string{"--", "sh", "-c", fmt.Sprintf(`ulimit -t %.0f; "$0" -figures decode -rounds 100000; true`, seconds), self}))
	return err
}

// runForReport returns what a command printed, and the seconds that it took.
func (b *bench) runForReport(argv []string) (string, float64, error) {
	cmd, cancel := b.command(argv)
	defer cancel()
	var stderr bytes.Buffer
	cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "TMPDIR="+b.dir, "HOME="+b.dir)
	start := time.Now()
	out, err := cmd.Output()
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &stderr)
	}
	return string(out), time.Since(start).Seconds(), nil
}

func (b *bench) compareReports(name string, ours, perfs []string) error {
	var texts [2]string
	var times [2][]float64
	for round := range b.rounds {
		for i, argv := range [][]string{ours, perfs} {
			if i == 1 && round%2 == 1 {
				continue
			}
			text, seconds, err := b.runForReport(argv)
			if err != nil {
				return err
			}
			texts[i], times[i] = text, append(times[i], seconds)
		}
	}
	var samples int
	_, header, _ := strings.Cut(texts[0], "# Samples: ")
	if _, err := fmt.Sscan(header, &samples); err != nil {
		return fmt.Errorf("read the number of samples: %w", err)
	}
	own, peer := median(times[0]), median(times[1])
	agreeing := agreeingRows(texts[0], texts[1])
	v := atMost(2, peer/own).and(atMost(reportTop, float64(agreeing)))
	if samples < b.scaled(reportSamples) {
		v = v.and(unmeasured)
	}
	b.report.judge("Report on a million samples, "+name, "2 × faster than perf report, the same top symbols and shares",
		fmt.Sprintf("%.1f × (%.2f s, perf %.2f s; %d samples); %d of the top %d agree", peer/own, own, peer, samples, agreeing, reportTop), v)
	return nil
}

// reportRow matches the shares and the symbol of a row. Go's symbol table, which
// perf reads, marks assembly with a suffix that Go's own table lacks.
var reportRow = regexp.MustCompile(`(?m)^((?: +[\d.]+%)+) .* \[[.k]\] (.*?)(?:\.abi0)? *$`)

// agreeingRows counts how many of perf's first rows our report has too, with the same shares.
func agreeingRows(ours, perfs string) (agreeing int) {
	rows := func(text string, n int) (rows []string) {
		for _, m := range reportRow.FindAllStringSubmatch(text, n) {
			rows = append(rows, strings.Join(append(strings.Fields(m[1]), m[2]), " "))
		}
		return rows
	}
	// Rows of equal share come in any order.
	own := rows(ours, 2*reportTop)
	for _, row := range rows(perfs, reportTop) {
		if slices.Contains(own, row) {
			agreeing++
		}
	}
	return agreeing
}
