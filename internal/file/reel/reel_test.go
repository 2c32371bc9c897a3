package reel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestMain(m *testing.M) {
	outputtest.Seed()
	m.Run()
}

// transcript is a sink that spells out every field that a reel keeps, and fails
// if the contract of a sink is broken.
type transcript struct {
	t       fataler
	lines   []string
	pending map[*event.Call]string
	ended   []string // the calls and samples
	totals  event.Totals
}

func (s *transcript) log(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func spellTask(t *event.Task, cpu uint16) string {
	return fmt.Sprintf("%q %d/%d cpu %d", t.Name(), t.PID, t.TID, cpu)
}

func spellSnapshot(s *event.Snapshot) (text string) {
	for _, r := range s.Regions {
		text += fmt.Sprintf(" [%#x form %d %q count %d %v %v %v]", r.Addr, r.Form, r.Data, r.Count, r.Cut, r.Fault, r.Uncounted)
	}
	for _, fd := range s.FDs {
		text += fmt.Sprintf(" [fd %d kind %d %q inode %d %v %v", fd.Number, fd.Kind, fd.Name, fd.Inode, fd.Deleted, fd.Cut)
		if k := fd.Socket; fd.Kind == event.Socket {
			text += fmt.Sprintf(" %d %d %d %x:%d %x:%d %d", k.Family, k.Type, k.Protocol, k.Local, k.LocalPort, k.Peer, k.PeerPort, k.PeerInode)
		}
		text += "]"
	}
	return text
}

func spellFrames(frames ...event.Frame) (text string) {
	for _, f := range frames {
		text += fmt.Sprintf(" [%#x %v %q+%d %q+%d%s %q:%d]", f.Addr, f.InKernel(), f.Symbol, f.Offset, f.Object, f.ObjectOffset, f.BuildID, f.File, f.Line)
	}
	return text
}

func spellEntry(c *event.Call) string {
	return fmt.Sprintf("%d %s cgroup %d %v origin %d uring %v %d nr %d %x%s stack %v%s", c.Entry, spellTask(&c.Task, c.CPU), c.Cgroup,
		c.ABI, c.Origin, c.Uring, c.UserData, c.Nr, c.Args, spellSnapshot(&c.In), c.Stack.Cut, spellFrames(c.Stack.Frames...))
}

func (s *transcript) Begin(h *event.Header) {
	s.pending = map[*event.Call]string{}
	s.log("begin %v %d %d", h.ABI, h.Start, h.UnixZero)
	for _, source := range h.Sources {
		s.log("source %q kind %d %q %d %d", source.Name, source.Kind, source.Format, source.Limit, source.MaxFrames)
	}
}

func (s *transcript) expect(c *event.Call, pending bool) {
	if _, is := s.pending[c]; is != pending {
		s.t.Fatalf("pending is %v for %s", is, spellEntry(c))
	}
}

func (s *transcript) Enter(c *event.Call) {
	s.expect(c, false)
	s.pending[c] = spellEntry(c)
	s.log("enter %s", s.pending[c])
}

func (s *transcript) Blocked(c *event.Call) {
	s.expect(c, true)
	s.log("blocked %s", spellEntry(c))
}

func (s *transcript) Finish(c *event.Call) {
	s.expect(c, true)
	delete(s.pending, c)
	s.log("finish %s; %d outcome %d ret %d%s", spellEntry(c), c.Exit, c.Outcome, c.Ret, spellSnapshot(&c.Out))
	s.ended = append(s.ended, s.lines[len(s.lines)-1])
	if c.Child != 0 {
		s.log("child %d", c.Child)
	}
	for _, r := range c.Why {
		s.log("why %#v", r)
	}
}

func (s *transcript) Discard(c *event.Call) {
	s.expect(c, true)
	delete(s.pending, c)
	s.log("discard %d", c.Entry)
}

func (s *transcript) Sample(e *event.Sample) {
	s.log("sample %d %s cgroup %d %s %q%s stack %v%s", e.Time, spellTask(&e.Task, e.CPU), e.Cgroup, e.Source.Name, e.Raw,
		spellFrames(e.Code, e.Data), e.Stack.Cut, spellFrames(e.Stack.Frames...))
	s.ended = append(s.ended, s.lines[len(s.lines)-1])
}

func (s *transcript) Span(e *event.Span) {
	own := *e
	own.Wait.FD = nil
	s.log("span %v %v", own, e.Wait.FD)
}

func (s *transcript) Signal(e *event.Signal) {
	s.log("signal %d %s %d %x", e.Time, spellTask(&e.Task, e.CPU), e.Number, e.Info)
	s.sender(e.Sender)
}

func (s *transcript) Exit(e *event.Exit) {
	s.log("exit %d %s %#x %v", e.Time, spellTask(&e.Task, e.CPU), e.Status, e.Process)
	s.sender(e.Sender)
}

func (s *transcript) sender(sender event.Sender) {
	if sender != (event.Sender{}) {
		s.log("sender %v", sender)
	}
}

func (s *transcript) Loss(l *event.Loss) {
	s.log("loss %d %d %d %v", l.Time, l.Events, l.Notices, l.MaybeMissed)
}

func (s *transcript) Note(n *event.Note)   { s.log("note %d %q", n.Time, n.Text) }
func (*transcript) Advance(uint64) error   { return nil }
func (*transcript) Summary(*event.Summary) {}

func (s *transcript) End(t *event.Totals) error {
	if s.totals = *t; len(s.pending) > 0 {
		s.t.Fatalf("%d calls are pending at the end", len(s.pending))
	}
	return nil
}

type fataler interface{ Fatalf(string, ...any) }

func live(t fataler, play func(event.Sink)) *transcript {
	s := &transcript{t: t}
	run(t, s, play)
	return s
}

func run(t fataler, s event.Sink, play func(event.Sink)) {
	s.Begin(&header)
	play(s)
	if err := s.End(&event.Totals{}); err != nil {
		t.Fatalf("%v", err)
	}
}

// record seals a chunk at each limit bytes.
func record(t fataler, limit int, play func(event.Sink)) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, Info{Syscalls: true, StringLimit: 128}, Machine{})
	w.limit = limit
	run(t, w, play)
	return file.Bytes()
}

