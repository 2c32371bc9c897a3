package top

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"sysreel/internal/event"
)

const (
	bold, faint, reverse, red, reset = "\x1b[1m", "\x1b[2m", "\x1b[7m", "\x1b[1;31m", "\x1b[m"

	tableKeys  = "Enter follow  / filter  < > sort  Tab group  s totals  ? help  q quit"
	followKeys = "Esc back  / filter  arrows scroll  Space pause  ? help"
)

var help = strings.Split(`
 Up Down PgUp PgDn Home End   select a row, or scroll
 Enter        follow the calls of the row's process; Esc or q comes back
 /            filter: rows hold every word, and none of those that start with !
 < >          sort by the column to the left or right; r reverses
 c e a p t    sort by calls, errors, average, 99th percentile or time
 Tab          a row for each process and syscall, each process, or each syscall
 s            totals since the start, or rates over the last interval
 Space        pause
 q            quit; Ctrl-C also interrupts a command that sysreel started

 A call counts when it returns. TIME is the sum of the calls' durations.`, "\n")

func (m *model) View() tea.View {
	v := tea.NewView(strings.Join(m.screen(), "\n"))
	v.AltScreen = true
	return v
}

func (m *model) screen() []string {
	if m.height == 0 {
		return nil
	}
	loss, note := m.meter.remarks()
	title, keys := m.title(), cmp.Or(escape(note), tableKeys)
	var body []string
	if f := m.following; f != nil {
		title, keys, loss = f.title(), followKeys, f.loss
		body = f.body(m.width, m.page())
	} else {
		body = m.tableLines()
	}
	if m.helping {
		body, keys = help, "any key goes back"
	}
	lines := append([]string{lossWarning(loss) + bold + title + reset}, body...)
	lines = append(lines, make([]string, max(0, m.height-len(lines)))...)[:m.height]
	if m.height > 1 {
		lines[m.height-1] = m.footer(keys)
	}
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], m.width, "")
	}
	return lines
}

func lossWarning(loss event.Totals) string {
	switch {
	case loss.Lost > 0:
		return fmt.Sprint(red, "LOST ", loss.Lost, reset, " ")
	case loss.MaybeMissed:
		return red + "SOME MAY BE MISSING" + reset + " "
	}
	return ""
}

func (m *model) title() string {
	errors, calls := amount(m.scale(m.sum.errors)), amount(m.scale(m.sum.calls))
	title := fmt.Sprintf("sysreel top: %s calls/s, %s errors/s", calls, errors)
	if m.Totals {
		title = fmt.Sprintf("sysreel top: %s calls, %s errors in %v", calls, errors, m.meter.last.Sub(m.meter.start).Round(100*time.Millisecond))
	}
	switch {
	case m.ended:
		title += ", all targets have ended"
	case m.paused:
		title += ", paused"
	}
	return title
}

func (m *model) footer(keys string) string {
	switch filter := escape(*m.filter()); {
	case m.typing:
		return "/" + filter + reverse + " " + reset
	case m.message != "":
		return red + escape(m.message) + reset
	case filter != "":
		return bold + "/" + filter + reset + faint + "  Esc clears  " + keys + reset
	}
	return faint + keys + reset
}

// scale turns a count into a rate, unless totals are shown.
func (m *model) scale(n uint64) float64 {
	if m.Totals || n == 0 {
		return float64(n)
	}
	return float64(n) / m.meter.interval.Seconds()
}

func (m *model) tableLines() []string {
	columns := m.columns()
	line := func(style string, cell func(c *column) string) string {
		cells := make([]string, len(columns))
		for i := range columns {
			cells[i] = columns[i].fit(cell(&columns[i]))
		}
		text := strings.Join(cells, " ")
		return style + text + strings.Repeat(" ", max(0, m.width-ansi.StringWidth(text))) + reset
	}
	lines := []string{line(bold, func(c *column) string {
		if c.order != m.Order {
			return c.title
		}
		if descending := c.order >= ByCalls; descending != m.Reversed {
			return c.title + "▼"
		}
		return c.title + "▲"
	})}
	for i := m.first; i < min(len(m.table), m.first+m.page()); i++ {
		r, style := &m.table[i], ""
		if i == m.cursor {
			style = reverse
		} else if r.calls == 0 || r.process != nil && r.process.ended && !m.ended {
			style = faint
		}
		lines = append(lines, line(style, func(c *column) string { return c.cell(r) }))
	}
	if len(m.table) == 0 && m.meter.interval > 0 {
		if lines = append(lines, "", " No call has returned yet. `sysreel stuck PID` says what a process waits for."); m.Filter != "" {
			lines[2] = " No row passes the filter."
		}
	}
	return lines
}
