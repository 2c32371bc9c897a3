package output

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"sysreel/internal/event"
)

const (
	// shownWaits is how many rows of blocked time a thread shows, and shownFunctions how
	// many of its running time. The rest are summed up.
	shownWaits     = 12
	shownFunctions = 3
	// widestCell keeps one long name from pushing the other columns off the screen.
	widestCell = 40
)

// timeRow is one line of a thread's account.
type timeRow struct {
	total uint64
	// cells are the cause, the object, the ending and the place in the program.
	cells [4]string
	// details have lines of their own below.
	details []timeRow
}

func (w tableWriter) times(t *event.Times, start uint64) {
	w.line("\nWall time of %s", plural(uint64(len(t.Threads))+t.Other.Threads, "thread"))
	for i := range t.Groups {
		g := &t.Groups[i]
		if g.Idle && (i == 0 || !t.Groups[i-1].Idle) {
			w.line("\nMostly idle:")
		}
		w.account(g, ThreadsName(g))
	}
	if t.Other.Threads > 0 {
		w.account(&t.Other, fmt.Sprintf("(%s, folded)", plural(t.Other.Threads, "more thread")))
	}
	if len(t.Path) > 1 {
		w.criticalPath(t.Path, start)
	}
}

func plural(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func percent(part, whole uint64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}

func (w tableWriter) account(t *event.ThreadTime, name string) {
	heading := "\n" + name + "   " + Span(t.Wall)
	if t.Threads > 1 {
		heading += " in all"
	}
	if t.Partial {
		heading += "  (earlier time may be folded)"
	}
	w.line("%s", heading)

	rows := accountRows(t)
	var widths [4]int
	for _, row := range rows {
		for i, cell := range row.cells {
			// A cell with nothing after it needs no column.
			if strings.Join(row.cells[i+1:], "") != "" {
				widths[i] = max(widths[i], min(len(cell), widestCell))
			}
		}
	}
	for _, row := range rows {
		var b strings.Builder
		for i, cell := range row.cells {
			if widths[i] > 0 || cell != "" {
				fmt.Fprintf(&b, "  %-*s", widths[i], cell)
			}
		}
		w.line("%10s %4s%s", Span(row.total), percent(row.total, t.Wall), strings.TrimRight(b.String(), " "))
		for _, d := range row.details {
			w.line("%25s  %s", Span(d.total), d.cells[0])
		}
	}
}

func accountRows(t *event.ThreadTime) (rows []timeRow) {
	var rest, others uint64
	for i := range t.Blocked {
		b := &t.Blocked[i]
		if b.Cause == event.CauseFolded || b.Cause < event.CauseThrottled && (i >= shownWaits || b.Total < t.Wall/1000) {
			rest, others = rest+b.Total, others+1
			continue
		}
		row := timeRow{total: b.Total, cells: [...]string{WaitName(b), WaitObject(b), WaitEnding(b), SiteName(b.Stack.Site())}}
		for _, r := range b.Requests[:min(len(b.Requests), shownFunctions)] {
			row.details = append(row.details, timeRow{total: r.Total, cells: [4]string{Visible(r.Protocol + " " + OneLine(r.Operation))}})
		}
		rows = append(rows, row)
	}
	if t.Running > 0 {
		row := timeRow{total: t.Running, cells: [4]string{"running"}}
		for _, s := range t.Sampled[:min(len(t.Sampled), shownFunctions)] {
			if s.Total >= t.Wall/100 {
				row.details = append(row.details, timeRow{total: s.Total, cells: [4]string{"in " + FunctionName(&s.Frame)}})
			}
		}
		rows = append(rows, row)
	}
	if t.Runnable > 0 {
		rows = append(rows, timeRow{total: t.Runnable, cells: [4]string{"waiting for a CPU"}})
	}
	slices.SortStableFunc(rows, func(a, b timeRow) int { return cmp.Compare(b.total, a.total) })
	if others > 0 {
		rows = append(rows, timeRow{total: rest, cells: [4]string{"(other waits)"}})
	}
	return rows
}

// TaskName formats a thread as "python3/1240".
func TaskName(t *event.Task) string {
	if t.TID == 0 {
		return Visible(string(t.Name())) + " (in another PID namespace)"
	}
	return fmt.Sprintf("%s/%d", Visible(string(t.Name())), t.TID)
}

// ThreadsName formats the thread of an account, and how many more it stands for.
func ThreadsName(t *event.ThreadTime) string {
	name := Where(t.Workload) + TaskName(&t.Task)
	if t.Threads > 1 {
		name += fmt.Sprintf(" and %d alike", t.Threads-1)
	}
	return name
}

// WaitName formats the cause of some blocked time.
func WaitName(b *event.BlockedTime) string {
	switch b.Cause {
	case event.CauseThrottled:
		return "throttled by its cgroup's CPU limit"
	case event.CauseUnexplained:
		return "unexplained: its records were lost"
	case event.CauseKernel:
		return "asleep in the kernel"
	default:
		return b.Call
	}
}

// WaitObject formats what was waited for, or returns "".
func WaitObject(b *event.BlockedTime) string {
	if b.Various {
		return Visible(b.Object) + " and others"
	}
	return Visible(b.Object)
}

// WaitEnding formats how often a thread waited, and what ended the most of that time.
func WaitEnding(b *event.BlockedTime) string {
	type ending struct {
		total uint64
		text  string
	}
	endings := []ending{{b.TimedOut, "timed out"}, {b.Interrupted, "woken by an interrupt"}, {b.Unfinished, "still waiting"}}
	// The wakers that have one name count together.
	var woken uint64
	for i := range b.Wakers {
		w, total, n := &b.Wakers[i], uint64(0), 0
		for _, other := range b.Wakers[i:] {
			if string(other.Name()) == string(w.Name()) {
				total, n = total+other.Total, n+1
			}
		}
		text := "woken by " + TaskName(&w.Task)
		if woken += w.Total; n > 1 {
			text += fmt.Sprintf(" and %d alike", n-1)
		}
		endings = append(endings, ending{total, text})
	}
	best := slices.MaxFunc(endings, func(a, b ending) int { return cmp.Compare(a.total, b.total) })
	switch {
	case b.OtherWakers > best.total:
		best = ending{woken + b.OtherWakers, "woken by many tasks"}
	case best.total == 0:
		best = ending{b.Total, ""}
	}
	if float64(best.total) < 0.95*float64(b.Total) {
		best.text = percent(best.total, b.Total) + " " + best.text
	}
	if b.Count > 1 {
		return strings.TrimSuffix(fmt.Sprintf("%d times, %s", b.Count, best.text), ", ")
	}
	return best.text
}

// FunctionName formats the function of a frame, with its file if it is in a runtime's language.
func FunctionName(f *event.Frame) string {
	switch {
	case f.Symbol == "":
		return "[" + Visible(path.Base(cmp.Or(strings.Trim(f.Object, "[]"), "unknown"))) + "]"
	case f.Language != 0 && f.File != "":
		return Visible(f.Symbol + " " + path.Base(f.File))
	}
	return Visible(f.Symbol)
}

// SiteName formats the first of some frames as "find_user app.py:15", or returns "".
func SiteName(frames []event.Frame) string {
	if len(frames) == 0 {
		return ""
	}
	f := &frames[0]
	if f.Symbol == "" || f.File == "" {
		return FunctionName(f)
	}
	return string(AppendSource([]byte(Visible(f.Symbol)+" "), path.Base(f.File), f.Line))
}

// StepName formats the command of a step of the critical path, or else its thread's name.
func StepName(s *event.PathStep) string {
	if s.TID == 0 {
		return "(shorter steps, folded)"
	}
	if len(s.Argv) == 0 {
		return "[" + Visible(string(s.Name())) + "]"
	}
	return commandLine(&event.Command{Argv: s.Argv, Cut: s.Cut})
}

func (w tableWriter) criticalPath(steps []event.PathStep, start uint64) {
	const row = "%10s %10s %4s %10s %10s %10s %8s  %s"
	var whole uint64
	for i := range steps {
		whole += steps[i].Total()
	}
	w.line("\nCritical path: %s\n", Span(whole))
	w.line(row, "FROM", "TIME", "", "RUNNING", "NO CPU", "BLOCKED", "TID", "COMMAND")
	cell := func(ns uint64) string {
		if ns == 0 {
			return "-"
		}
		return Span(ns)
	}
	line := func(s *event.PathStep, from, tid string) {
		text := StepName(s)
		if s.Call != "" && s.TID != 0 && s.Blocked >= s.Total()/10 {
			text += aside("longest wait: " + strings.TrimSpace(s.Call+" "+Visible(s.Object)))
		}
		w.line(row, from, Span(s.Total()), percent(s.Total(), whole), cell(s.Running), cell(s.Runnable), cell(s.Blocked), tid, text)
	}
	var rest event.PathStep
	for i := range steps {
		if s := &steps[i]; s.TID == 0 || len(steps) > shownWaits && s.Total() < whole/200 {
			rest.Running, rest.Runnable, rest.Blocked = rest.Running+s.Running, rest.Runnable+s.Runnable, rest.Blocked+s.Blocked
		} else {
			line(s, fmt.Sprintf("%.3f s", float64(max(s.Start, start)-start)/1e9), fmt.Sprint(s.TID))
		}
	}
	if rest.Total() > 0 {
		line(&rest, "", "")
	}
}