func replay(t fataler, file []byte) (*transcript, *Reader) {
	r, err := Open(iotest.HalfReader(bytes.NewReader(file)))
	if err != nil {
		t.Fatalf("%v", err)
	}
	s := &transcript{t: t}
	if _, err := r.Play(s); err != nil {
		t.Fatalf("%v", err)
	}
	return s, r
}

func same(t fataler, want, got []string) {
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

const tickFormat = "name: tick\nID: 7\nformat:\n\tfield:void * fn;\toffset:0;\tsize:8;\tsigned:0;\n\nprint fmt: \"fn=%ps\", REC->fn\n"

var header = event.Header{ABI: abi.ARM64, Start: outputtest.Start - 1e6, UnixZero: outputtest.Header.UnixZero, Sources: []event.Source{
	{Name: "timer:tick", Format: tickFormat, Limit: 5, MaxFrames: 9},
	{Name: "majfault", Kind: event.MajorFault},
	{Name: "minfault", Kind: event.MinorFault},
	{Name: "cycles", Kind: event.Counter},
	{Name: "parse", Kind: event.Probe, Format: tickFormat},
	{Name: "parse__return", Kind: event.ProbeReturn, Format: tickFormat},
}}

// tour plays every kind of event, with every field set somewhere.
func tour(s event.Sink) {
	outputtest.Tour(s)
	task := outputtest.Task("sixteen-letters!", 200)
	kernel := event.Frame{Addr: 0xffffffff81000010, Kind: event.KernelFrame, Symbol: "tick", Offset: 16, Object: "[kernel.kallsyms]"}
	user := event.Frame{Addr: 0x401234, Symbol: "main", Offset: 4, Object: "/bin/app", ObjectOffset: 0x1234, File: "app.c", Line: 12}
	inlined, unnamed := event.Frame{Addr: 0x401234, Symbol: "step", Inlined: true}, event.Frame{Addr: 0x401300, Offset: 8, Bounded: true}

	c := outputtest.Call(task, 300e3, "sendto", 3, 0x1000, 2, 0, 0, 1<<64-1)
	c.CPU, c.Cgroup, c.Stack = 300, 77, event.Stack{Frames: []event.Frame{kernel, inlined, user, unnamed}, Cut: true}
	c.In.FDs = []event.FD{
		{Number: 3, Kind: event.Socket, Inode: 9, Socket: event.SocketInfo{
			Family: 2, Type: 1, Protocol: 6, LocalPort: 4000, PeerPort: 80, Local: [16]byte{192, 0, 2, 1}, Peer: [16]byte{192, 0, 2, 2}, PeerInode: 10}},
		{Number: -100, Name: []byte("/gone"), Deleted: true},
		{Number: 67, Name: []byte("tail"), Cut: true},
		{Number: 4, Kind: event.Anonymous, Name: []byte("[eventfd]")},
		{Number: 5, Kind: event.Namespace, Name: []byte("net"), Inode: 11},
	}
	c.In.Regions = []event.Region{{Addr: 0x1000, Fault: true}, {Addr: 0x2000, Form: event.Strings, Data: []byte("a\x00b"), Count: 9, Cut: true, Uncounted: true}}
	s.Enter(c)
	for i := range header.Sources {
		s.Sample(&event.Sample{
			Task: task, Time: c.Entry + uint64(i), CPU: 1, Source: &header.Sources[i], Cgroup: 77,
			Raw: le.AppendUint64(nil, kernel.Addr), Code: user, Data: event.Frame{Addr: uint64(i)}, Stack: c.Stack,
		})
	}
	// Memory that was not there at the entry is read again at the exit.
	c.In.Regions = append(c.In.Regions, event.Region{Addr: 0x1000, Data: []byte("hi")})
	c.Child = 201
	outputtest.Finish(s, c, 10, 2)
}

func TestAReplayIsTheLiveTrace(t *testing.T) {
	for _, limit := range []int{1, 100, chunkSize} {
		got, r := replay(t, record(t, limit, tour))
		same(t, live(t, tour).lines, got.lines)
		if want := (event.Totals{Events: 20, Lost: 3, LostNotices: 1, MaybeMissed: true}); got.totals != want || r.Flaws != nil {
			t.Errorf("totals %+v, flaws %q", got.totals, r.Flaws)
		}
	}
}

// A field that is added to an event must be added to the format, or be left out knowingly.
func TestTheFormatKnowsEveryField(t *testing.T) {
	for v, fields := range map[any]int{
		&event.Loss{}: 7, &event.Note{}: 2, &event.Region{}: 7, &event.FD{}: 8, &event.SocketInfo{}: 8, &event.Frame{}: 13,
		&event.Header{}: 8, &event.Source{}: 5, &event.Task{}: 6, &event.Call{}: 21, &event.Sample{}: 10, &event.Signal{}: 6, &event.Exit{}: 6,
		&event.Span{}: 18, &event.Wait{}: 11,
	} {
		if got := reflect.TypeOf(v).Elem().NumField(); got != fields {
			t.Errorf("%T has %d fields, and the format was written for %d", v, got, fields)
		}
	}
}

// busy plays n calls of four threads that overlap, and one that lasts throughout.
func busy(n int) func(event.Sink) {
	return func(s event.Sink) {
		long := outputtest.Call(outputtest.Task("waiter", 9), 0, "read", 0)
		long.In.FDs = []event.FD{{Name: []byte("/dev/tty")}}
		s.Enter(long)
		s.Blocked(long)
		var calls [4]*event.Call
		for i := range n + len(calls) {
			slot := &calls[i%len(calls)]
			if *slot != nil {
				outputtest.Finish(s, *slot, 4, int64(i))
			}
			if *slot = nil; i < n {
				*slot = outputtest.Call(outputtest.Task("worker", uint32(10+i%len(calls))), uint64(i+1), "write", 3, 0x1000, uint64(i))
				(*slot).In = event.Snapshot{FDs: []event.FD{{Number: 3, Name: []byte("/var/log/app")}}, Regions: []event.Region{{Addr: 0x1000, Data: fmt.Append(nil, i*i*i)}}}
				s.Enter(*slot)
			}
			if i%100 == 50 {
				s.Loss(&event.Loss{Events: 2})
			}
		}
		outputtest.Finish(s, long, uint64(n+10), 1)
	}
}

// isPart reports whether all of part is in whole, in order.
func isPart(part, whole []string) bool {
	for _, line := range part {
		at := slices.Index(whole, line)
		if at < 0 {
			return false
		}
		whole = whole[at+1:]
	}
	return true
}

func TestDamageIsSkippedAndCountedExactly(t *testing.T) {
	file := record(t, 500, busy(300))
	sound, _ := replay(t, file)
	start, last := bytes.Index(file, []byte(chunkSync+"\x02")), bytes.LastIndex(file, []byte(chunkSync))
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(start, last-1).Draw(t, "from")
		to := rapid.IntRange(from+1, min(from+1500, last)).Draw(t, "to")
		damaged := slices.Clone(file)
		switch rapid.IntRange(0, 2).Draw(t, "how") {
		case 0:
			damaged[from] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		case 1:
			copy(damaged[from:to], bytes.Repeat([]byte(chunkSync+"?"), to-from))
			damaged[from] = ^file[from]
		case 2:
			damaged = slices.Delete(damaged, from, to)
		}
		got, r := replay(t, damaged)
		if got.totals.Events+got.totals.Lost != sound.totals.Events+sound.totals.Lost || got.totals.MaybeMissed || !got.totals.Damaged {
			t.Fatalf("totals %+v, of %+v", got.totals, sound.totals)
		}
		if len(r.Flaws) == 0 || !isPart(got.ended, sound.ended) {
			t.Fatalf("flaws %q; or an event was shown that never happened", r.Flaws)
		}
	})
}

