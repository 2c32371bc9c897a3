package top

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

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

// filter returns the filter of the current screen.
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
