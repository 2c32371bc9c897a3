package top

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

// firstReading comes early, so that there is something to see at once.
const firstReading = 250 * time.Millisecond

// model is the state of the view.
type model struct {
	Options
	meter         *Meter
	width, height int

	table []row
	sum   stats
	// cursor is the selected row, and first the one at the top of the screen.
	cursor, first int
	// chosen is the row that the user has moved the cursor to. The cursor stays on it when
	// the order changes.
	chosen subject

	paused, ended, typing, helping bool
	message                        string
	following                      *following // or nil
	err                            error
}

type (
	tick         struct{}
	targetsEnded struct{}
)

func tickAfter(d time.Duration) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return tick{} })
}

func once(closed <-chan struct{}, msg tea.Msg) tea.Cmd {
	return func() tea.Msg {
		<-closed
		return msg
	}
}

func (m *model) Init() tea.Cmd {
	return tea.Batch(tickAfter(min(firstReading, m.Interval)), once(m.Ended, targetsEnded{}), once(m.Quit, tea.QuitMsg{}))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		if m.width == 0 || m.height == 0 { // a serial line, or a terminal that nobody has sized
			m.width, m.height = 80, 24
			cmd = func() tea.Msg { return tea.WindowSizeMsg{Width: 80, Height: 24} }
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.typing {
			m.setFilter(*m.filter() + msg.Content)
		}
	case tick:
		if !m.ended {
			cmd = tea.Batch(m.read(), tickAfter(m.Interval))
		}
	case targetsEnded:
		m.ended, m.paused, m.Totals = true, false, true
		cmd = m.read()
	case followStarted:
		cmd = m.started(msg)
	case followTick:
		if msg.of == m.following {
			m.following.refresh()
			cmd = m.following.tick()
		}
	}
	m.cursor = max(0, min(m.cursor, len(m.table)-1))
	m.first = max(0, min(m.first, m.cursor, len(m.table)-m.page()), m.cursor-m.page()+1)
	return m, cmd
}

// read ends an interval. While the view is paused, the interval goes on.
func (m *model) read() tea.Cmd {
	if m.paused {
		return nil
	}
	if m.err = m.meter.read(time.Now()); m.err != nil {
		return tea.Quit
	}
	m.arrange()
	return nil
}

func (m *model) arrange() {
	m.table, m.sum = m.rows(m.meter)
	if i := slices.IndexFunc(m.table, func(r row) bool { return r.subject == m.chosen }); i >= 0 {
		m.cursor = i
	}
}

// page is how many rows or lines fit.
func (m *model) page() int {
	if m.following != nil {
		return max(1, m.height-2)
	}
	return max(1, m.height-3)
}

func (m *model) follow() tea.Cmd {
	if len(m.table) == 0 {
		return nil
	}
	switch r := m.table[m.cursor]; {
	case r.process == nil: // show the processes that make this call
		m.Grouping = ByBoth
		m.setFilter(strings.TrimSpace(m.Filter + " " + r.syscall))
	case r.process.ended || !m.meter.kernel.Exists(r.pid, r.process.latest):
		m.message = "that process has ended"
	default:
		m.following = &following{process: r.process, tail: &tail{}, state: "attaching"}
		return m.following.start(m.Follow)
	}
	return nil
}

func (m *model) started(msg followStarted) tea.Cmd {
	switch {
	case msg.of != m.following: // the user left that screen before its trace started
		return closing(msg.trace)
	case msg.err != nil:
		m.following, m.message = nil, msg.err.Error()
		return nil
	}
	m.following.trace, m.following.state = msg.trace, ""
	return m.following.tick()
}

func closing(t Trace) tea.Cmd {
	if t == nil {
		return nil
	}
	return func() tea.Msg {
		_ = t.Close()
		return nil
	}
}