func TestEitherCopyOfTheInfoWillDo(t *testing.T) {
	file := record(t, chunkSize, tour)
	file[preambleSize+chunkHeaderSize+5] ^= 1
	if got, r := replay(t, file); len(r.Flaws) != 1 || got.totals.Events != 20 {
		t.Errorf("totals %+v, flaws %q", got.totals, r.Flaws)
	}
}

func TestACutFilePlaysItsWholeChunks(t *testing.T) {
	file := record(t, 500, busy(40))
	sound, _ := replay(t, file)
	shown := 0
	for n := bytes.Index(file, []byte(chunkSync+"\x02")); n < len(file); n += 7 {
		got, r := replay(t, file[:n])
		returned := slices.DeleteFunc(got.ended, func(line string) bool { return strings.Contains(line, "outcome 3") })
		same(t, sound.ended[:len(returned)], append([]string{}, returned...))
		if len(returned) < shown || len(r.Flaws) != 1 || !strings.Contains(r.Flaws[0], "is cut") || !got.totals.MaybeMissed {
			t.Fatalf("%d bytes: %d calls after %d, flaws %q", n, len(returned), shown, r.Flaws)
		}
		shown = len(returned)
	}
	if shown != len(sound.ended) {
		t.Errorf("all but the end has %d of %d calls", shown, len(sound.ended))
	}
}

