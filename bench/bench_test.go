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
	runs := func(samples ...sample) *series { return &series{samples: samples} }
	for want, ours := range map[string]*series{
		"| 1.25 × (500 ns, against 400) | met |": runs(sample{call: 1000}, sample{call: 1100}),
		"| 1.25 × (500 ns, against 400) (2 of 3 runs lost events and do not count) | **missed** |": runs(
			sample{call: 1000}, sample{call: 600, void: true}, sample{call: 600, void: true}),
		"| – (1 of 1 runs lost events and do not count) | **missed** |": runs(sample{call: 600, void: true}),
		"| – | not measured |": nil,
	} {
		var b bench
		b.judgeAdded("x", results{untraced: runs(sample{call: 500}), sysreel: ours, floor: runs(sample{call: 900})}, sysreel, floor, 1.3, "y")
		var got strings.Builder
		b.report.print(&got, "")
		if !strings.Contains(got.String(), want) {
			t.Errorf("no %q in:%s", want, &got)
		}
	}
}

func TestACallIsTimedInAQuietBatchOfTheSecondBestRound(t *testing.T) {
	if got, err := quietCall("9000 500 8000 1000 7000\n", 5*batch); got != 2 || err != nil {
		t.Errorf("got %v, %v; want 2", got, err)
	}
	if _, err := quietCall("9000\n", 2*batch); err == nil {
		t.Error("a missing batch went unnoticed")
	}
	s := &series{samples: []sample{{call: 9}, {call: 1}, {call: 8}, {call: 3}, {call: 7}}}
	if got := s.perCall(); got != 3 {
		t.Errorf("got %v, want 3", got)
	}
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	b := bench{rounds: 3}
	ours := &series{samples: []sample{{round: 0, wall: 10}, {round: 1, wall: 30}, {round: 2, wall: 30}}}
	peer := &series{samples: []sample{{round: 0, wall: 20}}}
	if got := b.ratio(ours, peer, wall); got != 0.5 {
		t.Errorf("got %v, want 0.5", got)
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
