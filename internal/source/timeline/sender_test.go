package timeline

import (
	"encoding/binary"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

func TestASenderIsNamedOnlyIfItIsCertain(t *testing.T) {
	task := event.Task{PID: 7, TID: 7}
	// A sender outside the target's PID namespace leaves 0 in the siginfo.
	send := func(s *senders, number int32, from, inInfo uint32) {
		s.sent(wire.Sending{To: task.Process(), Signal: number, PID: inInfo, Sender: event.Sender{Kind: event.ProcessSender, Process: event.Party{PID: from}}})
	}
	deliver := func(s *senders, number int32, inInfo uint32) event.Sender {
		signal := event.Signal{Task: task, Number: number}
		binary.LittleEndian.PutUint32(signal.Info[16:], inInfo)
		s.delivered(&signal)
		return signal.Sender
	}
	for name, c := range map[string]struct {
		play func(*senders) event.Sender
		want uint32
	}{
		"told apart by the siginfo": {func(s *senders) event.Sender { send(s, 40, 1, 1); send(s, 40, 2, 2); return deliver(s, 40, 2) }, 2},
		"not told apart":            {func(s *senders) event.Sender { send(s, 40, 1, 0); send(s, 40, 2, 0); return deliver(s, 40, 0) }, 0},
		"never queued twice":        {func(s *senders) event.Sender { send(s, 15, 1, 0); send(s, 15, 2, 0); return deliver(s, 15, 0) }, 2},
		"delivered already":         {func(s *senders) event.Sender { send(s, 15, 1, 1); deliver(s, 15, 1); return deliver(s, 15, 1) }, 0},
		"forgotten": {func(s *senders) event.Sender {
			send(s, 40, 1, 0)
			for range maxInbox {
				send(s, 40, 2, 0)
			}
			return deliver(s, 40, 0)
		}, 0},
		"the first to kill": {func(s *senders) event.Sender {
			send(s, sigkill, 1, 1)
			send(s, sigkill, 2, 2)
			exit := event.Exit{Task: task, Status: sigkill, Process: true}
			s.ended(&exit, false)
			return exit.Sender
		}, 1},
	} {
		if got := c.play(&senders{}).Process.PID; got != c.want {
			t.Errorf("%s: the sender is %d, want %d", name, got, c.want)
		}
	}
}
