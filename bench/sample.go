package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sample is one run of a workload under a tool. Times are in nanoseconds.
type sample struct {
	wall float64 // until the tool has written all and exited
	loop float64 // as the target timed it
	cpu  float64 // of the tool's own threads
	rate float64 // a server's requests a second
	tally
	// void says that the run does not count: ours or the floor's lost events.
	void bool
}

// tally is what a trace holds.
type tally struct {
	lines, lost int
	incomplete  bool // sysreel closed it with the advice for a loss
}

func (b *bench) sample(t *tool, w *workload, n int) (sample, error) {
	target, err := w.command(b, n)
	if err != nil {
		return sample{}, err
	}
	out := filepath.Join(b.dir, "trace")
	defer os.Remove(out)
	cmd, cancel := b.command(t.command(b, out, target))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr

	var s sample
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	cpu, cpuErr := cpuAtExit(cmd.Process.Pid)
	s.wall, s.cpu = float64(time.Since(start)), cpu
	if err := errors.Join(cpuErr, s.settle(t, out, cmd.Wait())); err != nil {
		return s, fmt.Errorf("%s under %s: %w\n%s", w, t, err, &stderr)
	}
	if t == sysreel && !s.void && s.lines < max(1, n*w.calls) {
		return s, fmt.Errorf("%s under %s: only %d lines for %d calls", w, t, s.lines, n*w.calls)
	}
	if w.timed {
		if s.loop, err = strconv.ParseFloat(strings.TrimSpace(stdout.String()), 64); err != nil {
			return s, fmt.Errorf("%s under %s: read its time: %w\n%s", w, t, err, &stderr)
		}
	}
	return s, nil
}

// settle tallies the trace of a tool that has exited, and judges its exit.
func (s *sample) settle(t *tool, out string, exitErr error) (err error) {
	if t != untraced {
		s.tally, err = tallyFile(out)
	}
	if s.void = !t.slow && (s.lost > 0 || s.incomplete); s.void {
		exitErr = nil // --strict
	}
	return errors.Join(exitErr, err)
}

func tallyFile(path string) (tally, error) {
	f, err := os.Open(path)
	if err != nil {
		return tally{}, err
	}
	defer f.Close()
	return tallyTrace(f)
}

// lossLine matches what sysreel, perf, bpftrace and the floor print for a loss.
var lossLine = regexp.MustCompile(`^(?:LOST|Lost) (\d+) events`)

// lossSummary matches the line that closes an incomplete trace of sysreel's.
var lossSummary = regexp.MustCompile(`lost \d+ of|may be missing`)

func tallyTrace(r io.Reader) (tally, error) {
	var t tally
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		line := lines.Bytes()
		if bytes.HasPrefix(line, []byte("sysreel: ")) {
			t.incomplete = t.incomplete || lossSummary.Match(line)
		} else if m := lossLine.FindSubmatch(line); m != nil {
			n, _ := strconv.Atoi(string(m[1])) // digits
			t.lost += n
		} else {
			t.lines++
		}
	}
	return t, lines.Err()
}

// series is the runs of one workload under one tool. A nil one has no runs.
type series struct {
	n       int
	samples []sample
}

// median returns that of the runs that count, or NaN if there is none.
func (s *series) median(of func(sample) float64) float64 {
	if s == nil {
		return math.NaN()
	}
	var values []float64
	for _, one := range s.samples {
		if !one.void {
			values = append(values, of(one))
		}
	}
	return median(values)
}

func (s *series) wall() float64 { return s.median(func(one sample) float64 { return one.wall }) }

func (s *series) perCall() float64 {
	return s.median(func(one sample) float64 { return one.loop / float64(s.n) })
}

// voided says how many runs do not count, or returns "".
func (s *series) voided() string {
	if s == nil {
		return ""
	}
	void := 0
	for _, one := range s.samples {
		if one.void {
			void++
		}
	}
	if void == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d of %d runs lost events and do not count)", void, len(s.samples))
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
