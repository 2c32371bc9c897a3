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

// pieceSize bounds how much of a ring goes out between two marks, and so what
// the timeline has to hold.
const pieceSize = 128 << 10

// ring reads a BPF ring buffer through its mapping, many records at a time.
// ringbuf.Reader takes a lock and makes a copy for each.
type ring struct {
	consumer, producer *uint64
	data               []byte

	pieces []piece // found by scan
	next   int     // the first that is not yet written
}

type piece struct {
	end    uint64
	oldest uint64 // of the records in this piece and all after it
}

func (s *Session) mapRing(name string, size int) (*ring, error) {
	page := os.Getpagesize()
	consumer, err := s.mmap(name, 0, page, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return nil, err
	}
	producer, err := s.mmap(name, page, page+size, unix.PROT_READ)
	if err != nil {
		return nil, err
	}
	return &ring{
		consumer: (*uint64)(unsafe.Pointer(&consumer[0])),
		producer: (*uint64)(unsafe.Pointer(&producer[0])),
		data:     producer[page:],
	}, nil
}

func (r *ring) at(pos uint64) unsafe.Pointer {
	return unsafe.Pointer(&r.data[pos&uint64(len(r.data)-1)])
}

// scan cuts what the ring holds into pieces. It reports whether those have all
// its finished records: none lies behind one that is still being written.
func (r *ring) scan() (all bool) {
	r.pieces, r.next, all = r.pieces[:0], 0, true
	pos, end := load(r.consumer), load(r.producer)
	start, oldest := pos, uint64(math.MaxUint64)
	for pos < end {
		n := atomic.LoadUint32((*uint32)(r.at(pos)))
		next := pos + uint64(wire.FrameSize(n&^unix.BPF_RINGBUF_BUSY_BIT))
		if n&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			all = next >= end
			break
		}
		oldest = min(oldest, *(*uint64)(r.at(pos + wire.FrameHeader)))
		if pos = next; pos-start >= pieceSize {
			r.pieces = append(r.pieces, piece{pos, oldest})
			start, oldest = pos, math.MaxUint64
		}
	}
	if pos > start {
		r.pieces = append(r.pieces, piece{pos, oldest})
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
	pos, end := load(r.consumer), r.pieces[r.next].end
	r.next++
	for pos < end {
		b := r.data[pos&uint64(len(r.data)-1):]
		n, err := w.Write(b[:min(uint64(len(b)), end-pos)])
		if err != nil {
			return err
		}
		pos += uint64(n)
	}
	store(r.consumer, end)
	return nil
}
