package capture

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/source/wire"
)

// fakeRing is a CPU's ring in ordinary memory, whose first record runs over its end.
func fakeRing(size uint64) *ring {
	return &ring{consumer: new(uint64), producer: new(uint64), data: make([]byte, size+64), size: size, offset: size - 8}
}

func (r *ring) produce(time uint64, busy bool) {
	frame := wire.Append(nil, wire.Header{Type: wire.Exit, Time: time}, nil, 0)
	if busy {
		frame[3] |= unix.BPF_RINGBUF_BUSY_BIT >> 24
	}
	at := r.offset
	if written := *r.producer; written > 0 {
		at = written - uint64(len(frame))
	}
	*r.producer += uint64(copy(r.data[at:], frame))
}

// drainOnce checks that no record follows a mark that is newer.
func drainOnce(t *testing.T, s *Session) (records int, lastMark uint64) {
	t.Helper()
	var stream bytes.Buffer
	s.shared = &bpfSharedState{}
	d := drainer{Session: s, w: &stream, gaps: newGaps(len(s.cpus))}
	if err := d.pass(); err != nil {
		t.Fatal(err)
	}
	for b := stream.Bytes(); len(b) > 0; {
		n := binary.LittleEndian.Uint32(b)
		r := wire.Record(b[wire.FrameHeader:][:n])
		b = b[wire.FrameSize(n):]
		if r.Time() < lastMark {
			t.Fatalf("time %d follows mark %d", r.Time(), lastMark)
		}
		if r.Type() == wire.Watermark {
			lastMark = r.Time()
		} else {
			records++
		}
	}
	return records, lastMark
}

func TestMarksHoldWhenWritersOvertake(t *testing.T) {
	s := &Session{rings: []*ring{fakeRing(1 << 20), fakeRing(1 << 20)}}
	random := rand.New(rand.NewPCG(1, 2))
	const n = 40_000
	for i := range uint64(n) {
		time := 1e6 + i
		if random.IntN(5000) == 0 {
			time -= random.Uint64N(i + 1)
		}
		s.rings[random.IntN(2)].produce(time, false)
	}
	if records, mark := drainOnce(t, s); records != n || mark < 1e6+n {
		t.Errorf("%d records and last mark %d", records, mark)
	}
}

func TestMarksWaitForAWriter(t *testing.T) {
	s := &Session{rings: []*ring{fakeRing(4096)}, cpus: make([]bpfCpuState, 2)}
	s.cpus[1].Writing[3] = 150
	s.rings[0].produce(100, false)
	s.rings[0].produce(200, false)
	if records, mark := drainOnce(t, s); records != 2 || mark != 150 {
		t.Errorf("%d records and last mark %d, want 2 and 150", records, mark)
	}
}

func TestMarksWaitForARecordBehindABusyOne(t *testing.T) {
	s := &Session{rings: []*ring{fakeRing(4096)}}
	s.rings[0].produce(100, false)
	s.rings[0].produce(300, true)
	s.rings[0].produce(200, false)
	if records, mark := drainOnce(t, s); records != 1 || mark > 200 {
		t.Errorf("%d records and last mark %d, want 1 and at most 200", records, mark)
	}
}
