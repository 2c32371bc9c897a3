package timeline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// quiet is a sink that does nothing.
type quiet struct{}

func (quiet) Begin(*event.Header)     {}
func (quiet) Enter(*event.Call)       {}
func (quiet) Blocked(*event.Call)     {}
func (quiet) Finish(*event.Call)      {}
func (quiet) Discard(*event.Call)     {}
func (quiet) Span(*event.Span)        {}
func (quiet) Signal(*event.Signal)    {}
func (quiet) Exit(*event.Exit)        {}
func (quiet) Sample(*event.Sample)    {}
func (quiet) Summary(*event.Summary)  {}
func (quiet) Loss(*event.Loss)        {}
func (quiet) Note(*event.Note)        {}
func (quiet) Advance(uint64) error    { return nil }
func (quiet) End(*event.Totals) error { return nil }

// journal is a sink that notes what it is told, naming calls by number.
type journal struct {
	quiet
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}
func (j *journal) Enter(c *event.Call)   { j.add("enter %d", c.Nr) }
func (j *journal) Blocked(c *event.Call) { j.add("blocked %d", c.Nr) }
func (j *journal) Discard(c *event.Call) { j.add("discard %d", c.Nr) }
func (j *journal) Loss(l *event.Loss)    { j.add("lost %d %t", l.Events, l.MaybeMissed) }
func (j *journal) Finish(c *event.Call) {
	result := map[event.Outcome]string{event.Returned: fmt.Sprint(c.Ret), event.NoReturn: "?", event.Detached: "detached"}[c.Outcome]
	for _, fd := range slices.Concat(c.In.FDs, c.Out.FDs) {
		result += " " + string(fd.Name)
	}
	j.add("%d = %s", c.Nr, result)
}

type h = wire.Header

func entry(header h, nr uint64, items ...byte) []byte {
	header.Type = wire.Entry
	return wire.Append(nil, header, items, 0, 0, nr<<32, 0)
}

func exit(header h, ret uint64, items ...byte) []byte {
	header.Type = wire.Exit
	return wire.Append(nil, header, items, ret)
}

func mark(time uint64) []byte { return wire.Append(nil, h{Type: wire.Watermark, Time: time}, nil) }

// path is an item that puts components, last first, into slot 7, or refers to that.
func path(components string) []byte {
	b := binary.LittleEndian.AppendUint32(make([]byte, 8), uint32(len(components)))
	kind := byte(3)
	if components == "" {
		kind = 4
	}
	return append(append(append(b, kind, 0, 7, 0), components...), make([]byte, -len(components)&7)...)
}

func missed(flags uint8, from, until uint64) []byte {
	return wire.Append(nil, h{Type: wire.Missed, Flags: flags, Time: from}, nil, until)
}

