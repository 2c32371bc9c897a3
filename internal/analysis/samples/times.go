package samples

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A timeRange includes both of its ends.
type timeRange struct{ start, stop uint64 }

// parseTimes reads Selection.Times for a file whose samples run from first to last.
func parseTimes(text string, first, last uint64) (ranges []timeRange, err error) {
	relative := strings.Contains(text, "%")
	if relative && last == 0 {
		return nil, errors.New("a time in percent needs the times of the first and last sample, which this file's header lacks: give START,STOP in seconds")
	}
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == ',' && relative }) {
		r, ok := parseSeconds(part)
		if relative {
			r, ok = parsePercents(part, first, max(first, last))
		}
		if !ok {
			return nil, fmt.Errorf("%q is no span of time: give START,STOP in seconds, with either left out; or a part such as 10%%/2 or 0%%-10%%", part)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

func parseSeconds(text string) (r timeRange, ok bool) {
	start, stop, _ := strings.Cut(text, ",")
	r.start, ok = nanoseconds(start, 0)
	if ok {
		r.stop, ok = nanoseconds(stop, math.MaxUint64)
	}
	return r, ok && r.start <= r.stop
}

// nanoseconds reads seconds exactly, which a float could not.
func nanoseconds(text string, absent uint64) (uint64, bool) {
	if text == "" {
		return absent, true
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) > 9 || whole+fraction == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(whole+fraction+"000000000"[len(fraction):], 10, 64)
	return n, err == nil
}

func parsePercents(text string, first, last uint64) (timeRange, bool) {
	percent := func(s string) float64 {
		number, ok := strings.CutSuffix(s, "%")
		if n, err := strconv.ParseFloat(number, 64); ok && err == nil {
			return n / 100
		}
		return math.NaN()
	}
	from, to := 0.0, percent(text)
	if size, number, ok := strings.Cut(text, "/"); ok {
		n, _ := strconv.ParseUint(number, 10, 32) // 0 is refused below.
		from, to = percent(size)*(float64(n)-1), percent(size)*float64(n)
	} else if start, stop, ok := strings.Cut(text, "-"); ok {
		from, to = percent(start), percent(stop)
	}
	const rounding = 1e-12
	if valid := from >= 0 && from < to && to <= 1+rounding; !valid {
		return timeRange{}, false
	}
	at := func(share float64) uint64 { return min(first+uint64(math.Round(share*float64(last-first))), last) }
	r := timeRange{at(from), at(to)}
	if r.stop > r.start && r.stop != last {
		r.stop-- // That moment is the next part's.
	}
	return r, true
}
