package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// reelCount is that of dd's bytes, for each of which it makes two calls.
const reelCount = 1e6

// reelFigure measures trace record beside perf's, and the replay.
func (b *bench) reelFigure() error {
	if !b.uses(sysreel) {
		return nil
	}
	fmt.Fprintln(os.Stderr, "bench: recording and replay")
	n := b.scaled(reelCount)
	target, err := ddCommand(b, n)
	if err != nil {
		return err
	}
	ours, theirs := filepath.Join(b.dir, "dd.reel"), filepath.Join(b.dir, "perf.data")
	ways := []*reelRuns{
		{name: "untraced", argv: target},
		{name: "`sysreel trace record`", file: ours, argv: append([]string{b.sysreel, "trace", "record", "--strict", "-o", ours, "--"}, target...)},
		{name: "`perf trace record`", file: theirs, argv: append([]string{"perf", "trace", "record", "-N", "-o", theirs, "--"}, target...)},
		{name: "`sysreel trace -i`, as text", argv: b.replayCommand(ours)},
		{name: "`sysreel trace -i`, as JSON", argv: b.replayCommand(ours, "--format=json")},
		{name: "`sysreel trace -i -s`", argv: b.replayCommand(ours, "-s")},
	}
	recorded, perfs, replayed := ways[1], ways[2], ways[3]
	for range b.repeats {
		for _, w := range ways {
			if w != perfs || b.uses(perf) {
				if err := w.run(b); err != nil {
					return err
				}
			}
		}
	}
	if recorded.events < 2*n {
		return fmt.Errorf("the recording has %d events for %d calls", recorded.events, 2*n)
	}

	t := b.report.table(fmt.Sprintf("Recording `dd bs=1 count=%d`, and replaying it to /dev/null", n), "", "Wall time", "File")
	for _, w := range ways {
		size := ""
		if w.file != "" {
			size = show("%.1f MB", median(w.sizes)/1e6)
		}
		t.add(w.name, show("%.2f s", median(w.seconds)), size)
	}
	faster, smaller := median(perfs.seconds)/median(recorded.seconds), median(perfs.sizes)/median(recorded.sizes)
	rate := float64(recorded.events) / median(replayed.seconds)
	b.report.judge("Recording `dd bs=1`", "2.5 × as fast as `perf trace record`", show("%.1f ×", faster), atMost(2.5, faster))
	b.report.judge("Size of that recording", "at most a fifth of perf's", show("1/%.0f", smaller), atMost(5, smaller))
	b.report.judge("Replay as text", "2 million calls a second", show("%.2f million", rate/1e6), atMost(2e6, rate))
	return b.replayMemory(ours, n/4)
}

func (b *bench) replayCommand(file string, options ...string) []string {
	return append([]string{b.sysreel, "trace", "--strict", "-i", file, "-o", os.DevNull}, options...)
}

// replayMemory compares the replay's peak for n bytes of dd with that for ten times as many.
func (b *bench) replayMemory(file string, n int) error {
	var peaks [2]float64
	for i, count := range [...]int{max(n, 1), 10 * max(n, 1)} {
		target, err := ddCommand(b, count)
		if err != nil {
			return err
		}
		replay := &reelRuns{argv: b.replayCommand(file)}
		for _, w := range []*reelRuns{{file: file, argv: append([]string{b.sysreel, "trace", "record", "--strict", "-o", file, "--"}, target...)}, replay} {
			if err := w.run(b); err != nil {
				return err
			}
		}
		peaks[i] = replay.peakMiB
	}
	b.report.judge("Memory of a replay", fmt.Sprintf("flat at ten times the file (within %d MiB)", flatMiB),
		show("%.1f MiB, and %.1f MiB", peaks[0], peaks[1]), atMost(peaks[1]-peaks[0], flatMiB))
	return nil
}

// reelRuns is the runs of one command, which may write a file.
type reelRuns struct {
	name, file     string
	argv           []string
	seconds, sizes []float64
	// Of the last run:
	events  int
	peakMiB float64
}

var wroteLine = regexp.MustCompile(`sysreel: wrote (\d+) events`)

func (r *reelRuns) run(b *bench) error {
	if r.file != "" {
		_ = os.Remove(r.file) // or it would be kept as FILE.old; the first time there is none
	}
	cmd, cancel := b.command(r.argv)
	defer cancel()
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	r.seconds = append(r.seconds, time.Since(start).Seconds())
	r.peakMiB = math.NaN()
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		r.peakMiB = float64(usage.Maxrss) / 1024
	}
	if m := wroteLine.FindSubmatch(out); m != nil {
		r.events, _ = strconv.Atoi(string(m[1])) // digits
	}
	if r.file == "" {
		return nil
	}
	info, err := os.Stat(r.file)
	if err == nil {
		r.sizes = append(r.sizes, float64(info.Size()))
	}
	return err
}
