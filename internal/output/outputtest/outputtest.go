// Package outputtest builds traces by hand, for the tests and benchmarks of the
// output formats.
package outputtest

import (
	"encoding/binary"
	"flag"
	"io"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// Start is the time of each trace's first event.
const Start = 5e9

// Header puts Start at 1700000000 in Unix time, which is 22:13:20 UTC.
var Header = event.Header{ABI: abi.AMD64, Start: Start - 1e6, UnixZero: 1700000000e9 - Start}

// NewSink makes a sink of one format.
type NewSink func(w io.Writer) event.Sink

// Seed makes property tests repeat themselves, unless -rapid.seed is given. It is
// for TestMain.
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Hostile generates text with much in it that needs escaping.
func Hostile() *rapid.Generator[[]byte] {
	piece := rapid.OneOf(
		rapid.SliceOfN(rapid.Byte(), 0, 12),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
		rapid.Map(rapid.SampledFrom([]string{
			"\x00", "7", "8", `\`, `"`, "<", ">", "\n", "\x1b[2J", "\x7f", "\xff", "\xe2\x80",
			"\u009b", "\u202e", "\u2066", "\u2028", "é", "plain text, and long",
		}), func(s string) []byte { return []byte(s) }),
	)
	return rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces [][]byte) []byte { return slices.Concat(pieces...) })
}

// Task returns the leader of a process.
func Task(comm string, pid uint32) event.Task {
	t := event.Task{PID: pid, TID: pid}
	copy(t.Comm[:], comm)
	return t
}

// Call returns a pending amd64 call, entered us microseconds after Start.
func Call(t event.Task, us uint64, name string, args ...uint64) *event.Call {
	c := &event.Call{Task: t, Nr: Number(abi.AMD64, name), Entry: Start + us*1e3}
	copy(c.Args[:], args)
	return c
}

// Number returns the number of a syscall.
func Number(id abi.ID, name string) int32 { return int32(slices.Index(id.Syscalls(), name)) }

// Finish lets c return after us microseconds.
func Finish(s event.Sink, c *event.Call, us uint64, ret int64) {
	c.Outcome, c.Ret, c.Exit = event.Returned, ret, c.Entry+us*1e3
	s.Finish(c)
}

// Render returns what a sink writes for the events that play gives it.
func Render(newSink NewSink, totals event.Totals, play func(event.Sink)) string {
	var out strings.Builder
	s := newSink(&out)
	s.Begin(&Header)
	play(s)
	if err := s.End(&totals); err != nil {
		panic(err) // a Builder takes every write
	}
	return out.String()
}

// TourTotals closes Tour.
var TourTotals = event.Totals{Events: 13, Lost: 3, LostNotices: 1, MaybeMissed: true}

// Tour plays every kind of event, and every way for a call to begin and end.
func Tour(s event.Sink) {
	cat, odd := Task("cat", 100), Task("a\x1b\n\xff", 101)
	hosts := []event.FD{{Number: 3, Name: []byte("/etc/hosts"), Inode: 12}}
	run := func(c *event.Call, us uint64, ret int64) {
		s.Enter(c)
		Finish(s, c, us, ret)
	}
	path := func(c *event.Call, addr uint64, text string) *event.Call {
		c.In.Regions = []event.Region{{Addr: addr, Form: event.String, Data: []byte(text)}}
		return c
	}

	waiting := Call(odd, 0, "read", 0, 0x2000, 64)
	waiting.Origin = event.Before
	waiting.In.FDs = []event.FD{{Number: 0, Kind: event.Pipe, Inode: 123}}
	s.Enter(waiting)
	s.Blocked(waiting)

	const cwd, cloexec = 1<<32 - 100, 0x80000
	open := path(Call(cat, 10, "openat", cwd, 0x1000, cloexec), 0x1000, "/etc/hosts")
	open.Out.FDs = hosts
	run(open, 5, 3)
	run(path(Call(cat, 20, "chdir", 0x1000), 0x1000, "no\x1b\xff"), 12, -2)

	waiting.Out.Regions = []event.Region{{Addr: 0x2000, Data: []byte("hi\n")}}
	Finish(s, waiting, 40, 3)

	compat := Call(cat, 50, "getpid")
	compat.ABI, compat.Nr = abi.I386, Number(abi.I386, "getpid")
	run(compat, 1, 100)

	refused := Call(cat, 60, "getppid")
	refused.Origin = event.Unseen
	run(refused, 0, -1)

	const uringClose = 19
	op := &event.Call{Task: cat, Uring: true, Nr: uringClose, UserData: 7, Entry: Start + 70e3, Args: [6]uint64{event.UringFD: 3}}
	op.In.FDs = hosts
	run(op, 2, 0)

	run(Call(cat, 80, "poll", 0, 0, 5), 2000, -516)
	signal := &event.Signal{Task: cat, Time: Start + 2090e3, Number: 11}
	binary.LittleEndian.PutUint32(signal.Info[0:], 11)
	binary.LittleEndian.PutUint32(signal.Info[8:], 1)
	binary.LittleEndian.PutUint64(signal.Info[16:], 8)
	s.Signal(signal)
	run(Call(cat, 2100, "restart_syscall", uint64(Number(abi.AMD64, "poll"))+1), 3, -4)

	dropped := Call(cat, 2110, "getuid")
	s.Enter(dropped)
	s.Discard(dropped)
	s.Loss(&event.Loss{Time: Start + 2120e3, Events: 3, Notices: 1, MaybeMissed: true})
	s.Note(&event.Note{Time: Start + 2130e3, Text: "still following\n1 process"})

	unknown := Call(cat, 2140, "", 1)
	unknown.Nr = 999
	run(unknown, 1, -38)

	killed := Call(odd, 2150, "read", 0, 0x2000, 64)
	s.Enter(killed)
	killed.Outcome, killed.Exit = event.NoReturn, Start+2160e3
	s.Finish(killed)
	s.Exit(&event.Exit{Task: odd, Time: killed.Exit, Status: 0x80 | 11, Process: true})

	thread := cat
	thread.TID = 102
	s.Exit(&event.Exit{Task: thread, Time: Start + 2170e3, Status: 3 << 8})

	long, short := Call(cat, 2180, "pause"), Call(Task("sh", 103), 200e3, "pause")
	s.Enter(long)
	s.Blocked(long)
	s.Enter(short)
	for _, c := range []*event.Call{long, short} {
		c.Outcome = event.Detached
		s.Finish(c)
	}
	run(Call(Task("true", 104), 200e3, "getppid"), 1, 103)
}
