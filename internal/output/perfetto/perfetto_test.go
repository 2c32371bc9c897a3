package perfetto

import (
	"encoding/binary"
	"io"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// What the bytes mean is tested in test/, by Perfetto's own reader.

func TestMain(m *testing.M) {
	outputtest.Seed()
	m.Run()
}

func newSink(w io.Writer) event.Sink {
	return New(w, decode.New(decode.Options{StringLimit: 128}), nil)
}

func TestAllocations(t *testing.T) { outputtest.CheckAllocations(t, newSink) }
func BenchmarkCall(b *testing.B)   { outputtest.Benchmark(b, newSink) }

func TestNestedLengths(t *testing.T) {
	for _, size := range []int{0, 125, 126, 127, 128, 16380, 16384, 3 << 20} {
		var inner, want, got message
		inner.bytes(2, make([]byte, size))
		want.bytes(60, inner.b)
		start := got.open(60)
		got.bytes(2, make([]byte, size))
		if got.close(start); string(got.b) != string(want.b) {
			t.Errorf("around %d bytes: % x", size, got.b[:min(8, len(got.b))])
		}
	}
}

func TestDecimal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{0,21}[x ]?`).Draw(t, "text")
		want, err := strconv.ParseInt(text, 10, 64)
		if got, ok := decimal([]byte(text)); ok && (err != nil || got != want) || !ok && err == nil && strconv.FormatInt(want, 10) == text {
			t.Errorf("got %d, %v", got, ok)
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	s := newSink(io.Discard).(*sink)
	s.Begin(&outputtest.Header)
	visit := func(pid uint32) event.Task {
		c := outputtest.Call(outputtest.Task("sh", pid), 0, "sync")
		s.Enter(c)
		outputtest.Finish(s, c, 1, 0)
		return c.Task
	}
	for pid := range uint32(100) {
		s.Exit(&event.Exit{Task: visit(pid + 1), Process: true})
	}
	if n := len(s.threads) + len(s.processes); n != 0 {
		t.Errorf("%d tracks remembered after their exits", n)
	}
	for pid := range uint32(maxThreads) {
		visit(pid + 1)
	}
	if n := len(s.threads) + len(s.processes); n > maxThreads {
		t.Errorf("%d tracks remembered", n)
	}
}

func TestFunctionsTakeALaneForEachDepth(t *testing.T) {
	s := newSink(io.Discard).(*sink)
	s.Begin(&outputtest.Header)
	source := &event.Source{Name: "f__return", Kind: event.ProbeReturn}
	for round := range uint64(100) {
		for _, span := range [][2]uint64{{2, 3}, {4, 5}, {1, 6}} {
			s.Sample(&event.Sample{
				Task: outputtest.Task("sh", 1), Source: source, Time: outputtest.Start + 10*round + span[1],
				Raw: binary.LittleEndian.AppendUint64(nil, span[1]-span[0]),
			})
		}
	}
	if n := len(s.threads[1].idle[functionLane]); n != 2 {
		t.Errorf("%d lanes", n)
	}
}
