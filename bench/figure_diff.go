package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	diffCalls   = 1e6
	diffSeconds = 2
	// startUpCalls is more than find makes before it begins to walk.
	startUpCalls = 300
)

// diffFigure measures the comparison of two recordings of the same command. One pair has
// a few names, and the other has a name for each file of a tree.
func (b *bench) diffFigure() error {
	if !b.uses(sysreel) {
		return nil
	}
	fmt.Fprintln(os.Stderr, "bench: diff")
	calls, files := b.scaled(diffCalls), b.scaled(find.n)
	long, err := ddCommand(b, max(calls/dd.calls, 1))
	if err != nil {
		return err
	}
	short, err := ddCommand(b, max(calls/dd.calls/10, 1))
	if err != nil {
		return err
	}
	walk, err := findCommand(b, files)
	if err != nil {
		return err
	}
	// find takes the tree as often as it is named.
	once := &reelRuns{argv: recordCommand(b.sysreel, filepath.Join(b.dir, "once.reel"), walk)}
	if err := once.run(b); err != nil {
		return err
	}
	walks := []string{walk[0]}
	for range calls/max(once.events-startUpCalls, 1) + 1 {
		walks = append(walks, walk[1])
	}
	walks = append(walks, walk[2:]...)

	t := b.report.table("`sysreel diff` of two recordings of one command", "", "Calls in each", "Wall time", "Peak memory")
	var results [3]*reelRuns
	for i, c := range []struct {
		name   string
		target []string
		calls  int
	}{{"`dd bs=1`, a tenth", short, calls / 10}, {"`dd bs=1`", long, calls}, {fmt.Sprintf("`find` over %d files", files), walks, calls}} {
		r, err := b.diffRuns(c.target)
		if err != nil {
			return err
		} else if r.events < c.calls {
			return fmt.Errorf("the recording of %s has %d events, and not %d", c.name, r.events, c.calls)
		}
		t.add(c.name, fmt.Sprint(r.events), show("%.2f s", median(r.seconds)), show("%.1f MiB", r.peakMiB))
		results[i] = r
	}
	few, many := median(results[1].seconds), median(results[2].seconds)
	b.report.judge("Comparing two reels of a million calls", fmt.Sprintf("%d s", diffSeconds),
		show("`dd` %.2f s, `find` %.2f s", few, many), atMost(max(few, many), diffSeconds))
	b.report.judge("Memory of that comparison", fmt.Sprintf("flat at ten times the calls (within %d MiB)", flatMiB),
		show("%.1f MiB, and %.1f MiB", results[0].peakMiB, results[1].peakMiB), atMost(results[1].peakMiB-results[0].peakMiB, flatMiB))
	return nil
}

// diffRuns records a command twice and compares the two. A difference is an error, as
// sysreel then exits with 1.
func (b *bench) diffRuns(target []string) (*reelRuns, error) {
	compared := &reelRuns{argv: []string{b.sysreel, "diff"}}
	for _, name := range []string{"a.reel", "b.reel"} {
		file := filepath.Join(b.dir, name)
		recorded := &reelRuns{file: file, argv: recordCommand(b.sysreel, file, target)}
		if err := recorded.run(b); err != nil {
			return nil, err
		}
		compared.argv, compared.events = append(compared.argv, file), recorded.events
	}
	for range b.rounds {
		if err := compared.run(b); err != nil {
			return nil, err
		}
	}
	return compared, nil
}
