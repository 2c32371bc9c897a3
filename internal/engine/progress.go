package engine

import (
	"fmt"
	"io"
	"time"

	"sysreel/internal/event"
)

const (
	// progressAfter is the delay before the first line, so that a short replay prints none.
	progressAfter = 500 * time.Millisecond
	progressEvery = 200 * time.Millisecond
)

// progress is a sink that shows on a terminal how far a replay has come. It wipes
// its line before the sinks behind it can write to that terminal.
type progress struct {
	event.Sink
	terminal io.Writer
	offset   func() int64 // or nil
	size     int64        // 0 for a pipe

	start, next time.Time
	shown       bool
	first       uint64 // the time at which the trace begins
}

func newProgress(next event.Sink, terminal io.Writer, offset func() int64, size int64) *progress {
	now := time.Now()
	return &progress{Sink: next, terminal: terminal, offset: offset, size: size, start: now, next: now.Add(progressAfter)}
}

func (p *progress) wipe() {
	if p.shown {
		_, _ = io.WriteString(p.terminal, "\r\x1b[K")
		p.shown = false
	}
}

func (p *progress) Begin(h *event.Header) { p.first = h.Start; p.Sink.Begin(h) }
func (p *progress) Loss(l *event.Loss)    { p.wipe(); p.Sink.Loss(l) }
func (p *progress) Note(n *event.Note)    { p.wipe(); p.Sink.Note(n) }

func (p *progress) End(t *event.Totals) error {
	p.wipe()
	return p.Sink.End(t)
}

func (p *progress) Advance(now uint64) error {
	if err := p.Sink.Advance(now); err != nil {
		p.wipe()
		return err
	}
	if wall := time.Now(); wall.After(p.next) {
		p.next, p.shown = wall.Add(progressEvery), true
		_, _ = fmt.Fprintf(p.terminal, "\rsysreel: %s\x1b[K", p.describe(wall.Sub(p.start), time.Duration(now-p.first)))
	}
	return nil
}

func (p *progress) describe(taken, played time.Duration) string {
	if p.offset == nil {
		return fmt.Sprintf("read %v of the trace", played.Round(time.Millisecond))
	}
	done := p.offset()
	if done <= 0 || done > p.size {
		return fmt.Sprintf("read %.1f MB", float64(done)/1e6)
	}
	left := time.Duration(float64(taken) * float64(p.size-done) / float64(done))
	return fmt.Sprintf("read %d%% of %.1f MB, %v to go", 100*done/p.size, float64(p.size)/1e6, left.Round(time.Second))
}
