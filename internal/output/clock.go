package output

import (
	"fmt"
	"slices"
	"time"
)

// Clock says how a line shows its time.
type Clock uint8

// The clocks.
const (
	Relative  Clock = iota // since the first line
	Wall                   // the local time of day
	Unix                   // seconds since 1970
	Delta                  // since the previous line
	Monotonic              // the kernel's own, which is perf's -T
)

var clockNames = []string{Relative: "relative", Wall: "wall", Unix: "unix", Delta: "delta", Monotonic: "monotonic"}

// ParseClock returns the clock of that name.
func ParseClock(s string) (Clock, error) {
	i := slices.Index(clockNames, s)
	if i < 0 {
		return 0, fmt.Errorf("unknown clock %q: choose relative, wall, unix, delta or monotonic", s)
	}
	return Clock(i), nil
}

// Place holds the times that give a line its position in the trace.
type Place struct {
	Time     uint64
	First    uint64 // the time of the first place
	Previous uint64 // the time of the place before this one
}

// Stamper writes times by one clock.
type Stamper struct {
	Clock    Clock
	UnixZero int64
	// Span writes the nanoseconds of the Relative, Delta and Monotonic clocks, in
	// SpanWidth columns.
	Span      func(b []byte, ns uint64, width int) []byte
	SpanWidth int

	second    uint64 // of Unix time, for which timeOfDay is the text
	timeOfDay []byte
}

// Append appends the time t of the line at a place. The two differ for a line
// that ends a call and shows when it began; Delta goes by the place, so that
// its column adds up.
func (s *Stamper) Append(b []byte, at Place, t uint64) []byte {
	switch s.Clock {
	case Relative:
		return s.Span(b, t-min(t, at.First), s.SpanWidth)
	case Delta:
		return s.Span(b, at.Time-at.Previous, s.SpanWidth)
	case Monotonic:
		return s.Span(b, t, s.SpanWidth)
	case Unix:
		return AppendSeconds(b, t+uint64(s.UnixZero), s.Width())
	default:
		t += uint64(s.UnixZero)
		if second := t / 1e9; second != s.second || s.timeOfDay == nil {
			s.second = second
			s.timeOfDay = time.Unix(int64(second), 0).AppendFormat(s.timeOfDay[:0], time.TimeOnly)
		}
		return appendFraction(append(b, s.timeOfDay...), t%1e9/1e3, 6)
	}
}

// Width returns the number of columns that a time takes.
func (s *Stamper) Width() int {
	switch s.Clock {
	case Wall:
		return len("23:59:59.999999")
	case Unix:
		return len("1000000000.000000")
	default:
		return s.SpanWidth
	}
}