func TestChunksOfAnotherReelOrTwiceAreNotPlayed(t *testing.T) {
	file, other := record(t, 500, busy(40)), record(t, 500, busy(80))
	sound, _ := replay(t, file)
	first, last := bytes.Index(file, []byte(chunkSync+"\x02")), bytes.LastIndex(file, []byte(chunkSync))
	for _, spliced := range [][]byte{slices.Concat(file[:last], other, file[last:]), slices.Concat(file[:last], file[first:]), slices.Concat(file, other)} {
		got, r := replay(t, spliced)
		if same(t, sound.ended, got.ended); len(r.Flaws) == 0 {
			t.Error("no flaw was reported")
		}
	}
}

func TestWhatIsNoReelIsRefused(t *testing.T) {
	file := record(t, chunkSize, tour)
	for data, want := range map[string]string{
		"": "empty", "0.000 read(fd: 0) = 1\n": "not a file of", magic + "\x02\x00\x00\x00": "version 2", string(file[:50]): "start of the file",
	} {
		if _, err := Open(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", data, err, want)
		}
	}
}

func TestLaterAdditionsAreSkipped(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file, Info{}, Machine{})
	run(t, w, func(s event.Sink) {
		w.write(w.packer.pack(nil, 99, []byte("an index")))
		w.prepare()
		w.add(200, 5, []byte("a new kind"))
		w.add(kindNote, 6, append(appendBytes(nil, "old"), "a new field"...))
	})
	if got, r := replay(t, file.Bytes()); r.Flaws != nil || got.lines[len(got.lines)-1] != `note 6 "old"` {
		t.Errorf("flaws %q after %q", r.Flaws, got.lines)
	}
}

