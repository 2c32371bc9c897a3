package outputtest

import (
	"encoding/binary"
	"io"
	"testing"

	"sysreel/internal/event"
)

const tracepointFormat = `name: sched_wakeup
ID: 7
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;

	field:char comm[16];	offset:8;	size:16;	signed:0;
	field:int prio;	offset:24;	size:4;	signed:1;
	field:int target_cpu;	offset:28;	size:4;	signed:1;

print fmt: "comm=%s prio=%d", REC->comm, REC->prio
`

func samples() []*event.Sample {
	kernel := event.Frame{Addr: 0xffffffff81000010, Kind: event.KernelFrame, Symbol: "try_to_wake_up", Offset: 16, Object: "[kernel.kallsyms]"}
	named := event.Frame{Addr: 0x401234, Symbol: "std::vector<int>::at", Object: "/bin/a\x1b\xff", ObjectOffset: 0x1234, File: "a\n.cc", Line: 7}
	stripped := event.Frame{Addr: 0x7f0000002345, Object: "/lib/libc.so.6", ObjectOffset: 0x2345}
	unknown := event.Frame{Addr: 0x7ffd00000000}

	raw := binary.LittleEndian.AppendUint64(append(make([]byte, 8), "sh\x1b\x00------------"...), 120)
	all := []*event.Sample{
		{Source: &event.Source{Name: "sched:sched_wakeup", Format: tracepointFormat}, Raw: raw,
			Stack: event.Stack{Frames: []event.Frame{kernel, named, stripped, unknown}, Cut: true}},
		{Source: &event.Source{Name: "majfault", Kind: event.MajorFault}, Code: named, Data: named},
		{Source: &event.Source{Name: "minfault", Kind: event.MinorFault}, Code: kernel, Data: unknown},
		{Source: &event.Source{Name: "minfault", Kind: event.MinorFault}, Code: stripped, Data: stripped},
		{Source: &event.Source{Name: "cpu-clock", Kind: event.Counter}, Code: unknown},
	}
	for i, s := range all {
		s.Task, s.Time, s.CPU = Task("cat", 100), Start+uint64(i+1)*1e3, uint16(i*i*i*i*i)
	}
	return all
}

// SampleTour plays every kind of sample and frame, among calls with stacks and
// with arguments that are zero.
func SampleTour(s event.Sink) {
	cat, all := Task("cat", 100), samples()
	short, long := Call(cat, 0, "kill", 0, 15), Call(cat, 10, "read", 0, 0, 0)
	short.Stack.Frames, long.Stack.Frames = all[0].Stack.Frames[1:2], all[0].Stack.Frames[2:3]
	s.Enter(short)
	for _, sample := range all {
		s.Sample(sample)
	}
	Finish(s, short, 6, 0)
	s.Enter(long)
	s.Blocked(long)
	Finish(s, long, 200e3, 0)
	for _, c := range []*event.Call{
		Call(cat, 201e3, "openat", 1<<32-100, 0, 0), Call(cat, 202e3, "brk", 0), Call(cat, 203e3, "lseek", 3, 0, 0),
		Call(cat, 204e3, "mknod", 0, 0o10644),
	} {
		s.Enter(c)
		Finish(s, c, 1, -14)
	}
	s.Exit(&event.Exit{Task: cat, Time: Start + 205e6, CPU: 1, Process: true})
}

func checkSampleAllocations(t *testing.T, newSink NewSink) {
	s, all := newSink(io.Discard), samples()
	s.Begin(&Header)
	if n := testing.AllocsPerRun(100, func() {
		for _, sample := range all {
			s.Sample(sample)
		}
	}); n != 0 {
		t.Errorf("%v allocations in %d samples", n, len(all))
	}
}