var stories = []struct {
	name    string
	records [][]byte
	want    string
}{
	{"an exit in an earlier ring", [][]byte{
		exit(h{Time: 20, TID: 1, CPU: 0}, 5), entry(h{Time: 10, TID: 1, CPU: 1}, 1),
	}, "enter 1; 1 = 5"},
	{"blocked once", [][]byte{
		entry(h{Time: 10, TID: 1}, 1), mark(50e6), mark(150e6), mark(250e6), exit(h{Time: 300e6, TID: 1}, 0),
	}, "enter 1; blocked 1; 1 = 0"},
	{"blocked at attach, and detached", [][]byte{
		entry(h{Time: 10, TID: 1, Writer: wire.AttachWriter, Flags: wire.Before}, 1),
		exit(h{Time: 20, TID: 1, Flags: wire.Detached}, 0),
	}, "enter 1; blocked 1; 1 = detached"},
	{"a loss stands at its place and counts once", [][]byte{
		entry(h{Time: 10, TID: 1}, 1), exit(h{Time: 11, TID: 1}, 0),
		entry(h{Time: 30, TID: 1, LostSoFar: 3}, 2), exit(h{Time: 31, TID: 1, LostSoFar: 3}, 0),
		wire.Append(nil, h{Type: wire.Lost, Time: 40}, nil, 3, 0),
	}, "enter 1; 1 = 0; lost 3 false; enter 2; 2 = 0"},
	{"a loss past 32 bits", [][]byte{
		wire.Append(nil, h{Type: wire.Lost, Time: 5}, nil, 1<<32+7, 0),
		entry(h{Time: 10, TID: 1, LostSoFar: 8}, 1), exit(h{Time: 11, TID: 1, LostSoFar: 8}, 0),
	}, "lost 4294967304 false; enter 1; 1 = 0"},
	{"a call whose exit was dropped is not shown", [][]byte{
		entry(h{Time: 10, TID: 1}, 1), entry(h{Time: 30, TID: 1, Seq: 1, LostSoFar: 1}, 2), exit(h{Time: 31, TID: 1, Seq: 1, LostSoFar: 1}, 0),
	}, "enter 1; lost 1 false; discard 1; enter 2; 2 = 0"},
	{"a skipped exit", [][]byte{
		entry(h{Time: 10, TID: 1}, 1), entry(h{Time: 30, TID: 1, Seq: 1, Flags: wire.ExitMissed}, 2), exit(h{Time: 31, TID: 1, Seq: 1}, 0),
	}, "enter 1; 1 = ?; enter 2; 2 = 0"},
	{"no pairing across skipped exits and entries", [][]byte{
		entry(h{Time: 10, TID: 1}, 1), entry(h{Time: 11, TID: 2}, 2), missed(wire.MissedEntries|wire.MissedExits, 15, 25),
		exit(h{Time: 20, TID: 1, Flags: wire.Switched}, 5), exit(h{Time: 21, TID: 2}, 6),
		entry(h{Time: 30, TID: 1}, 3), exit(h{Time: 31, TID: 1, Flags: wire.Switched}, 7),
	}, "enter 1; enter 2; lost 0 true; 1 = ?; 2 = 6; enter 3; 3 = 7"},
	{"a path outlasts its slot", [][]byte{
		exit(h{Time: 5, TID: 9}, 0, path("hosts\x00etc\x00")...),
		entry(h{Time: 10, TID: 1}, 1, path("")...), entry(h{Time: 11, TID: 2}, 2, path("tmp\x00")...),
		exit(h{Time: 12, TID: 1}, 0), exit(h{Time: 13, TID: 2}, 0, path("")...),
	}, "enter 1; enter 2; 1 = 0 /etc/hosts; 2 = 0 /tmp /tmp"},
}

func TestStories(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			var j journal
			stream := iotest.OneByteReader(bytes.NewReader(slices.Concat(story.records...)))
			totals, err := Run(stream, &event.Header{}, &j, Options{})
			if got := strings.Join(j.lines, "; "); got != story.want || err != nil {
				t.Errorf("got  %s, %v\nwant %s", got, err, story.want)
			}
			if want := strings.Count(story.want, "="); int(totals.Events) != want {
				t.Errorf("%d events, want %d", totals.Events, want)
			}
		})
	}
}

func TestMergeSortsStablyInBoundedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stream []byte
	var count uint32
	for now := uint64(1000); len(stream) < 20*readSize; now += 100 {
		for range random.IntN(40) {
			count++
			stream = append(stream, exit(h{Time: now + random.Uint64N(300), TID: count}, 0)...)
		}
		stream = append(stream, mark(now)...)
	}
	var last [2]uint64
	m := merger{watermark: func(uint64) error { return nil }, record: func(r wire.Record) error {
		key := [2]uint64{r.Time(), uint64(r.TID())}
		if slices.Compare(key[:], last[:]) <= 0 {
			return fmt.Errorf("%v follows %v", key, last)
		}
		last, count = key, count-1
		return nil
	}}
	if err := m.merge(bytes.NewReader(stream)); err != nil || count != 0 {
		t.Errorf("%d records missing, %v", count, err)
	}
	if cap(m.buf) > 4*readSize {
		t.Errorf("the buffer grew to %d bytes", cap(m.buf))
	}
}

func TestNoAllocationForACall(t *testing.T) {
	allocations := func(calls uint64) float64 {
		stream := entry(h{TID: 9}, 1, path("hosts\x00")...)
		for i := range calls {
			time := 1e4 * i
			stream = append(stream, slices.Concat(entry(h{Time: time, TID: 1}, 1, path("")...), exit(h{Time: time + 1, TID: 1}, 0), mark(time))...)
		}
		return testing.AllocsPerRun(2, func() { _, _ = Run(bytes.NewReader(stream), &event.Header{}, quiet{}, Options{}) })
	}
	if few, many := allocations(10_000), allocations(50_000); many > few+4 {
		t.Errorf("%v allocations for 10,000 calls, %v for 50,000", few, many)
	}
}

func FuzzStream(f *testing.F) {
	for _, story := range stories {
		f.Add(slices.Concat(story.records...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, err := Run(bytes.NewReader(stream), &event.Header{}, quiet{}, Options{})
		if err != nil && !errors.Is(err, wire.ErrMalformed) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Error(err)
		}
	})
}
