package perftrace

import (
	"bytes"
	"testing"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata/perfdatatest"
	"sysreel/internal/symbol"
)

type identities struct {
	event.Ignore
	seen map[event.Identity]int
}

func (s identities) Enter(c *event.Call) { s.seen[c.Process()]++ }

func TestAReusedPIDIsAnotherProcess(t *testing.T) {
	b := &perfdatatest.Builder{PID: 1, TID: 1, Time: 1}
	entries := b.Tracepoint("sys_enter", "")
	b.Tracepoint("sys_exit", "")
	call := func(pid uint32) {
		b.PID, b.TID = pid, pid
		b.Hit(entries, uint64(0), int64(read), [6]uint64{})
	}
	for range 2 {
		call(1)
		b.Fork(2, 2)
		call(2)
		call(2)
	}
	f, err := samples.New(bytes.NewReader(b.File()), "test.data", symbol.Sources{Root: t.TempDir(), Cache: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	sink := identities{seen: map[event.Identity]int{}}
	trace, err := New(f)
	if err == nil {
		_, err = trace.Play(sink)
	}
	if err != nil || len(sink.seen) != 3 {
		t.Errorf("processes %v, want 3 (%v)", sink.seen, err)
	}
}
