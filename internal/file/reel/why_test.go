package reel

import (
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// Each reason and sender must stay with its own event, wherever a chunk ends.
func TestReasonsAndSendersAreReplayed(t *testing.T) {
	play := func(s event.Sink) {
		task := outputtest.Task("server", 7)
		explained, plain := outputtest.Call(task, 100, "chroot", 0), outputtest.Call(outputtest.Task("other", 8), 110, "chroot", 0)
		s.Enter(explained)
		s.Enter(plain)
		explained.Why = []event.Reason{{Kind: "capability", Text: "one"}, {Kind: "missing", Text: "two\xff", Afterwards: true}}
		outputtest.Finish(s, explained, 50, -1)
		outputtest.Finish(s, plain, 50, -1)
		for _, sender := range []event.Sender{
			{Kind: event.ProcessSender, Process: event.Party{PID: 9, Comm: [16]byte{'a'}}, Parent: event.Party{PID: 1, Comm: [16]byte{'b'}}},
			{}, {Kind: event.KernelSender}, {Kind: event.OOMKiller}, {},
		} {
			s.Signal(&event.Signal{Task: task, Time: plain.Exit, Number: 15, Sender: sender})
			s.Exit(&event.Exit{Task: task, Time: plain.Exit, Status: 15, Process: true, Sender: sender})
		}
	}
	for _, limit := range []int{1, 100, chunkSize} {
		got, _ := replay(t, record(t, limit, play))
		same(t, live(t, play).lines, got.lines)
	}
}
