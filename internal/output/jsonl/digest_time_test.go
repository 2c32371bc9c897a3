package jsonl

import (
	"strings"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestTimeFitsTheSchema(t *testing.T) {
	const odd = "a\x1b\n\xff"
	task, frame := outputtest.Task(odd, 7), event.Frame{Symbol: odd}
	account := event.ThreadTime{
		Task: task, Threads: 1, Idle: true, Partial: true, Wall: 9, Sampled: []event.SampledTime{{Frame: frame, Total: 1}},
		Blocked: []event.BlockedTime{{Cause: event.CauseThrottled, Total: 1}, {
			Cause: event.CauseCall, Call: "read", Object: odd, FD: &event.FD{Name: []byte(odd)}, Stack: event.Stack{Frames: []event.Frame{frame}, Cut: true},
			Wakers: []event.Waker{{Task: task}}, OtherWakers: 1, TimedOut: 1, Interrupted: 1, Unfinished: 1,
			Requests: []event.AwaitedRequest{{Protocol: "pg", Operation: odd}},
		}},
	}
	times := &event.Times{
		Groups: []event.ThreadTime{account}, Threads: []event.ThreadTime{account}, Other: account,
		Path: []event.PathStep{{Task: task, Argv: []string{odd}, Cut: true, Call: "read", Object: odd}, {Running: 1}},
	}
	text := outputtest.Render(newSink, event.Totals{}, func(s event.Sink) { s.(event.DigestSink).Digest(&event.Digest{Times: times}) })
	valid := validator(t)
	for line := range strings.Lines(text) {
		if err := valid(line); err != nil {
			t.Errorf("%s%v", line, err)
		}
	}
	if strings.Count(text, "\n") != 6 {
		t.Errorf("want 6 lines:\n%s", text)
	}
}