func TestAnEventIsWrittenWithinASecond(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file, Info{}, Machine{})
	w.Begin(&header)
	tour(w)
	w.sealed = w.sealed.Add(-sealAfter)
	if err := w.Advance(1); err != nil || sealAfter >= time.Second {
		t.Fatal(err)
	}
	if got, _ := replay(t, file.Bytes()); got.totals.Events != 20 {
		t.Errorf("totals %+v", got.totals)
	}
}

func dump(t *testing.T, f *Flight) (*transcript, int) {
	var file bytes.Buffer
	events, err := f.Dump(&file)
	got, r := replay(t, file.Bytes())
	if err != nil || r.Flaws != nil || events != got.totals.Events {
		t.Fatalf("%v: %d events, totals %+v, flaws %q", err, events, got.totals, r.Flaws)
	}
	return got, file.Len()
}

// midway is a sink that calls a function when a call of that size begins.
type midway struct {
	event.Sink
	size uint64
	do   func()
}

func (m midway) Enter(c *event.Call) {
	if m.Sink.Enter(c); c.Args[2] == m.size {
		m.do()
	}
}

func TestAFlightHoldsTheNewestEventsWithTheirNames(t *testing.T) {
	const keep, calls = 8 << 10, 5000
	all := live(t, busy(calls)).ended
	f := NewFlight(keep, Info{}, Machine{})
	run(t, midway{f, calls / 2, func() {
		got, _ := dump(t, f)
		if lines := got.lines[1+len(header.Sources):]; !strings.Contains(lines[0], "overwritten") || !strings.Contains(lines[1], `"waiter"`) ||
			!strings.Contains(lines[1], "/dev/tty") || !strings.HasPrefix(lines[2], "blocked") {
			t.Errorf("the dump begins with %q", lines[:3])
		}
		const pending = 5
		returned := got.ended[:len(got.ended)-pending]
		same(t, all[calls/2-3-len(returned):calls/2-3], returned)
	}}, busy(calls))

	got, size := dump(t, f)
	same(t, all[len(all)-len(got.ended):], got.ended)
	if size < keep*3/4 || size > keep+1024 || len(got.ended) == len(all) {
		t.Errorf("%d events in %d bytes", len(got.ended), size)
	}
}

func TestTriggers(t *testing.T) {
	never := func(*event.Call) bool { return false }
	for want, trigger := range map[string]Trigger{
		`call failed with ENOENT in "cat" (100)`:       {Errno: 2},
		`call took 2ms in "cat" (100)`:                 {Duration: time.Millisecond},
		`call has not returned after 1s in "late" (5)`: {Duration: time.Second},
		`death by SIGSEGV in "a\x1b\n\xff" (101)`:      {Fatal: true},
		"no other signal":                              {Fatal: true, Signal: 6},
		"no other error":                               {Errno: 5},
		"no other call":                                {Errno: 2, Calls: never},
		"no shorter wait":                              {Duration: time.Hour},
	} {
		var reasons, wanted []string
		w := &Watch{Flight: NewFlight(MinKeep, Info{}, Machine{}), Triggers: []Trigger{trigger, trigger}, Name: func(*event.Call) string { return "call" }}
		w.Fire = func(reason string) { reasons = append(reasons, reason) }
		run(t, w, func(s event.Sink) {
			tour(s)
			s.Enter(outputtest.Call(outputtest.Task("late", 5), 1e6, "pause"))
			_ = s.Advance(outputtest.Start + 3e9)
		})
		if !strings.HasPrefix(want, "no ") {
			wanted = []string{"trigger: " + want}
		}
		same(t, wanted, reasons)
	}
}

