package output

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// Period writes the heading of a period's tables, with its times from the start of the
// trace and the local time at its end.
func (l *Lines) Period(p *event.Period) {
	period := *p
	l.period = &period
	seconds := func(t uint64) float64 { return float64(t-l.header.Start) / 1e9 }
	b := fmt.Appendf(l.next(), "\n=== %.3f s to %.3f s, until %s", seconds(p.Start), seconds(p.End),
		time.Unix(0, int64(p.End)+l.header.UnixZero).Format(time.DateTime))
	if p.Lossy {
		b = append(b, ", with losses"...)
	}
	l.add(append(b, " ===\n"...))
}

// Summary writes perf trace's tables, in every format that has lines.
func (l *Lines) Summary(s *event.Summary) {
	l.add(append(l.next(), "\n Summary of events:\n\n"...))
	if l.period != nil && len(s.Groups) == 0 {
		l.add(append(l.next(), " none\n"...))
		return
	}
	for i := range s.Groups {
		l.add(appendGroup(l.next(), s, &s.Groups[i]))
	}
	if s.Histograms {
		l.add(append(l.next(), " p50 and p99 come from buckets, and are within 6.25% of the exact values.\n"...))
	}
}

func appendGroup(b []byte, s *event.Summary, g *event.Group) []byte {
	b = appendHeading(b, s, g)
	if len(g.Rows) > 0 {
		b = appendTable(b, "syscall", g.Rows, s.Histograms)
	}
	if len(g.Hits) > 0 {
		b = fmt.Appendf(b, "\n   %-40s %8s\n   %s --------\n", "event", "hits", strings.Repeat("-", 40))
		for _, h := range g.Hits {
			b = fmt.Appendf(b, "   %-40s %8d\n", Names.AppendString(nil, h.Name), h.Count)
		}
	}
	if len(g.Returns) > 0 {
		b = appendTable(b, "function", g.Returns, true)
	}
	for _, rows := range [...][]event.Row{g.Rows, g.Returns} {
		for i := range rows {
			b = appendHistogram(b, &rows[i])
		}
	}
	for i := range g.Sites {
		b = appendSite(b, &g.Sites[i])
	}
	if g.FoldedSiteEvents > 0 {
		b = fmt.Appendf(b, "\n   (all other call sites, folded): %d events\n", g.FoldedSiteEvents)
	}
	return append(b, "\n\n"...)
}

func appendSite(b []byte, s *event.CallSite) []byte {
	b = fmt.Appendf(b, "\n   %s: count %d", RowName(&s.Row), s.Calls)
	if s.Errors > 0 {
		b = fmt.Appendf(b, ", %d failed", s.Errors)
	}
	if len(s.Errnos) > 0 {
		b = fmt.Appendf(b, " (%s)", Errnos(s.Errnos))
	}
	if s.Timed > 0 {
		b = fmt.Appendf(b, ", total %s, avg %s, max %s", Span(s.Total), Span(s.Mean()), Span(s.Max))
	}
	if s.Partial {
		b = append(b, " ("+PartialRow+")"...)
	}
	if b = append(b, '\n'); len(s.Stack.Frames) == 0 {
		return append(b, "       (no stack)\n"...)
	}
	return AppendStack(b, &s.Stack, "       ", " ", AppendFrame)
}

// AppendFrame appends a frame as perf trace prints it, without its place in the source.
func AppendFrame(b []byte, f *event.Frame) []byte {
	if f.Language != 0 {
		return append(append(append(Names.AppendString(b, f.Symbol), " ("...), f.Language.String()...), ')')
	}
	if f.Symbol != "" {
		b = AppendSymbol(b, f)
	} else {
		b = append(AppendOffset(append(b, '['), f), ']')
	}
	return append(AppendObject(append(b, " ("...), f), ')')
}

