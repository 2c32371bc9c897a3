// Package top is a live terminal view of the calls that the kernel counts.
package top

import (
	"errors"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
)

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
