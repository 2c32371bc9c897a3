package merge

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// clock is a sink that checks the contract, and that time never runs backwards.
type clock struct {
	outputtest.Recorder
	merger *Merger
	now    uint64
}

func (c *clock) at(t uint64, task *event.Task) {
	if t < c.now || int(task.Machine()) != c.merger.Current() {
		c.T.Fatalf("time %d after %d, of machine %d in the turn of %d", t, c.now, task.Machine(), c.merger.Current())
	}
	c.now = t
}

func (c *clock) Enter(call *event.Call)  { c.at(call.Entry, &call.Task); c.Recorder.Enter(call) }
func (c *clock) Finish(call *event.Call) { c.at(call.Exit, &call.Task); c.Recorder.Finish(call) }
func (c *clock) Exit(e *event.Exit)      { c.at(e.Time, &e.Task) }

// randomInput has calls that overlap, block and are dropped. It adds those that finish to finished.
func randomInput(seed uint64, finished *uint64) Input {
	return Input{Host: fmt.Sprint(seed), Play: func(s event.Sink) (totals event.Totals, err error) {
		random := rand.New(rand.NewPCG(seed, 1))
		now := random.Uint64N(1e12)
		s.Begin(&event.Header{Start: now, UnixZero: 1e18 - int64(now)})
		var pending []*event.Call
		for step := 0; step < 500 || len(pending) > 0; step++ {
			now += random.Uint64N(10)
			switch choice := random.IntN(8); {
			case step < 500 && (len(pending) == 0 || choice < 4):
				c := &event.Call{Entry: now}
				if s.Enter(c); choice == 0 {
					s.Blocked(c)
				}
				pending = append(pending, c)
			case choice == 4:
				s.Exit(&event.Exit{Time: now})
			case choice == 5:
				s.Discard(pending[len(pending)-1])
				pending = pending[:len(pending)-1]
			default:
				pending[0].Exit = now
				s.Finish(pending[0])
				pending, totals.Events = pending[1:], totals.Events+1
			}
		}
		*finished += totals.Events
		return totals, s.End(&totals)
	}}
}

func TestEventsComeInOrder(t *testing.T) {
	for _, machines := range []uint64{1, 2, 3, 40} {
		var inputs []Input
		var finished uint64
		for seed := range machines {
			inputs = append(inputs, randomInput(seed, &finished))
		}
		sink := &clock{Recorder: outputtest.Recorder{T: t}, merger: New(inputs, nil)}
		if totals, err := sink.merger.Play(sink); err != nil || totals.Events != finished || finished == 0 {
			t.Errorf("%d machines: %+v of %d calls, %v", machines, totals, finished, err)
		}
	}
}
