package perfevent

import (
	"bytes"
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEchoes(t *testing.T) {
	var e echo
	for i, c := range []struct {
		raw          string
		stream, time uint64
		repeats      bool
	}{
		{"a", 1, 1000, false},
		{"a", 2, 1100, true},
		{"a", 1, 1200, false},
		{"a", 1, 1300, false},
		{"b", 2, 1400, false},
		{"b", 1, 1400 + echoWithin, false},
	} {
		if e.repeats([]byte(c.raw), c.stream, c.time) != c.repeats {
			t.Errorf("sample %d: want repeats=%t", i, c.repeats)
		}
	}
}

func TestRingJoinsARecordThatWraps(t *testing.T) {
	want := append([]byte{9, 0, 0, 0, 0, 0, 24, 0}, "sixteen of bytes"...)
	r := &Ring{data: make([]byte, 64), pos: 64 + 48, control: &unix.PerfEventMmapPage{Data_head: 64 + 48 + 24}}
	copy(r.data, want[copy(r.data[48:], want):])
	r.Begin()
	if got := r.Next(); !bytes.Equal(got, want) || r.Next() != nil {
		t.Errorf("got %q, want %q alone", got, want)
	}
	if r.Release(); r.control.Data_tail != r.control.Data_head {
		t.Errorf("the tail is at %d", r.control.Data_tail)
	}
}

func TestOnlyRingsOfSamplesAreCrowded(t *testing.T) {
	late := &cpu{side: channel{ring: &Ring{data: make([]byte, sideRing/8), end: 128}}, samples: channel{ring: &Ring{data: make([]byte, smallRing), end: 128}}}
	unsampled := &cpu{side: late.side}
	r := &Reader{cpus: []*cpu{unsampled, late}}
	if r.samplesCrowded() {
		t.Error("nearly empty rings are crowded")
	}
	if late.samples.ring.end = smallRing - 8; !r.samplesCrowded() {
		t.Error("a full ring of samples is not crowded")
	}
}

func TestSplitChain(t *testing.T) {
	words := func(w ...int64) []byte {
		b, _ := binary.Append(nil, le, w)
		return b
	}
	kernel, user := splitChain(words(unix.PERF_CONTEXT_KERNEL, -1<<30, -1<<31, unix.PERF_CONTEXT_USER, 0x1000))
	if !bytes.Equal(kernel, words(-1<<30, -1<<31)) || !bytes.Equal(user, words(0x1000)) {
		t.Errorf("kernel %x, user %x", kernel, user)
	}
}

func TestTermsOverrideStacks(t *testing.T) {
	dwarf := Stacks{Unwinding: DWARF, Frames: 9}
	for text, want := range map[string]Stacks{
		"a:b":                             dwarf,
		"a:b/max-stack=4,stack-size=64/k": {DWARF, 4, 64},
		"cs:u/call-graph=fp/":             {FramePointers, 9, 0},
		"a:*/max-stack=0/":                {},
	} {
		if s, err := Parse(text, dwarf); err != nil || s.Stacks != want {
			t.Errorf("%s: got %+v, %v", text, s.Stacks, err)
		}
	}
}
