package cli

import (
	"io"
	"sync"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/live"
	"sysreel/internal/output/text"
	"sysreel/internal/output/top"
	"sysreel/internal/source/capture"
)

// startLive attaches, and feeds sink until the targets have ended. If it fails, the session is closed.
func startLive(s *live.Session, sink event.Sink) error {
	s.Feed(sink)
	_, err := attach(s.Capture)
	if err != nil {
		_ = s.Close()
	}
	return err
}

// follower traces one process as `trace -p PID --no-inherit` would, within top's scope.
func follower(scope capture.Scope, selection *decode.Selection) top.Follower {
	return func(pid int, w io.Writer) (top.Trace, error) {
		s, err := live.Open(capture.Options{Targets: capture.Targets{Processes: []int{pid}, Scope: scope}, Notices: true},
			selection, decode.Options{StringLimit: straceStringLimit})
		if err != nil {
			return nil, err
		}
		// Results follow the arguments at once: a column for them would be off the screen.
		losses := &lossCounter{Sink: text.New(w, s.Decoder, text.Options{HideComm: true, Alignment: 1})}
		if err := startLive(s, losses); err != nil {
			return nil, err
		}
		return followedTrace{s, losses}, nil
	}
}

type followedTrace struct {
	*live.Session
	losses *lossCounter
}

func (t followedTrace) Loss() event.Totals { return t.losses.soFar() }

// lossCounter lets another goroutine ask what has been lost.
type lossCounter struct {
	event.Sink
	mu   sync.Mutex
	loss event.Totals
}

func (c *lossCounter) Loss(l *event.Loss) {
	c.mu.Lock()
	c.loss.Lost += l.Events
	c.loss.MaybeMissed = c.loss.MaybeMissed || l.MaybeMissed
	c.mu.Unlock()
	c.Sink.Loss(l)
}

func (c *lossCounter) soFar() event.Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loss
}