func appendHeading(b []byte, s *event.Summary, g *event.Group) []byte {
	if where := Where(g.Workload); where != "" {
		b = append(append(b, ' '), where[:len(where)-1]...)
	}
	switch {
	case g.Folded:
		b = append(b, " (all others, folded)"...)
	case s.Grouping == event.InTotal:
		b = append(b, " total"...)
	case s.Grouping != event.ByCgroup:
		b = fmt.Appendf(Names.Append(append(b, ' '), g.Name()), " (%d)", g.TID)
	case g.CgroupPath != "":
		b = Names.AppendString(append(b, " cgroup "...), g.CgroupPath)
	case g.Cgroup != 0:
		b = fmt.Appendf(b, " cgroup id:%d", g.Cgroup)
	default:
		b = append(b, " cgroup unknown"...)
	}
	b = fmt.Appendf(b, ", %d events", g.Events)
	if s.Grouping != event.InTotal {
		b = fmt.Appendf(b, ", %.1f%%", 100*float64(g.Events)/float64(max(s.Events, 1)))
	}
	if g.MajorFaults > 0 {
		b = fmt.Appendf(b, ", %d majfaults", g.MajorFaults)
	}
	if g.MinorFaults > 0 {
		b = fmt.Appendf(b, ", %d minfaults", g.MinorFaults)
	}
	if s.Runtimes {
		b = fmt.Appendf(b, ", %.3f msec", millis(g.Runtime))
	}
	if g.Partial {
		b = append(b, " ("+PartialRow+")"...)
	}
	return append(b, '\n')
}

// tableHead has perf's columns after the name, and those that a histogram adds.
var tableHead = [...][2]string{
	{"    calls  errors  total       min       avg       max       stddev", "       p50       p99"},
	{"                   (msec)    (msec)    (msec)    (msec)        (%)", "     (msec)    (msec)"},
	{" --------  ------ -------- --------- --------- ---------     ------", " --------- ---------"},
}

func appendTable(b []byte, title string, rows []event.Row, percentiles bool) []byte {
	// perf's column has a fixed width, but the names of probes are longer than it.
	width := 15
	for i := range rows {
		if title != "syscall" {
			width = max(width, len(RowName(&rows[i])))
		}
	}
	b = append(b, '\n')
	for i, first := range [...]string{title, "", strings.Repeat("-", width)} {
		if b = fmt.Appendf(b, "   %-*s%s", width, first, tableHead[i][0]); percentiles {
			b = append(b, tableHead[i][1]...)
		}
		b = append(b, '\n')
	}
	for i := range rows {
		r := &rows[i]
		b = fmt.Appendf(b, "   %-*s %8d %6d %9.3f %9.3f %9.3f %9.3f %9.2f%%", width, RowName(r), r.Calls, r.Errors,
			millis(r.Total), millis(r.Min), millis(r.Mean()), millis(r.Max), r.Spread)
		if percentiles {
			b = fmt.Appendf(b, " %9.3f %9.3f", millis(r.P50.Estimate()), millis(r.P99.Estimate()))
		}
		b = append(b, '\n')
		for _, e := range r.Errnos {
			b = fmt.Appendf(b, "\t\t\t\t%s: %d\n", ErrnoName(e.Errno), e.Count)
		}
	}
	return b
}

// ErrnoName returns the name of an error, or its number if it has none.
func ErrnoName(errno int) string {
	if name, _ := abi.Errno(errno); name != "" {
		return name
	}
	return strconv.Itoa(errno)
}

// RowName returns a row's name as one word, because scripts split the table at spaces.
func RowName(r *event.Row) string {
	switch {
	case r.Uring:
		return "io_uring:" + r.Name
	case r.ABI != "":
		return r.ABI + ":" + r.Name
	default:
		return Visible(r.Name)
	}
}

func millis(ns uint64) float64 { return float64(ns) / 1e6 }

// appendHistogram draws a bar for each power of two.
func appendHistogram(b []byte, r *event.Row) []byte {
	if len(r.Bins) == 0 {
		return b
	}
	const width = 40
	var counts [65]uint64
	var most uint64
	for _, bin := range r.Bins {
		n := bits.Len64(bin.Low)
		counts[n] += bin.Count
		most = max(most, counts[n])
	}
	b = fmt.Appendf(b, "\n   %s: p50 %s, p99 %s\n", RowName(r), Span(r.P50.Estimate()), Span(r.P99.Estimate()))
	for n := bits.Len64(r.Bins[0].Low); n <= bits.Len64(r.Bins[len(r.Bins)-1].Low); n++ {
		low := uint64(1) << max(n-1, 0) * uint64(min(n, 1))
		bar := strings.Repeat("#", int((counts[n]*width+most-1)/most))
		b = fmt.Appendf(b, "   %9s - %-9s %10d |%-*s|\n", Span(low), Span(max(2*min(low, 1<<63-1), 1)), counts[n], width, bar)
	}
	return b
}

// Span formats nanoseconds with three digits and a unit.
func Span(whole uint64) string {
	ns := float64(whole)
	for _, unit := range []string{"ns", "us", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1e3
	}
	if ns < 999.5 {
		return fmt.Sprintf("%.3g s", ns)
	}
	return fmt.Sprintf("%.0f s", ns)
}
