package main

import (
	"math"
	"strings"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

func TestTallyTrace(t *testing.T) {
	closing := output.OwnPrefix + output.LossSummary(&event.Totals{MaybeMissed: true})
	for trace, want := range map[string]tally{
		"a\nwrite(\"LOST 5 events\")\nsysreel: a note\n": {lines: 2},
		"a\nLOST 3 events!\nLost 4 events\n":             {lines: 1, lost: 7},
		"a\n" + closing + "\n":                           {lines: 1, incomplete: true},
	} {
		if got, err := tallyTrace(strings.NewReader(trace)); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", trace, got, err, want)
		}
	}
}

func TestRunsWithLossDoNotCount(t *testing.T) {
	loops := func(samples ...sample) *series { return &series{n: 1, samples: samples} }
	for want, ours := range map[string]*series{
		"| 1.25 × (500 ns, floor 400 ns) | met |": loops(sample{loop: 900}, sample{loop: 1100}),
		"| 1.50 × (600 ns, floor 400 ns) (2 of 3 runs lost events and do not count) | **missed** |": loops(
			sample{loop: 1100}, sample{loop: 600, void: true}, sample{loop: 600, void: true}),
		"| – (1 of 1 runs lost events and do not count) | not measured |": loops(sample{loop: 600, void: true}),
		"| – | not measured |": nil,
	} {
		var b bench
		b.judgeAdded("x", loops(sample{loop: 500}), ours, loops(sample{loop: 900}), 1.3)
		var got strings.Builder
		b.report.print(&got, "")
		if !strings.Contains(got.String(), want) {
			t.Errorf("no %q in:%s", want, &got)
		}
	}
}

func TestBothVerdictsMustHold(t *testing.T) {
	good, bad, unknown := atMost(1, 1), atMost(2, 1), atMost(math.NaN(), 1)
	if good.and(good) != met || good.and(unknown) != unmeasured || unknown.and(bad) != missed {
		t.Errorf("got %v, %v, %v", good.and(good), good.and(unknown), unknown.and(bad))
	}
}

func TestResidentMaps(t *testing.T) {
	const smaps = "0-1 r--s 0 00:10 1 anon_inode:bpf-map\nSize: 8 kB\nRss:   8 kB\n" +
		"1-2 rw-p 0 00:00 0 [heap]\nSize: 99 kB\nRss:  99 kB\n" +
		"2-3 r--s 0 00:10 1 anon_inode:bpf-map\nSize: 64 kB\nRss:   4 kB\n"
	if got := residentMaps(smaps); got != 12 {
		t.Errorf("got %d KiB, want 12", got)
	}
}
