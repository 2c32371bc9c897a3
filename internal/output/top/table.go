package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/output"
)

// Grouping says what a row is about.
type Grouping uint8

// The groupings.
const (
	ByBoth Grouping = iota
	ByProcess
	BySyscall
)

// GroupingNames is indexed by Grouping.
var GroupingNames = []string{ByBoth: "both", ByProcess: "process", BySyscall: "syscall"}

// Order names the column by which rows are sorted.
type Order uint8

// The orders. Numbers of calls and times go from the greatest down.
const (
	ByPID Order = iota
	ByCommand
	ByName
	ByCalls
	ByErrors
	ByMean
	ByP99
	ByTime
)

// OrderNames is indexed by Order.
var OrderNames = []string{
	ByPID: "pid", ByCommand: "command", ByName: "syscall", ByCalls: "calls", ByErrors: "errors", ByMean: "avg", ByP99: "p99", ByTime: "time",
}

// Arrangement says which rows there are, and in what order.
type Arrangement struct {
	Grouping Grouping
	Order    Order
	Reversed bool
	// Totals counts from the start, not over the last interval.
	Totals bool
	Filter string
}

// subject is what a row is about. One of its parts may be empty.
type subject struct {
	process *process
	syscall string
}

type row struct {
	subject
	*stats
	pid     uint32
	command string // escaped
	slowest uint64 // p99, if the order needs it
}

// filter is a list of words that a text must all contain. A word that starts with "!" must
// not be in the text.
type filter []string

func parseFilter(text string) filter { return strings.Fields(strings.ToLower(text)) }

func (f filter) passes(text string) bool {
	text = strings.ToLower(text)
	for _, word := range f {
		if word, negated := strings.CutPrefix(word, "!"); word != "" && strings.Contains(text, word) == negated {
			return false
		}
	}
	return true
}

func escape(s string) string { return output.Names.Escape(s) }

// rows returns the table, and the sum of its rows. The filter applies before the
// grouping, so that it can pick a process's syscalls or a syscall's processes.
func (a *Arrangement) rows(m *Meter) (rows []row, sum stats) {
	words, index := parseFilter(a.Filter), map[subject]int{}
	for _, p := range m.processes() {
		command := escape(p.comm)
		if label := p.workload.Label(); label != "" {
			command += " [" + escape(label) + "]"
		}
		for name, c := range p.calls {
			s := &c.recent
			if a.Totals {
				s = &c.total
			}
			if p.ended && s.calls == 0 || len(words) > 0 && !words.passes(fmt.Sprint(p.pid, " ", command, " ", name)) {
				continue
			}
			sum.calls, sum.errors = sum.calls+s.calls, sum.errors+s.errors
			r := row{subject: subject{p, name}, stats: s, pid: p.pid, command: command}
			switch a.Grouping {
			case ByBoth:
				rows = append(rows, r)
				continue
			case ByProcess:
				r.syscall = ""
			case BySyscall:
				r.process, r.pid, r.command = nil, 0, ""
			}
			i, ok := index[r.subject]
			if !ok {
				i, r.stats = len(rows), &stats{}
				index[r.subject], rows = i, append(rows, r)
			}
			rows[i].merge(s)
		}
	}
	a.sort(rows)
	return rows, sum
}

func (a *Arrangement) sort(rows []row) {
	if a.Order == ByP99 {
		for i := range rows {
			rows[i].slowest = rows[i].p99()
		}
	}
	slices.SortFunc(rows, func(x, y row) int {
		order := a.Order.compare(&x, &y)
		if a.Reversed {
			order = -order
		}
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(y.calls, x.calls), cmp.Compare(x.pid, y.pid), strings.Compare(x.syscall, y.syscall))
	})
}

func (o Order) compare(x, y *row) int {
	switch o {
	case ByPID:
		return cmp.Compare(x.pid, y.pid)
	case ByCommand:
		return strings.Compare(x.command, y.command)
	case ByName:
		return strings.Compare(x.syscall, y.syscall)
	case ByErrors:
		return cmp.Compare(y.errors, x.errors)
	case ByMean:
		return cmp.Compare(y.mean(), x.mean())
	case ByP99:
		return cmp.Compare(y.slowest, x.slowest)
	case ByTime:
		return cmp.Compare(y.time, x.time)
	}
	return cmp.Compare(y.calls, x.calls)
}

// has reports whether there is a column for that order.
func (g Grouping) has(o Order) bool {
	switch o {
	case ByPID, ByCommand:
		return g != BySyscall
	case ByName:
		return g != ByProcess
	}
	return true
}
