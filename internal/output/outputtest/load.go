package outputtest

import (
	"io"
	"testing"

	"sysreel/internal/event"
)

// Load is a steady stream of calls, like that of a program that reads files.
type Load struct {
	calls   []*event.Call
	threads int
	now     uint64
	next    int
	pending []*event.Call
}

// NewLoad returns a load in which that many threads are in a call at any time.
func NewLoad(threads int) *Load {
	l := &Load{threads: threads, now: Start, pending: make([]*event.Call, threads)}
	const path = "/usr/share/common-licenses/Apache-2.0"
	file := []event.FD{{Number: 3, Name: []byte(path), Inode: 12}}
	data := []event.Region{{Addr: 0x7ffd12345678, Data: []byte("Licensed under the Apache License,\nVersion 2.0")}}
	size := uint64(len(data[0].Data))
	for i := range threads {
		t := Task("reader", 4000+uint32(i))
		open := Call(t, 0, "openat", 1<<32-100, 0x1000, 0x80000)
		open.In.Regions = []event.Region{{Addr: 0x1000, Form: event.String, Data: []byte(path)}}
		open.Out.FDs, open.Ret = file, 3
		read := Call(t, 0, "read", 3, data[0].Addr, 4096)
		read.In.FDs, read.Out.Regions, read.Ret = file, data, int64(size)
		write := Call(t, 0, "write", 1, data[0].Addr, size)
		write.In.FDs, write.In.Regions = []event.FD{{Number: 1, Kind: event.Pipe, Inode: 4711}}, data
		write.Ret = int64(size)
		closing := Call(t, 0, "close", 3)
		closing.In.FDs = file
		l.calls = append(l.calls, open, read, write, closing)
	}
	return l
}

// Play lets n calls finish and as many begin.
func (l *Load) Play(s event.Sink, n int) {
	for range n {
		thread := l.next % l.threads
		if c := l.pending[thread]; c != nil {
			c.Outcome, c.Exit = event.Returned, l.now
			s.Finish(c)
		}
		c := l.calls[thread*4+l.next/l.threads%4]
		c.Outcome, c.Entry, c.Mark = event.Pending, l.now+100, 0
		s.Enter(c)
		l.pending[thread] = c
		l.now += 1500
		l.next++
	}
}

// Benchmark measures decoding and printing, for each call.
func Benchmark(b *testing.B, newSink NewSink) {
	s := newSink(io.Discard)
	s.Begin(&Header)
	load := NewLoad(1)
	b.ReportAllocs()
	for b.Loop() {
		load.Play(s, 1)
	}
}

// CheckAllocations fails if a sink that has warmed up allocates at all.
func CheckAllocations(t *testing.T, newSink NewSink) {
	checkSampleAllocations(t, newSink)
	for _, threads := range []int{1, 8} {
		s := newSink(io.Discard)
		s.Begin(&Header)
		load := NewLoad(threads)
		// The count is the whole process's; the mean of several runs drops the runtime's strays.
		if n := testing.AllocsPerRun(8, func() { load.Play(s, 5000) }); n != 0 {
			t.Errorf("%d threads: %v allocations in 5000 calls", threads, n)
		}
	}
}
