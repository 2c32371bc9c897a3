package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// sample is one run of a workload under a tool. Times are in nanoseconds.
type sample struct {
	round int
	// call is the 20th percentile of a batched workload's batches, for one call.
	call float64
	wall float64 // until the tool has written all and exited
	loop float64 // as the target timed it
	cpu  float64 // of the tool's own threads
	rate float64 // a server's requests a second
	// served is how many requests the client counted, and found how many a digest has.
	served, found int
	tally
	// void says that the run does not count, because sysreel or the floor lost events.
	void bool
}

// tally is what a trace holds.
type tally struct {
	lines, lost int
	incomplete  bool // sysreel ended it by saying that events were or may have been lost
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
	if t.complete && !s.void && s.lines < max(1, n*w.calls) {
		return s, fmt.Errorf("%s under %s: only %d lines for %d calls", w, t, s.lines, n*w.calls)
	}
	if w.batched {
		if s.call, err = quietCall(stdout.String(), n); err != nil {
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
	if s.void = !t.plain().slow && (s.lost > 0 || s.incomplete); s.void {
		exitErr = nil // --strict makes a loss an error.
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
	in := bufio.NewScanner(r)
	in.Buffer(make([]byte, 1<<20), 1<<20)
	for in.Scan() {
		line := in.Bytes()
		if bytes.HasPrefix(line, []byte("sysreel: ")) {
			t.incomplete = t.incomplete || lossSummary.Match(line)
		} else if m := lossLine.FindSubmatch(line); m != nil {
			n, _ := strconv.Atoi(string(m[1])) // digits
			t.lost += n
		} else {
			t.lines++
		}
	}
	return t, in.Err()
}
