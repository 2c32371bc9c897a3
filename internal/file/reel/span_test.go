package reel

import (
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestSpansAreReplayed(t *testing.T) {
	task, stack := outputtest.Task("server", 100), event.Stack{Frames: []event.Frame{{Addr: 1, Symbol: "main"}}, Cut: true}
	spans := func(s event.Sink) {
		s.Span(&event.Span{
			Task: task, CPU: 3, Start: outputtest.Start, Unexplained: 1, Blocked: 2, Throttled: 3, Runnable: 4, Running: 5, Mixed: true, Waits: 6,
			Wait: event.Wait{
				Cause: event.CauseCall, ABI: 1, Nr: 7, Polls: true, FD: &event.FD{Number: 4, Name: []byte("/dev/tty")}, Accepted: true,
				Ending: event.WokenByTask, Waker: outputtest.Task("client", 200), Before: true,
			},
			Stack: stack, Wakes: event.Identity{ID: 8, Birth: 9}, Starts: true,
		})
		s.Span(&event.Span{Task: task, Start: outputtest.Start + 15, Blocked: 1, Waits: 1, Wait: event.Wait{Address: 5, Path: []byte("fifo"), Ending: event.NotWoken}})
		s.Span(&event.Span{Task: task, Start: outputtest.Start + 16, Running: 1, Sampled: stack, Command: []byte("ls\x00"), Last: true})
	}
	for _, limit := range []int{1, chunkSize} {
		got, _ := replay(t, record(t, limit, spans))
		same(t, live(t, spans).lines, got.lines)
	}
}
