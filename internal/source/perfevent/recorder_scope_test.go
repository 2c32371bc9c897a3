package perfevent

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// recordLog is a Writer that spells each record.
type recordLog struct {
	Writer
	lines []string
}

const testTrailer = 24

func (l *recordLog) Add(record []byte) {
	kind, text := "exit", []byte(nil)
	switch Record(record).Type() {
	case unix.PERF_RECORD_COMM:
		kind, text = "comm", record[headerSize+8:]
	case unix.PERF_RECORD_MMAP2:
		kind, text = "mmap", record[headerSize+64:]
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	l.lines = append(l.lines, fmt.Sprintf("at %d: %s %d %s", le.Uint64(record[len(record)-testTrailer+8:]), kind, le.Uint32(record[headerSize:]), text))
}

func TestScopeDescribesAProcessAsItWasWhenSampled(t *testing.T) {
	var log recordLog
	s := &scope{describer: describer{&log, testTrailer}, processes: map[uint32]*heldProcess{}}
	add := func(time uint64, typ uint32, misc uint16, fields any, text string) {
		s.add(s.record(typ, misc, fields, text, time), time)
	}
	exec := func(time uint64, pid uint32, name string) {
		add(time, unix.PERF_RECORD_COMM, unix.PERF_RECORD_MISC_COMM_EXEC, [2]uint32{pid, pid}, name)
		add(time+1, unix.PERF_RECORD_MMAP2, 0, mmap2{mmap: mmap{PID: pid}}, "/"+name)
	}
	fork := func(time uint64, pid, parent uint32) {
		add(time, unix.PERF_RECORD_FORK, 0, [4]uint32{pid, parent, pid, parent}, "")
	}
	// The rings are read one after the other, so none of this comes in order.
	exec(50, 2, "app")
	s.sampled(2, 40)
	fork(30, 2, 1)
	exec(10, 1, "launcher")
	exec(20, 1, "shell")
	exec(35, 3, "bystander")
	s.flush(45)
	add(60, unix.PERF_RECORD_EXIT, 0, [4]uint32{2, 1, 2, 1}, "")
	fork(70, 2, 3)
	exec(80, 2, "successor")
	s.flush(math.MaxUint64)
	if diff := cmp.Diff([]string{"at 39: comm 2 shell", "at 39: mmap 2 /shell", "at 50: comm 2 app", "at 51: mmap 2 /app", "at 60: exit 2 "}, log.lines); diff != "" {
		t.Error(diff)
	}
}

func TestScopeHoldsBoundedMappings(t *testing.T) {
	var p heldProcess
	d := describer{trailer: testTrailer}
	p.addMapping(d.record(unix.PERF_RECORD_MMAP2, 0, mmap2{mmap: mmap{Start: 1}}, "/program", 0))
	for range 10 * minCompactAt {
		p.addMapping(d.record(unix.PERF_RECORD_MMAP2, 0, mmap2{mmap: mmap{Start: 2}}, "/plugin", 0))
	}
	if len(p.mappings) > minCompactAt || !bytes.Contains(p.mappings[0], []byte("/program")) {
		t.Errorf("%d mappings, of which the first is %q", len(p.mappings), p.mappings[0])
	}
}
