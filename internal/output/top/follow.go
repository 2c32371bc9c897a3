package top

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"sysreel/internal/event"
)

const (
	followEvery = 100 * time.Millisecond
	// sideways is how many columns one key scrolls.
	sideways = 20
)

// A Trace is the running trace of the process that the user follows.
type Trace interface {
	// Loss says what has been lost so far.
	Loss() event.Totals
	// Done is closed when the process has ended or the trace has failed. Close then
	// returns the error.
	Done() <-chan struct{}
	Close() error
}

// A Follower starts to write the calls of a process as lines that are safe for a terminal.
type Follower func(pid int, w io.Writer) (Trace, error)

// following is the screen that shows one process's calls.
type following struct {
	process *process
	tail    *tail
	trace   Trace // nil until it has started, and once it has ended
	state   string
	loss    event.Totals

	all, lines []string // lines are those that pass the filter
	written    int
	filter     string
	// back is how many lines the screen is scrolled up from the end, and left how many
	// columns it is scrolled sideways.
	back, left int
	paused     bool
}

type (
	followStarted struct {
		of    *following
		trace Trace
		err   error
	}
	followTick struct{ of *following }
)

func (f *following) start(follow Follower) tea.Cmd {
	pid := int(f.process.pid)
	return func() tea.Msg {
		trace, err := follow(pid, f.tail)
		return followStarted{f, trace, err}
	}
}

func (f *following) tick() tea.Cmd {
	return tea.Tick(followEvery, func(time.Time) tea.Msg { return followTick{f} })
}

func (f *following) refresh() {
	if f.trace != nil {
		select {
		case <-f.trace.Done():
			f.state = "the process has ended"
			if err := f.trace.Close(); err != nil {
				f.state = escape(err.Error())
			}
			f.loss, f.trace = f.trace.Loss(), nil
		default:
			f.loss = f.trace.Loss()
		}
	}
	if f.paused || f.back > 0 {
		return
	}
	if lines, written := f.tail.copy(f.written); lines != nil {
		f.all, f.written = lines, written
		f.applyFilter()
	}
}

func (f *following) applyFilter() {
	f.lines, f.back = f.all, 0
	if words := parseFilter(f.filter); len(words) > 0 {
		f.lines = slices.DeleteFunc(slices.Clone(f.all), func(line string) bool { return !words.passes(line) })
	}
}

func (f *following) press(key string, page int) {
	switch key {
	case "left", "h":
		f.left = max(0, f.left-sideways)
	case "right", "l":
		f.left = min(maxLineBytes, f.left+sideways)
	case "space":
		f.paused, f.back = !f.paused && f.back == 0, 0
	default:
		f.back = max(0, min(f.back-movement(key, page), len(f.lines)-page))
	}
}

func (f *following) title() string {
	title := fmt.Sprintf("following %s/%d: %d lines", escape(f.process.comm), f.process.pid, f.written)
	if f.paused || f.back > 0 {
		title += ", paused"
	}
	if f.state != "" {
		title += ", " + f.state
	}
	return title
}

func (f *following) body(width, height int) (body []string) {
	end := len(f.lines) - f.back
	for _, line := range f.lines[max(0, end-height):end] {
		if f.left > 0 {
			body = append(body, ansi.Cut(line, f.left, f.left+width))
		} else {
			body = append(body, shorten(line, width))
		}
	}
	return body
}

// shorten cuts the arguments of a call that is too long, so that its result stays in view.
func shorten(line string, width int) string {
	const mark = "…"
	at := strings.LastIndex(line, ") = ")
	// In a call without a result, the match may lie inside a string argument.
	if at < 0 || strings.HasSuffix(line, " ...") || ansi.StringWidth(line) <= width {
		return ansi.Truncate(line, width, mark)
	}
	result := ansi.Truncate(line[at:], width/3, mark)
	return ansi.Truncate(line[:at], width-ansi.StringWidth(result), mark) + result
}
