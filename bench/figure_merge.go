package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sysreel/internal/event"
	"sysreel/internal/file/reel"
	"sysreel/internal/output/outputtest"
)

const (
	mergedNodes = 100
	// callsOfANode fill a few chunks, so that each node's buffers reach their full size.
	callsOfANode = 50e3
	// mergeSlackMiB is how much the garbage collector's timing can add to the peak of so many nodes.
	mergeSlackMiB = 64
)

// mergeFigure measures trace -i on the recordings of simulated nodes. All make their calls at the
// same rate, so that each event is from another node than the one before, which is the worst case.
func (b *bench) mergeFigure() error {
	if !b.uses(sysreel) {
		return nil
	}
	fmt.Fprintln(os.Stderr, "bench: merging")
	calls, dir := b.scaled(callsOfANode), filepath.Join(b.dir, "nodes")
	defer os.RemoveAll(dir)
	t := b.report.table("Merging the recordings of simulated nodes, to /dev/null", "", "Nodes", "Calls", "Million calls a second", "Peak memory")
	measure := func(name string, nodes, calls int, options ...string) (rate, peakMiB float64, err error) {
		runs := &reelRuns{argv: replayCommand(b.sysreel, dir, options...)}
		for range b.rounds {
			if err := runs.run(b); err != nil {
				return 0, 0, err
			}
		}
		rate = float64(nodes*calls) / median(runs.seconds)
		t.add(name, fmt.Sprint(nodes), fmt.Sprint(nodes*calls), show("%.2f", rate/1e6), show("%.0f MiB", runs.peakMiB))
		return rate, runs.peakMiB, nil
	}
	var rates, peaks [3]float64
	for i, size := range [...]struct{ nodes, calls int }{{mergedNodes / 10, calls}, {mergedNodes, 4 * calls}, {mergedNodes, calls}} {
		err := simulateNodes(dir, size.nodes, size.calls)
		if err == nil {
			rates[i], peaks[i], err = measure("As text", size.nodes, size.calls)
		}
		if err != nil {
			return err
		}
	}
	_, _, jsonErr := measure("As JSON", mergedNodes, calls, "--format=json")
	_, _, summaryErr := measure("`-s`", mergedNodes, calls, "-s")
	b.report.judge(fmt.Sprintf("Merging %d nodes as text", mergedNodes), "1 million calls a second", show("%.2f million", rates[2]/1e6), atMost(1e6, rates[2]))
	b.report.judge("Memory of that merge", fmt.Sprintf("flat at four times the calls (within %d MiB)", mergeSlackMiB),
		show("%.0f MiB, and %.0f MiB", peaks[2], peaks[1]), atMost(peaks[1]-peaks[2], mergeSlackMiB))
	return errors.Join(jsonErr, summaryErr)
}

// simulateNodes fills a new directory with a recording for each node.
func simulateNodes(dir string, nodes, calls int) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	for i := range nodes {
		header := outputtest.Header
		header.Host, header.UnixZero = fmt.Sprint("node-", i), header.UnixZero+int64(7*i)
		file, err := os.Create(filepath.Join(dir, header.Host+".reel"))
		if err != nil {
			return err
		}
		w := reel.NewWriter(file, reel.Info{Syscalls: true, StringLimit: 128}, reel.Machine{})
		w.Begin(&header)
		outputtest.NewLoad(1).Play(w, calls)
		if err := errors.Join(w.End(&event.Totals{}), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
