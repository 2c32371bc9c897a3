package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// reelCount is how many bytes dd copies. It makes two calls for each.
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
	ours, old, theirs := filepath.Join(b.dir, "dd.reel"), filepath.Join(b.dir, "released.reel"), filepath.Join(b.dir, "perf.data")
	var (
		recorded    = &reelRuns{name: "`sysreel trace record`", file: ours, argv: recordCommand(b.sysreel, ours, target)}
		oldRecorded = &reelRuns{name: "The same, released", tool: released, file: old, argv: recordCommand(b.released, old, target)}
		perfs       = &reelRuns{name: "`perf trace record`", tool: perf, file: theirs, argv: append([]string{"perf", "trace", "record", "-N", "-o", theirs, "--"}, target...)}
		replayed    = &reelRuns{name: "`sysreel trace -i`, as text", argv: replayCommand(b.sysreel, ours)}
		oldReplayed = &reelRuns{name: "The same, released", tool: released, argv: replayCommand(b.released, old)}
	)
	ways := slices.DeleteFunc([]*reelRuns{
		{name: "untraced", argv: target}, recorded, oldRecorded, perfs, replayed, oldReplayed,
		{name: "`sysreel trace -i`, as JSON", argv: replayCommand(b.sysreel, ours, "--format=json")},
		{name: "`sysreel trace -i -s`", argv: replayCommand(b.sysreel, ours, "-s")},
	}, func(w *reelRuns) bool { return w.tool != nil && !b.uses(w.tool) })
	for range b.rounds {
		for _, w := range ways {
			if err := w.run(b); err != nil {
				return err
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
	faster, smaller := b.speedup(recorded, perfs), median(perfs.sizes)/median(recorded.sizes)
	b.report.judge("Recording `dd bs=1`", "3 × as fast as `perf trace record`",
		show("%.2f ×", faster)+"; released "+show("%.2f ×", b.speedup(oldRecorded, perfs)), atMost(3, faster))
	b.report.judge("Size of that recording", "at most a fifth of perf's", show("1/%.0f", smaller), atMost(5, smaller))
	faster = b.speedup(replayed, oldReplayed)
	b.report.judge("Replaying it as text", "1.5 × as fast as the released commit",
		show("%.2f ×", faster)+show(" (%.2f million calls a second)", float64(recorded.events)/median(replayed.seconds)/1e6), atMost(1.5, faster))
	return b.replayMemory(ours, n/4)
}

// speedup returns how many times as fast as another a command is.
func (b *bench) speedup(ours, theirs *reelRuns) float64 {
	if len(ours.seconds) == 0 || len(theirs.seconds) == 0 {
		return math.NaN()
	}
	return b.overRounds(func(round int) float64 { return theirs.seconds[round] / ours.seconds[round] })
}

func recordCommand(binary, file string, target []string) []string {
	return append([]string{binary, "trace", "record", "--strict", "-o", file, "--"}, target...)
}

func replayCommand(binary, file string, options ...string) []string {
	return append([]string{binary, "trace", "--strict", "-i", file, "-o", os.DevNull}, options...)
}

// replayMemory compares the replay's peak for n bytes of dd with that for ten times as many.
func (b *bench) replayMemory(file string, n int) error {
	var peaks [2]float64
	for i, count := range [...]int{max(n, 1), 10 * max(n, 1)} {
		target, err := ddCommand(b, count)
		if err != nil {
			return err
		}
		replay := &reelRuns{argv: replayCommand(b.sysreel, file)}
		for _, w := range []*reelRuns{{file: file, argv: recordCommand(b.sysreel, file, target)}, replay} {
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
	tool           *tool // which -tools must name, or nil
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
