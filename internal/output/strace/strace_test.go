package strace

import (
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/outputtest"
)

func TestMain(m *testing.M) {
	outputtest.Seed()
	m.Run()
}

func with(o Options) outputtest.NewSink {
	return func(w io.Writer) event.Sink {
		return New(w, decode.New(decode.Options{StringLimit: 32, Strace: true}), o)
	}
}

func TestTour(t *testing.T) {
	outputtest.Golden(t, "tour.txt", outputtest.Render(with(Options{}), outputtest.TourTotals, outputtest.Tour))
}

func TestSamples(t *testing.T) {
	outputtest.Golden(t, "samples.txt", outputtest.Render(with(Options{ShowCPU: true}), event.Totals{}, outputtest.SampleTour))
}

func TestValues(t *testing.T) {
	outputtest.GoldenValues(t, func(emit outputtest.Value) []byte {
		var w writer
		emit(&w)
		return w.B
	})
}

func TestDurations(t *testing.T) {
	got := outputtest.Render(with(Options{Durations: true}), event.Totals{}, func(s event.Sink) {
		task := outputtest.Task("sh", 4)
		quick, last := outputtest.Call(task, 0, "getpid"), outputtest.Call(task, 20, "exit_group")
		s.Enter(quick)
		quick.Outcome, quick.Ret, quick.Exit = event.Returned, 4, quick.Entry+12_345
		s.Finish(quick)
		s.Enter(last)
		last.Outcome = event.NoReturn
		s.Finish(last)
	})
	const want = "4     getpid()                          = 4 <0.000012>\n4     exit_group(0)                     = ?\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// A shell waits for its child, which is killed in a read.
func TestBracketsOnlyAmongOthers(t *testing.T) {
	sink := with(Options{Bracketed: true, Timestamps: true, Clock: output.Delta})
	outputtest.Golden(t, "bracketed.txt", outputtest.Render(sink, event.Totals{}, func(s event.Sink) {
		parent, child := outputtest.Task("sh", 4), outputtest.Task("cat", 5)
		first := outputtest.Call(parent, 0, "getpid")
		s.Enter(first)
		outputtest.Finish(s, first, 1, 4)

		wait, read := outputtest.Call(parent, 10, "pause"), outputtest.Call(child, 20, "read", 0, 0x1000, 8)
		s.Enter(wait)
		s.Enter(read)
		s.Blocked(wait)
		s.Blocked(read)
		read.Outcome, read.Exit = event.NoReturn, outputtest.Start+1e9
		s.Finish(read)
		s.Exit(&event.Exit{Task: child, Time: read.Exit, Status: 9, Process: true})
		outputtest.Finish(s, wait, 1e6, -514)
		s.Exit(&event.Exit{Task: parent, Time: wait.Exit + 1e3, Process: true})
	}))
}

func TestEscapesRoundTrip(t *testing.T) {
	// C reads up to three octal digits; Go wants exactly three.
	escape := regexp.MustCompile(`\\([0-7]{1,3}|.)`)
	lengthen := func(s string) string {
		if s[1] < '0' || s[1] > '7' {
			return s
		}
		return `\` + strings.Repeat("0", 4-len(s)) + s[1:]
	}
	rapid.Check(t, func(t *rapid.T) {
		src := outputtest.Hostile().Draw(t, "src")
		text := string(angled.Quote(nil, src))
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '<' || r == '>' }) {
			t.Fatalf("%q is not safe to show", text)
		}
		if got, err := strconv.Unquote(escape.ReplaceAllStringFunc(text, lengthen)); err != nil || got != string(src) {
			t.Fatalf("%s reads back as %q, %v", text, got, err)
		}
	})
}

func TestAllocations(t *testing.T) {
	outputtest.CheckAllocations(t, with(Options{}))
	outputtest.CheckAllocations(t, with(Options{Bracketed: true, Timestamps: true, Clock: output.Unix}))
}

func BenchmarkCall(b *testing.B) { outputtest.Benchmark(b, with(Options{})) }
