package outputtest

import (
	"fmt"
	"testing"

	"sysreel/internal/event"
)

// Recorder is a sink that checks the contract and logs what reaches it. It knows
// a call by its UserData.
type Recorder struct {
	T      testing.TB
	Log    []string
	Tables *event.Summary
	Totals event.Totals

	pending map[*event.Call]bool
}

func (r *Recorder) log(format string, args ...any) {
	r.Log = append(r.Log, fmt.Sprintf(format, args...))
}

func (r *Recorder) expect(c *event.Call, pending bool) {
	if r.pending[c] != pending {
		r.T.Errorf("call %d: pending is %v after %q", c.UserData, !pending, r.Log)
	}
}

func (r *Recorder) Begin(*event.Header) { r.pending = map[*event.Call]bool{} }

func (r *Recorder) Enter(c *event.Call) {
	r.expect(c, false)
	r.pending[c] = true
}

func (r *Recorder) Blocked(c *event.Call) {
	r.expect(c, true)
	c.Mark = event.ShownUnfinished
	r.log("blocked %d", c.UserData)
}

func (r *Recorder) Finish(c *event.Call) {
	r.Discard(c)
	r.log("%d", c.UserData)
}

func (r *Recorder) Discard(c *event.Call) {
	r.expect(c, true)
	delete(r.pending, c)
}

func (r *Recorder) Sample(s *event.Sample)   { r.log("%s", s.Source.Name) }
func (r *Recorder) Span(*event.Span)         { r.log("span") }
func (r *Recorder) Signal(*event.Signal)     { r.log("signal") }
func (r *Recorder) Exit(*event.Exit)         { r.log("exit") }
func (r *Recorder) Loss(l *event.Loss)       { r.log("lost %d", l.Events) }
func (r *Recorder) Note(*event.Note)         { r.log("note") }
func (r *Recorder) Advance(uint64) error     { return nil }
func (r *Recorder) Summary(s *event.Summary) { r.Tables = s }

func (r *Recorder) End(t *event.Totals) error {
	if r.Totals = *t; len(r.pending) > 0 {
		r.T.Errorf("%d calls are pending at the end", len(r.pending))
	}
	return nil
}
