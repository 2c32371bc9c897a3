package digest_test

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/outputtest"
	"sysreel/internal/output/text"
)

func TestMain(m *testing.M) {
	outputtest.Seed()
	os.Exit(m.Run())
}

func fold(t *testing.T, o digest.Options, play func(event.Sink)) *outputtest.Recorder {
	t.Helper()
	r := &outputtest.Recorder{T: t}
	s := digest.NewSummary(r, decode.New(decode.Options{}), o)
	s.Begin(&outputtest.Header)
	play(s)
	if err := s.End(&event.Totals{}); err != nil {
		t.Fatal(err)
	}
	return r
}

func run(s event.Sink, c *event.Call, ns uint64, ret int64) {
	s.Enter(c)
	c.Outcome, c.Ret, c.Exit = event.Returned, ret, c.Entry+ns
	s.Finish(c)
}

func tallies(all ...event.Tally) func(func(*event.Tally)) error {
	return func(add func(*event.Tally)) error {
		for i := range all {
			add(&all[i])
		}
		return nil
	}
}

var cat = outputtest.Task("cat", 100)

func tour(s event.Sink) {
	outputtest.Tour(s)
	for i, ns := range []uint64{800, 1500, 1700, 9000, 2e6} {
		run(s, outputtest.Call(cat, 300e3, "openat"), ns, -int64(i%3))
	}
	for _, source := range []event.Source{{Name: "sched:sched_switch"}, {Kind: event.MajorFault}, {Kind: event.MinorFault}} {
		s.Sample(&event.Sample{Task: cat, Source: &source})
	}
}

func TestTables(t *testing.T) {
	d := decode.New(decode.Options{})
	runtime := tallies(event.Tally{Task: cat, Kind: event.TallyRuntime, Total: 1929e3})
	for name, o := range map[string]digest.Options{
		"thread": {Errnos: true, Runtimes: true, Kernel: runtime},
		"total":  {Grouping: event.InTotal, Histograms: true, MaxRows: 2},
	} {
		for suffix, format := range map[string]outputtest.NewSink{
			".txt":   func(w io.Writer) event.Sink { return text.New(w, d, text.Options{}) },
			".jsonl": func(w io.Writer) event.Sink { return jsonl.New(w, d, jsonl.Options{}) },
		} {
			summed := func(w io.Writer) event.Sink { return digest.NewSummary(format(w), d, o) }
			outputtest.Golden(t, name+suffix, outputtest.Render(summed, event.Totals{Events: 21}, tour))
		}
	}
}

func TestLinesPassOrNot(t *testing.T) {
	direct := &outputtest.Recorder{T: t}
	direct.Begin(&outputtest.Header)
	tour(direct)
	with, without := fold(t, digest.Options{Lines: true}, tour), fold(t, digest.Options{}, tour)
	if !slices.Equal(with.Log, direct.Log) || !slices.Equal(without.Log, []string{"lost 3", "note"}) {
		t.Errorf("with lines %q, without %q", with.Log, without.Log)
	}
	if diff := cmp.Diff(with.Tables, without.Tables); diff != "" {
		t.Error(diff)
	}
}

