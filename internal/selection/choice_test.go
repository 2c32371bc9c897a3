package selection

import (
	"bytes"
	"regexp"
	"testing"
	"time"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
	"sysreel/internal/output/text"
)

func TestACallUnderWayAtTheDelayIsShownAsLive(t *testing.T) {
	var out bytes.Buffer
	s := Choose(text.New(&out, decode.New(decode.Options{}), text.Options{}), Choice{Delay: time.Millisecond})
	s.Begin(&outputtest.Header)
	enter := func(tid uint32, us uint64, name string) *event.Call {
		c := outputtest.Call(outputtest.Task("app", tid), us, name)
		s.Enter(c)
		return c
	}
	early, stuck := enter(1, 0, "sync"), enter(2, 10, "getuid")
	outputtest.Finish(s, enter(3, 20, "getgid"), 1, 0)
	outputtest.Finish(s, enter(3, 2000, "getpid"), 1, 0)
	outputtest.Finish(s, early, 3000, 0)
	stuck.Outcome, stuck.Exit = event.Detached, early.Exit
	s.Finish(stuck)

	var totals event.Totals
	err := s.End(&totals)
	if want := regexp.MustCompile(`\A +0\.000 .* getpid\(.*\n +\? \( +\): .* sync\(.*\n\z`); err != nil || totals.Events != 2 || !want.Match(out.Bytes()) {
		t.Errorf("%v, %d events:\n%s", err, totals.Events, &out)
	}
}
