package output

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// terse formats a line as its stage, an id and the time of its place. It pads a call's
// line by the call's first argument.
type terse struct{}

func (terse) Begin(*event.Header)                              {}
func (terse) Loss(b []byte, _ *event.Loss) []byte              { return append(b, "lost\n"...) }
func (terse) Sample(b []byte, _ Place, _ *event.Sample) []byte { return b }
func (terse) Exit(b []byte, _ Place, _ *event.Exit) []byte     { return b }

func (terse) Call(b []byte, at Place, c *event.Call, stage Stage) []byte {
	return fmt.Appendf(b, "%c %d %d%*s\n", "wuc"[stage], c.UserData, at.Time, int(c.Args[0]), "")
}

func (terse) Signal(b []byte, at Place, _ *event.Signal) []byte {
	return fmt.Appendf(b, "s 0 %d\n", at.Time)
}

func newTerse(w io.Writer) event.Sink { return NewLines(w, terse{}) }

func enter(s event.Sink, id, at uint64) *event.Call {
	c := &event.Call{UserData: id, Entry: at}
	s.Enter(c)
	return c
}

func finish(s event.Sink, c *event.Call, at uint64) {
	c.Outcome, c.Exit = event.Returned, at
	s.Finish(c)
}

func TestLineOrder(t *testing.T) {
	for name, c := range map[string]struct {
		play func(s event.Sink)
		want string
	}{
		"short calls overlap": {func(s event.Sink) {
			a, b := enter(s, 1, 0), enter(s, 2, 10)
			finish(s, b, 20)
			s.Loss(&event.Loss{Time: 25})
			finish(s, a, 30)
		}, "w 1 0,w 2 10,lost,"},
		"a slow call is alone": {func(s event.Sink) {
			a := enter(s, 1, 0)
			s.Exit(&event.Exit{Time: 5e6})
			finish(s, a, 50e6)
		}, "w 1 0,"},
		"a slow call holds up another": {func(s event.Sink) {
			a := enter(s, 1, 0)
			finish(s, enter(s, 2, 10), maxHoldTime+1)
			finish(s, a, maxHoldTime+2)
		}, "u 1 0,w 2 10,c 1 1000002,"},
		"Advance splits nothing": {func(s event.Sink) {
			a := enter(s, 1, 0)
			finish(s, enter(s, 2, 10), 20)
			_ = s.Advance(5e6)
			finish(s, a, 6e6)
		}, "w 1 0,w 2 10,"},
		"blocked behind a pending call": {func(s event.Sink) {
			a, b := enter(s, 1, 0), enter(s, 2, 10)
			s.Blocked(b)
			finish(s, a, 20)
			b.Outcome = event.Detached
			s.Finish(b)
		}, "w 1 0,u 2 10,"},
	} {
		if got := strings.ReplaceAll(outputtest.Render(newTerse, event.Totals{}, c.play), "\n", ","); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestBlockedCallShowsAtAdvance(t *testing.T) {
	var out strings.Builder
	s := newTerse(&out)
	s.Blocked(enter(s, 1, 7))
	if err := s.Advance(event.BlockedAfter + 7); err != nil || out.String() != "u 1 7\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

// script plays random events. It returns, for each call, the sequences of stages
// that it may be printed in.
func script(t *rapid.T, s event.Sink) (allowed [][]string) {
	var now uint64
	var pending []*event.Call
	blocked := map[*event.Call]bool{}
	allowed = [][]string{nil} // ids start at 1
	end := func(i int, discard bool) {
		c := pending[i]
		pending = slices.Delete(pending, i, i+1)
		whole, split := "w", "uc"
		if discard {
			whole, split = "", "u"
			s.Discard(c)
		} else {
			finish(s, c, now)
		}
		allowed[c.UserData] = []string{whole}
		if blocked[c] || now-c.Entry > maxHoldTime {
			allowed[c.UserData] = []string{whole, split}
		}
	}
	for range rapid.IntRange(0, 200).Draw(t, "steps") {
		now += rapid.SampledFrom([]uint64{0, 1e3, 1e3, 50e3, 400e3}).Draw(t, "gap")
		action := rapid.SampledFrom([]byte("eeeffffdbs")).Draw(t, "action")
		if action == 's' {
			s.Signal(&event.Signal{Time: now})
		} else if action == 'e' || len(pending) == 0 {
			c := enter(s, uint64(len(allowed)), now)
			c.Args[0] = rapid.SampledFrom([]uint64{0, 9000}).Draw(t, "padding")
			pending, allowed = append(pending, c), append(allowed, nil)
		} else if i := rapid.IntRange(0, len(pending)-1).Draw(t, "call"); action != 'b' {
			end(i, action == 'd')
		} else if !blocked[pending[i]] {
			blocked[pending[i]] = true
			s.Blocked(pending[i])
		}
	}
	for len(pending) > 0 {
		end(0, false)
	}
	return allowed
}

func TestAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var allowed [][]string
		out := outputtest.Render(newTerse, event.Totals{}, func(s event.Sink) { allowed = script(t, s) })

		stages := make([]string, len(allowed))
		var lastTime, lastEntered uint64
		for line := range strings.Lines(out) {
			var stage string
			var id, at uint64
			if _, err := fmt.Sscan(line, &stage, &id, &at); err != nil || at < lastTime {
				t.Fatalf("line %.40q after time %d: %v", line, lastTime, err)
			}
			lastTime = at
			stages[id] += stage
			if stage == "w" || stage == "u" {
				if id <= lastEntered {
					t.Fatalf("call %d stands after call %d", id, lastEntered)
				}
				lastEntered = id
			}
		}
		for id := 1; id < len(allowed); id++ {
			if !slices.Contains(allowed[id], stages[id]) {
				t.Fatalf("call %d was printed as %q, want one of %q", id, stages[id], allowed[id])
			}
		}
	})
}

func TestFloodGivesUpTheHead(t *testing.T) {
	for _, flood := range []struct{ calls, padding uint64 }{{3 * maxSlots, 0}, {50, maxHeld / 20}} {
		out := outputtest.Render(newTerse, event.Totals{}, func(s event.Sink) {
			head := enter(s, 1, 0)
			for i := range flood.calls {
				c := enter(s, 2+i, 0)
				c.Args[0] = flood.padding
				finish(s, c, 0)
			}
			finish(s, head, 0)
		})
		if !strings.HasPrefix(out, "u 1 0\nw 2 0") || !strings.HasSuffix(out, "c 1 0\n") || strings.Count(out, "w") != int(flood.calls) {
			t.Errorf("%+v: %d whole lines after %.12q", flood, strings.Count(out, "w"), out)
		}
	}
}

func TestEndlessOverlapKeepsMemoryFlat(t *testing.T) {
	var got, want strings.Builder
	l := NewLines(&got, terse{})
	old := enter(l, 0, 0)
	const rounds = 30000
	for i := uint64(1); i < 2*rounds; i += 2 {
		// The queue never runs empty, and a line always waits in it.
		next := enter(l, i, i)
		finish(l, enter(l, i+1, i+1), i+1)
		finish(l, old, i+1)
		old = next
	}
	if size := cap(l.held) + cap(l.spare); size > 4*batchSize {
		t.Errorf("%d bytes hold one line", size)
	}
	finish(l, old, 2*rounds)
	for i := range 2*rounds + 1 {
		fmt.Fprintf(&want, "w %d %d\n", i, i)
	}
	if err := l.End(&event.Totals{}); err != nil || got.String() != want.String() {
		t.Errorf("the lines differ; error %v", err)
	}
}