// Whichever calls the kernel counts, the row is that of the plain durations.
func TestStatistics(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		durations := rapid.SliceOfN(rapid.Uint64Range(0, 1e13), 1, 300).Draw(rt, "durations")
		split := rapid.IntRange(0, len(durations)).Draw(rt, "split")
		var counted []event.Tally
		for _, ns := range durations[split:] {
			nr := outputtest.Number(abi.AMD64, "read")
			counted = append(counted,
				event.Tally{Task: cat, Nr: nr, Kind: event.TallyBucket, Detail: event.Bucket(ns), Count: 1},
				event.Tally{Task: cat, Nr: nr, Kind: event.TallyErrno, Detail: 9, Count: 1},
				event.Tally{Task: cat, Nr: nr, Count: 1, Errors: 1, Total: ns, Min: ns, Max: ns, Squares: float64(ns) * float64(ns)})
		}
		r := fold(t, digest.Options{Errnos: true, Histograms: true, Kernel: tallies(counted...)}, func(s event.Sink) {
			for _, ns := range durations[:split] {
				run(s, outputtest.Call(cat, 0, "read"), ns, -9)
			}
		})

		slices.Sort(durations)
		n := uint64(len(durations))
		want := event.Row{Name: "read", Calls: n, Errors: n, Errnos: []event.ErrnoCount{{Errno: 9, Count: n}}, Timed: n, Min: durations[0], Max: durations[n-1]}
		for _, ns := range durations {
			want.Total += ns
		}
		mean, deviations := float64(want.Total)/float64(n), 0.0
		for _, ns := range durations {
			deviations += math.Pow(float64(ns)-mean, 2)
		}
		if deviations > 0 {
			want.Spread = 100 * math.Sqrt(deviations/float64(n-1)/float64(n)) / mean
		}
		got := r.Tables.Groups[0].Rows[0]
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-4), cmpopts.IgnoreFields(got, "P50", "P99", "Bins")); diff != "" {
			rt.Fatal(diff)
		}
		for percent, p := range map[float64]event.Percentile{50: got.P50, 99: got.P99} {
			exact := durations[int(math.Ceil(float64(n)*percent/100))-1]
			if exact < p.Low || exact > p.High || math.Abs(float64(p.Estimate())-float64(exact)) > float64(exact)/16 {
				rt.Fatalf("p%v is %d, not %+v", percent, exact, p)
			}
		}
		if r.Totals.Events != n {
			rt.Fatalf("%d calls made %d events", n, r.Totals.Events)
		}
	})
}

func TestBucketsTile(t *testing.T) {
	var next uint64
	for bucket := range event.Bucket(math.MaxUint64) + 1 {
		low, high := event.BucketBounds(bucket)
		if low != next || event.Bucket(low) != bucket || event.Bucket(high) != bucket {
			t.Fatalf("bucket %d is %d to %d; the one before ends at %d", bucket, low, high, next-1)
		}
		next = high + 1
	}
}

func TestGroupsAndNames(t *testing.T) {
	worker := outputtest.Task("worker", 100)
	worker.TID = 101
	tally := func(task event.Task, first, cgroup, ns uint64) event.Tally {
		return event.Tally{Task: task, First: first, Cgroup: cgroup, Count: 1, Total: ns}
	}
	kernel := tallies(tally(worker, 9, 7, 1), tally(cat, 2, 7, 1), tally(outputtest.Task("sh", 100), 1, 8, 5), tally(outputtest.Task("old", 5), 1, 8, 5))
	for by, want := range map[event.Grouping]string{
		event.ByThread: "new worker cat", event.ByProcess: "new cat", event.ByCgroup: "/eight /seven", event.InTotal: "",
	} {
		o := digest.Options{Grouping: by, Kernel: kernel, CgroupPath: func(_ uint32, id uint64) string { return map[uint64]string{7: "/seven", 8: "/eight"}[id] }}
		tables := fold(t, o, func(s event.Sink) { s.Exit(&event.Exit{Task: outputtest.Task("new", 5), Time: 3}) }).Tables
		var names []string
		for _, g := range tables.Groups {
			names = append(names, string(g.Name())+g.CgroupPath)
		}
		if got := strings.Join(names, " "); got != want || tables.Events != 4 {
			t.Errorf("by %s: %q with %d events, want %q with 4", event.GroupingNames[by], got, tables.Events, want)
		}
	}
}

func TestNoSummaryWithoutTheKernelsCounts(t *testing.T) {
	r, broken := &outputtest.Recorder{T: t}, errors.New("broken")
	s := digest.NewSummary(r, decode.New(decode.Options{}), digest.Options{Kernel: func(func(*event.Tally)) error { return broken }})
	if err := s.End(&event.Totals{}); !errors.Is(err, broken) || r.Tables != nil {
		t.Errorf("got %v and %v", err, r.Tables)
	}
}

func TestNoAllocation(t *testing.T) {
	s := digest.NewSummary(nil, decode.New(decode.Options{}), digest.Options{Errnos: true, Histograms: true})
	c := outputtest.Call(cat, 0, "read")
	if n := testing.AllocsPerRun(100, func() { run(s, c, 500, -9) }); n != 0 {
		t.Errorf("%v allocations for each call", n)
	}
}
