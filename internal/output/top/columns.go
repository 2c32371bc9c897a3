package top

import (
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"sysreel/internal/output"
)

type column struct {
	order Order
	title string
	// width is negative for a column of text, which is aligned to the left.
	width int
	cell  func(r *row) string
}

// noOrder is the Order of a column by which rows cannot be sorted.
const noOrder = ^Order(0)

func (m *model) columns() (columns []column) {
	const numbers, pid, errno, narrowest, widest = 43, 8, 14, 8, 40
	room, names := m.width-numbers, 1
	if m.Grouping != BySyscall {
		room -= pid
	}
	if m.Grouping == ByBoth {
		names = 2
	}
	withErrno := room >= names*17+errno
	if withErrno {
		room -= errno
	}
	name := max(narrowest, min(widest, room/names-1))
	per := "/s"
	if m.Totals {
		per = ""
	}
	timed := func(ns func(r *row) float64) func(*row) string {
		return func(r *row) string {
			if r.timed == 0 {
				return "-"
			}
			return duration(ns(r))
		}
	}
	for _, c := range []column{
		{ByPID, "PID", 7, func(r *row) string { return strings.TrimPrefix(strconv.Itoa(int(r.pid)), "0") }},
		{ByCommand, "COMMAND", -name, func(r *row) string { return r.command }},
		{ByName, "SYSCALL", -name, func(r *row) string { return r.syscall }},
		{ByCalls, "CALLS" + per, 8, func(r *row) string { return amount(m.scale(r.calls)) }},
		{ByErrors, "ERRORS" + per, 9, func(r *row) string { return amount(m.scale(r.errors)) }},
		{ByMean, "AVG", 7, timed(func(r *row) float64 { return float64(r.mean()) })},
		{ByP99, "P99", 7, timed(func(r *row) float64 { return float64(r.p99()) })},
		{ByTime, "TIME" + per, 7, timed(func(r *row) float64 { return m.scale(r.time) })},
		{noOrder, "MOSTLY", -(errno - 1), errnoCell},
	} {
		if m.Grouping.has(c.order) && (c.order != noOrder || withErrno) {
			columns = append(columns, c)
		}
	}
	if last := &columns[len(columns)-1]; withErrno {
		last.width = -24 // what does not fit is cut at the edge of the screen
	}
	return columns
}

func errnoCell(r *row) string {
	if errno := r.commonestErrno(); errno != 0 {
		return output.ErrnoName(int(errno))
	}
	return ""
}

// fit pads text to a column's width, or cuts it and marks the cut.
func (c *column) fit(text string) string {
	width := max(c.width, -c.width)
	text = ansi.Truncate(text, width, "+")
	padding := strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
	if c.width < 0 {
		return text + padding
	}
	return padding + text
}

// amount formats a number in at most seven characters.
func amount(n float64) string {
	switch {
	case n < 10 && n != float64(int(n)):
		return strconv.FormatFloat(n, 'f', 1, 64)
	case n < 9_999_999.5:
		return strconv.FormatFloat(n, 'f', 0, 64)
	case n < 9_999.95e6:
		return strconv.FormatFloat(n/1e6, 'f', 1, 64) + "M"
	}
	return strconv.FormatFloat(n/1e9, 'f', 1, 64) + "G"
}

// duration formats nanoseconds with three digits.
func duration(ns float64) string {
	units := []string{"ns", "us", "ms", "s"}
	i := 0
	for ; ns >= 999.5 && i < len(units)-1; i++ {
		ns /= 1000
	}
	decimals := 0
	if i > 0 && ns < 9.995 {
		decimals = 2
	} else if i > 0 && ns < 99.95 {
		decimals = 1
	}
	return strconv.FormatFloat(ns, 'f', decimals, 64) + units[i]
}
