package capture

import (
	"io"
	"math"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/source/wire"
)

func load(p *uint64) uint64     { return atomic.LoadUint64(p) }
func store(p *uint64, v uint64) { atomic.StoreUint64(p, v) }

// pieceSize bounds how much of a ring goes out between two watermarks, and so what
// the timeline has to hold.
const pieceSize = 128 << 10

// ring reads the shared ring or a CPU's through its mapping, many records at a time.
// ringbuf.Reader takes a lock and makes a copy for each.
type ring struct {
	// consumer and producer count the bytes that have been taken and written.
	consumer, producer *uint64
	// A record starts within the first size bytes of data, and can run on past them.
	// In the shared ring, what follows those is a second view of the same memory. In a
	// CPU's it is spare room, and the record after such a one starts at 0.
	data     []byte
	size     uint64
	mirrored bool
	offset   uint64 // in data, of the first record that is not yet written

	pieces []piece // found by scan
	next   int     // the first that is not yet written
}

// A piece is some whole records that lie side by side.
type piece struct {
	size   uint64
	oldest uint64 // of the records in this piece and all after it
}

func (s *Session) mapRings(l layout) error {
	page, size := os.Getpagesize(), int(l.sharedRing)
	consumer, err := s.mmap(bpfMapSharedRing, 0, page, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return err
	}
	producer, err := s.mmap(bpfMapSharedRing, page, page+size+min(size, wire.MaxSize+page), unix.PROT_READ)
	if err != nil {
		return err
	}
	s.rings = []*ring{{
		consumer: (*uint64)(unsafe.Pointer(&consumer[0])),
		producer: (*uint64)(unsafe.Pointer(&producer[0])),
		data:     producer[page:], size: l.sharedRing, mirrored: true,
	}}
	if l.cpuRing == 0 {
		return nil
	}

	first := l.ringStart(0)
	arena, err := s.mmap(arenaMap, int(first), int(l.arenaLimit()-first), unix.PROT_READ)
	if err != nil {
		return err
	}
	for i, cpu := range l.online {
		c := &s.cpus[cpu]
		c.RingStart = l.ringStart(i)
		s.rings = append(s.rings, &ring{
			consumer: &c.Consumed, producer: &c.Produced,
			data: arena[c.RingStart-first : l.ringStart(i+1)-first], size: l.cpuRing,
		})
	}
	return nil
}

// wrap returns where the record starts that follows one which ends at end.
func (r *ring) wrap(end uint64) uint64 {
	switch {
	case end < r.size:
		return end
	case r.mirrored:
		return end - r.size
	}
	return 0
}

// halfFull reports whether the drainer has fallen behind.
func (r *ring) halfFull() bool { return load(r.producer)-load(r.consumer) > r.size/2 }

// scan cuts what the ring holds into pieces. It reports whether those have all
// its finished records: none lies behind one that is still being written.
func (r *ring) scan() (all bool) {
	r.pieces, r.next, all = r.pieces[:0], 0, true
	start, left, busy := r.offset, load(r.producer)-load(r.consumer), false
	for left > 0 && !busy {
		at, end, oldest := start, min(start+left, start+pieceSize, r.size), uint64(math.MaxUint64)
		for at < end {
			frame := unsafe.Pointer(&r.data[at])
			n := atomic.LoadUint32((*uint32)(frame))
			next := at + uint64(wire.FrameSize(n&^unix.BPF_RINGBUF_BUSY_BIT))
			if busy = n&unix.BPF_RINGBUF_BUSY_BIT != 0; busy {
				all = next >= start+left
				break
			}
			oldest, at = min(oldest, *(*uint64)(unsafe.Add(frame, wire.FrameHeader))), next
		}
		if at > start {
			r.pieces = append(r.pieces, piece{at - start, oldest})
		}
		start, left = r.wrap(at), left-(at-start)
	}
	for i := len(r.pieces) - 2; i >= 0; i-- {
		r.pieces[i].oldest = min(r.pieces[i].oldest, r.pieces[i+1].oldest)
	}
	return all
}

// oldest is the time of the oldest record that is scanned but not written.
func (r *ring) oldest() uint64 {
	if r.next == len(r.pieces) {
		return math.MaxUint64
	}
	return r.pieces[r.next].oldest
}

// writePiece writes the next piece and gives its room back to the kernel.
func (r *ring) writePiece(w io.Writer) error {
	size := r.pieces[r.next].size
	r.next++
	if _, err := w.Write(r.data[r.offset:][:size]); err != nil {
		return err
	}
	r.offset = r.wrap(r.offset + size)
	atomic.AddUint64(r.consumer, size)
	return nil
}
