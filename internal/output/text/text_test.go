package text

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/outputtest"
)

func with(o Options) outputtest.NewSink {
	return func(w io.Writer) event.Sink { return New(w, decode.New(decode.Options{StringLimit: 128}), o) }
}

func tour(o Options) string {
	return outputtest.Render(with(o), outputtest.TourTotals, outputtest.Tour)
}

func TestTour(t *testing.T) {
	outputtest.Golden(t, "tour.txt", tour(Options{}))
	outputtest.Golden(t, "tour-delta.txt", tour(Options{Clock: output.Delta, HideTask: true}))
}

func TestSamplesAndSettings(t *testing.T) {
	var out strings.Builder
	for _, c := range []struct {
		name    string
		options Options
	}{
		{"default", Options{}},
		{"-T --show-cpu --no-comm -v", Options{Clock: output.Monotonic, ShowCPU: true, HideComm: true, Samples: output.Samples{Verbose: true}}},
		{"no zeros, prefixes, column 80", Options{HideZeros: true, Prefixes: true, Alignment: 80, NoSyscalls: true}},
		{"no names, time or duration", Options{HideNames: true, HideZeros: true, HideTime: true, HideDuration: true, Alignment: 1}},
	} {
		out.WriteString("# " + c.name + "\n" + outputtest.Render(with(c.options), event.Totals{}, outputtest.SampleTour))
	}
	outputtest.Golden(t, "samples.txt", out.String())
}

func TestValues(t *testing.T) {
	outputtest.GoldenValues(t, func(emit outputtest.Value) []byte {
		var w writer
		emit(&w)
		return w.B
	})
}

func TestColorMovesNothing(t *testing.T) {
	colored := tour(Options{Color: true})
	for _, want := range []string{"( 0.005 ms)", "(\x1b[33m 0.012 ms\x1b[m)", "(\x1b[31m 2.000 ms\x1b[m)", "\x1b[31m-1 ENOENT"} {
		if !strings.Contains(colored, want) {
			t.Errorf("no %q in:\n%s", want, colored)
		}
	}
	outputtest.Golden(t, "tour.txt", regexp.MustCompile("\x1b\\[[0-9]*m").ReplaceAllString(colored, ""))
}

func TestAllocations(t *testing.T) {
	outputtest.CheckAllocations(t, with(Options{}))
	outputtest.CheckAllocations(t, with(Options{Color: true, Clock: output.Wall}))
	outputtest.CheckAllocations(t, with(Options{HideZeros: true, Prefixes: true, ShowCPU: true}))
}

func BenchmarkCall(b *testing.B) { outputtest.Benchmark(b, with(Options{})) }
