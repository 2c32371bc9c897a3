package selection

import (
	"slices"
	"testing"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/capture"
)

// finished is a sink that keeps the thread of each finished call.
type finished struct {
	event.Ignore
	tids []uint32
}

func (f *finished) Finish(c *event.Call) { f.tids = append(f.tids, c.TID) }

func TestADurationKeepsLongCallsThatDidNotReturn(t *testing.T) {
	calls := []struct {
		name    string
		entry   uint64
		outcome event.Outcome
	}{{"read", 0, event.Returned}, {"read", 0, event.Detached}, {"read", 0, event.NoReturn}, {"exit_group", 0, event.NoReturn}, {"read", 95, event.Detached}}
	for name, c := range map[string]struct {
		selection Selection
		want      []uint32
	}{
		"alone":         {Selection{Result: capture.Filter{MinDuration: 10}}, []uint32{0, 1, 2}},
		"with a result": {Selection{Result: capture.Filter{MinDuration: 10, Success: true}}, []uint32{0}},
		"with a status": {Selection{Result: capture.Filter{MinDuration: 10}, Statuses: new(Detached)}, []uint32{1}},
		// What is pending at the timeout is measured up to the timeout.
		"long by the timeout":   {Selection{Result: capture.Filter{MinDuration: 50}, Timeout: 96 * time.Nanosecond}, []uint32{0, 1, 2}},
		"long only beyond that": {Selection{Result: capture.Filter{MinDuration: 98}, Timeout: 96 * time.Nanosecond}, nil},
	} {
		r, err := c.selection.Recorded(Recording{HasSyscall: func(string) bool { return true }, Decoder: decode.New(decode.Options{})})
		if err != nil {
			t.Fatal(err)
		}
		var got finished
		sink, pending := Choose(&got, r.Choice), make([]event.Call, len(calls))
		for i, call := range calls {
			pending[i] = event.Call{Task: event.Task{TID: uint32(i)}, ABI: abi.Native, Nr: int32(slices.Index(abi.Native.Syscalls(), call.name)), Entry: call.entry}
			sink.Enter(&pending[i])
		}
		for i, call := range calls {
			pending[i].Outcome, pending[i].Exit = call.outcome, 100
			sink.Finish(&pending[i])
		}
		if !slices.Equal(got.tids, c.want) {
			t.Errorf("%s: got %v, want %v", name, got.tids, c.want)
		}
	}
}

func TestParseSignals(t *testing.T) {
	for list, want := range map[string]Signals{"none": 0, "!none": ^Signals(0), "!all": 0, "hup,SIGINT,64": 1<<63 | 3, "!1": ^Signals(1)} {
		if got, err := ParseSignals(list); got != want || err != nil {
			t.Errorf("%s: got %#x, %v", list, got, err)
		}
	}
	for _, list := range []string{"", "0", "65", "int,", "SIG"} {
		if _, err := ParseSignals(list); err == nil {
			t.Errorf("%q is accepted", list)
		}
	}
}
