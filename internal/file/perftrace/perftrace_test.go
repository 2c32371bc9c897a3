package perftrace

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata/perfdatatest"
	"sysreel/internal/symbol"
)

// The syscalls of amd64 that the tests make.
const (
	read, sigreturn, clone, execve = 0, 15, 56, 59
)

// transcript is a sink that also holds its source to the order of a call's methods.
type transcript struct {
	event.Sink
	t       *testing.T
	pending map[*event.Call]bool
	lines   []string
}

func (s *transcript) add(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *transcript) Begin(*event.Header)    { s.pending = map[*event.Call]bool{} }
func (s *transcript) Advance(uint64) error   { return nil }
func (s *transcript) Blocked(c *event.Call)  { s.add("%d blocked", c.TID) }
func (s *transcript) Note(n *event.Note)     { s.add("%s", n.Text) }
func (s *transcript) Loss(*event.Loss)       { s.add("loss") }
func (s *transcript) Sample(e *event.Sample) { s.add("%s %q", e.Source.Name, e.Raw) }

func (s *transcript) Enter(c *event.Call) {
	if s.pending[c] {
		s.t.Errorf("%+v is entered twice", c)
	}
	s.pending[c] = true
}

func (s *transcript) Finish(c *event.Call) {
	if !s.pending[c] {
		s.t.Errorf("%+v is not pending", c)
	}
	delete(s.pending, c)
	result := map[event.Outcome]string{event.Returned: fmt.Sprint(c.Ret), event.NoReturn: "?", event.Detached: "detached"}
	s.add("%d %s %s(%#x) = %s", c.TID, c.ABI, nameOf(c.ABI, c.Nr), c.Args[0], result[c.Outcome])
}

func (s *transcript) End(t *event.Totals) error {
	if len(s.pending) > 0 {
		s.t.Errorf("%d calls never end", len(s.pending))
	}
	s.add("%d events, maybe missed: %t", t.Events, t.MaybeMissed)
	return nil
}

func play(t *testing.T, data []byte, root string) ([]string, error) {
	f, err := samples.New(bytes.NewReader(data), "test.data", symbol.Sources{Root: root, Cache: root})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	trace, err := New(f)
	if err != nil {
		return nil, err
	}
	sink := &transcript{t: t}
	_, err = trace.Play(sink)
	return sink.lines, err
}

func story() []byte {
	b := &perfdatatest.Builder{PID: 1, TID: 1, Time: 1}
	entries, exits, other := b.Tracepoint("sys_enter", ""), b.Tracepoint("sys_exit", ""), b.Tracepoint("other", "")
	enter := func(tid uint32, nr int64, arg uint64) { b.TID = tid; b.Hit(entries, uint64(0), nr, [6]uint64{arg}) }
	leave := func(tid uint32, nr, ret int64) { b.TID = tid; b.Hit(exits, uint64(0), nr, ret) }
	b.Exec("demo")
	leave(1, execve, 0)
	enter(1, clone, 0x100)
	b.Fork(1, 2)
	leave(2, clone, 0)
	leave(1, clone, 2)
	enter(1, sigreturn, 0)
	leave(1, -1, -4)

	enter(1, read, 3)
	b.Lost(2)
	leave(1, read, 9)

	enter(1, read, 4)
	b.Time += event.BlockedAfter
	enter(2, execve, 0x1000)
	b.TID = 1
	b.Exit()
	b.Exec("old")
	b.Map(0xf7000000, 0x1000, "[vdso]")
	leave(1, 11, 0)
	b.Hit(other, "data")
	enter(1, 20, 0xffffffff_00000005)
	return b.File()
}

func TestPlay(t *testing.T) {
	got, err := play(t, story(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		"demo/1: execve returned 0; its entry is not in the file",
		"1 amd64 clone(0x100) = 2",
		"1 amd64 rt_sigreturn(0x0) = -4",
		"1 amd64 read(0x3) = ?",
		"loss",
		"demo/1: read returned 9; its entry is not in the file",
		"1 blocked",
		"1 amd64 read(0x4) = ?",
		"2 amd64 execve(0x1000) = 0",
		`test:other "data"`,
		"1 i386 getpid(0x5) = detached",
		"2 records were lost while test.data was recorded",
		"7 events, maybe missed: true",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzPlay(f *testing.F) {
	f.Add(story())
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) { _, _ = play(t, data, root) })
}