func TestADurationTriggerWatchesCallsThatMayHang(t *testing.T) {
	for _, c := range []struct {
		name  string
		alter func(*event.Call)
		fires bool
	}{
		{"blocked before the attach", func(c *event.Call) { c.Origin = event.Before }, true},
		{"an io_uring operation", func(c *event.Call) { c.Uring = true }, true},
		{"one that succeeds in silence", func(c *event.Call) { c.Uring, c.Args[event.UringFlags] = true, 1<<6 }, false},
	} {
		fired := false
		w := &Watch{Flight: NewFlight(MinKeep, Info{}, Machine{}), Triggers: []Trigger{{Duration: time.Second}}, Name: func(*event.Call) string { return "call" }}
		w.Fire = func(string) { fired = true }
		run(t, w, func(s event.Sink) {
			call := outputtest.Call(outputtest.Task("late", 5), 1, "read")
			c.alter(call)
			s.Enter(call)
			_ = s.Advance(outputtest.Start + 3e9)
		})
		if fired != c.fires {
			t.Errorf("%s: fired is %v", c.name, fired)
		}
	}
}

// testdata/v1.reel must never be made again: it stands
// for the files that users have.
func TestVersion1StaysReadable(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.reel")
	want, wantErr := os.ReadFile("testdata/v1.txt")
	if err := errors.Join(err, wantErr); err != nil {
		t.Fatal(err)
	}
	r, err := Open(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	got := &symbolTranscript{&transcript{t: t}, r}
	if _, err := r.Play(got); err != nil || r.Flaws != nil {
		t.Fatal(err, r.Flaws)
	}
	same(t, strings.Split(strings.TrimSuffix(string(want), "\n"), "\n"), got.lines)
}

// symbolTranscript adds what a Reader is asked beside the events.
type symbolTranscript struct {
	*transcript
	r *Reader
}

func (s *symbolTranscript) Sample(e *event.Sample) {
	s.transcript.Sample(e)
	name, offset, _ := s.r.KernelSymbol(le.Uint64(e.Raw))
	s.log("symbol %s+%d, cgroup %s", name, offset, s.r.CgroupPath(e.Cgroup))
}

func (s *symbolTranscript) End(t *event.Totals) error {
	i := &s.r.Info
	s.log("kernel %s, types %q, limit %d, %v", i.Kernel, i.Types, i.StringLimit, []bool{i.Syscalls, i.Environment, i.Stacks, i.Cgroups, i.Runtimes, i.Filtered, i.OneThread})
	s.log("end %d %d %d %v", t.Events, t.Lost, t.LostNotices, t.MaybeMissed)
	return s.r.Tallies(func(t *event.Tally) { s.log("runtime %s %d %d", spellTask(&t.Task, 0), t.First, t.Total) })
}

func TestRecordingAndPlayingDoNotAllocateForEachCall(t *testing.T) {
	const calls = 200_000
	var file bytes.Buffer
	file.Grow(4 << 20)
	for what, do := range [...]func(){
		func() { recordLoad(&file, calls) },
		func() { playLoad(t, file.Bytes(), nothing{}) },
	} {
		if n := testing.AllocsPerRun(1, do); n > calls/100 {
			t.Errorf("step %d: %v allocations", what, n)
		}
	}
}

func recordLoad(file *bytes.Buffer, calls int) {
	file.Reset()
	w := NewWriter(file, Info{}, Machine{})
	w.Begin(&outputtest.Header)
	outputtest.NewLoad(1).Play(w, calls)
	_ = w.End(&event.Totals{}) // a Buffer takes every write
}

func playLoad(t testing.TB, file []byte, sink event.Sink) {
	r, err := Open(bytes.NewReader(file))
	if err == nil {
		_, err = r.Play(sink)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// nothing is a sink for calls alone.
type nothing struct{ event.Sink }

func (nothing) Begin(*event.Header)     {}
func (nothing) Enter(*event.Call)       {}
func (nothing) Finish(*event.Call)      {}
func (nothing) Advance(uint64) error    { return nil }
func (nothing) End(*event.Totals) error { return nil }

func BenchmarkRecord(b *testing.B) {
	w := NewWriter(io.Discard, Info{}, Machine{})
	w.Begin(&outputtest.Header)
	for load := outputtest.NewLoad(1); b.Loop(); {
		load.Play(w, 1)
	}
}

func BenchmarkPlay(b *testing.B) {
	var file bytes.Buffer
	recordLoad(&file, b.N)
	b.ResetTimer()
	playLoad(b, file.Bytes(), nothing{})
}
