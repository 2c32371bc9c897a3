package top

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
)

// firstReading comes early, so that there is something to see at once.
const firstReading = 250 * time.Millisecond

// Options say what to show, and where.
type Options struct {
	Arrangement
	Terminal *os.File
	Interval time.Duration
	Follow   Follower
	// Ended is closed when nothing more will be counted, and Quit when the view is to close.
	Ended, Quit <-chan struct{}
}

// ErrInterrupted says that the user left with Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// Run shows the view until the user leaves it.
func Run(meter *Meter, o Options) error {
	// Detecting the profile would run tmux, and the view needs no more than red.
	profile := colorprofile.ANSI
	if os.Getenv("NO_COLOR") != "" {
		profile = colorprofile.ASCII
	}
	m := &model{Options: o, meter: meter}
	_, err := tea.NewProgram(m, tea.WithInput(o.Terminal), tea.WithOutput(o.Terminal),
		tea.WithColorProfile(profile), tea.WithoutSignalHandler(), tea.WithFPS(20)).Run()
	if m.following != nil && m.following.trace != nil {
		_ = m.following.trace.Close()
	}
	if err != nil {
		return err
	}
	return m.err
}

// model is the state of the view.
type model struct {
	Options
	meter         *Meter
	width, height int

	table []row
	sum   stats
	// cursor is the selected row, and first the one at the top of the screen.
	cursor, first int
	// chosen keeps the cursor with its row as the order changes, once the user has moved it.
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

// read ends an interval. One that is paused lasts until the pause ends.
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

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.message = ""
	switch name := key.String(); {
	case name == "ctrl+c":
		m.err = ErrInterrupted
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.typing:
		m.typeIn(key)
	case m.helping:
		m.helping = false
	case name == "?":
		m.helping = true
	case name == "/":
		m.typing = true
	case name == "esc" && *m.filter() != "":
		m.setFilter("")
	case m.following != nil && (name == "esc" || name == "q"):
		trace := m.following.trace
		m.following = nil
		return closing(trace)
	case m.following != nil:
		m.following.press(name, m.page())
	case name == "q":
		return tea.Quit
	case name == "enter":
		return m.follow()
	default:
		m.pressInTable(name)
	}
	return nil
}

var orderKeys = map[string]Order{"c": ByCalls, "e": ByErrors, "a": ByMean, "p": ByP99, "t": ByTime}

func (m *model) pressInTable(key string) {
	if step := movement(key, m.page()); step != 0 {
		m.cursor, m.chosen = max(0, min(m.cursor+step, len(m.table)-1)), subject{}
		if len(m.table) > 0 && key != "home" && key != "g" {
			m.chosen = m.table[m.cursor].subject
		}
		return
	}
	switch key {
	case "space":
		m.paused = !m.paused && !m.ended
		return
	case "c", "e", "a", "p", "t":
		m.Order, m.Reversed = orderKeys[key], false
	case "left", "<":
		m.shiftOrder(len(OrderNames) - 1)
	case "right", ">":
		m.shiftOrder(1)
	case "r":
		m.Reversed = !m.Reversed
	case "tab":
		if m.Grouping = (m.Grouping + 1) % Grouping(len(GroupingNames)); !m.Grouping.has(m.Order) {
			m.Order = ByCalls
		}
	case "s":
		m.Totals = !m.Totals || m.ended
	default:
		return
	}
	m.cursor, m.chosen = 0, subject{}
	m.arrange()
}

func (m *model) shiftOrder(step int) {
	for again := true; again; again = !m.Grouping.has(m.Order) {
		m.Order, m.Reversed = Order((int(m.Order)+step)%len(OrderNames)), false
	}
}

// movement returns how many rows down a key goes.
func movement(key string, page int) int {
	const far = 1 << 30
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup":
		return -page
	case "pgdown":
		return page
	case "home", "g":
		return -far
	case "end", "G":
		return far
	}
	return 0
}

// filter returns that of the screen that is shown.
func (m *model) filter() *string {
	if m.following != nil {
		return &m.following.filter
	}
	return &m.Filter
}

func (m *model) setFilter(text string) {
	if *m.filter() = strings.ReplaceAll(text, "\n", " "); m.following != nil {
		m.following.applyFilter()
	} else {
		m.cursor = 0
		m.arrange()
	}
}

func (m *model) typeIn(key tea.KeyPressMsg) {
	switch text := *m.filter(); key.String() {
	case "enter":
		m.typing = false
	case "esc":
		m.typing = false
		m.setFilter("")
	case "ctrl+u":
		m.setFilter("")
	case "backspace", "ctrl+h":
		_, n := utf8.DecodeLastRuneInString(text)
		m.setFilter(text[:len(text)-n])
	default:
		m.setFilter(text + key.Text)
	}
}

func (m *model) follow() tea.Cmd {
	if len(m.table) == 0 {
		return nil
	}
	switch r := m.table[m.cursor]; {
	case r.process == nil: // on to the processes that make this call
		m.Grouping = ByBoth
		m.setFilter(strings.TrimSpace(m.Filter + " " + r.syscall))
	case r.process.ended || !m.meter.kernel.Exists(r.pid):
		m.message = "that process has ended"
	default:
		m.following = &following{process: r.process, tail: &tail{}, state: "attaching"}
		return m.following.start(m.Follow)
	}
	return nil
}

func (m *model) started(msg followStarted) tea.Cmd {
	switch {
	case msg.of != m.following: // the user did not wait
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
