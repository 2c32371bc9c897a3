package perfevent

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ring is a buffer to which events of one CPU write. It belongs to an event of
// its own, so it can be made before those, and for a CPU that is offline.
type Ring struct {
	owner   *Event
	mapping []byte
	control *unix.PerfEventMmapPage
	data    []byte

	pos, end uint64
	joined   []byte // a record that wraps round
	tight    bool
}

// Record is a record of a perf ring, with its header.
type Record []byte

const headerSize = 8

// Type is one of PERF_RECORD_*.
func (r Record) Type() uint32 { return le.Uint32(r) }

// Misc holds PERF_RECORD_MISC_* flags.
func (r Record) Misc() uint16 { return le.Uint16(r[4:]) }

// errLocked is the kernel's refusal to lock more memory.
var errLocked = errors.New("over the limit of locked memory: give a smaller -m, or raise ulimit -l or kernel.perf_event_mlock_kb")

// NewRing makes a ring of that many bytes, a power of two and at least a page.
// Its descriptor becomes readable each time that another quarter is filled.
func NewRing(cpu, size int) (*Ring, error) { return newRing(cpu, size, Clock{}) }

// newRing makes a ring for the events that have that clock.
func newRing(cpu, size int, clock Clock) (*Ring, error) {
	attr := dummy()
	attr.Bits |= unix.PerfBitWatermark
	attr.Wakeup = uint32(size / 4)
	owner, err := OpenEvent(attr, Where{Task: os.Getpid(), CPU: cpu, Clock: clock})
	if err != nil {
		return nil, fmt.Errorf("open perf ring: %w", explain(err, &attr))
	}
	return mapRing(owner, size)
}

// mapRing gives an event a ring, which then owns it. If that fails, the event is closed.
func mapRing(owner *Event, size int) (*Ring, error) {
	page := os.Getpagesize()
	mapping, err := unix.Mmap(owner.fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		owner.Close()
		if errors.Is(err, unix.EPERM) {
			err = errLocked
		}
		return nil, fmt.Errorf("map perf ring of %d KiB: %w", size>>10, err)
	}
	return &Ring{owner: owner, mapping: mapping, control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0])), data: mapping[page:]}, nil
}

// FD is the descriptor to wait on.
func (r *Ring) FD() int { return r.owner.fd }

// Begin limits Next to the records that the ring holds now.
func (r *Ring) Begin() { r.end = atomic.LoadUint64(&r.control.Data_head) }

// crowded reports whether, at Begin, the ring may have had no room for a record.
func (r *Ring) crowded() bool { return r.end-r.pos+math.MaxUint16 > uint64(len(r.data)) }

// Next returns a record, valid until the next call or Release, or nil at the end.
func (r *Ring) Next() Record {
	if r.pos >= r.end {
		return nil
	}
	// Records are multiples of 8 bytes, so a header is always in one piece.
	b := r.data[r.pos&uint64(len(r.data)-1):]
	size := max(int(le.Uint16(b[6:])), headerSize)
	r.pos += uint64(size)
	if size <= len(b) {
		return b[:size]
	}
	r.joined = append(append(r.joined[:0], b...), r.data[:size-len(b)]...)
	return r.joined
}

// Release gives the kernel back the room of what Next has returned.
func (r *Ring) Release() {
	const maxSideRecord = 2 * unix.PathMax
	tail := atomic.SwapUint64(&r.control.Data_tail, r.pos)
	r.tight = r.tight || atomic.LoadUint64(&r.control.Data_head)-tail+maxSideRecord > uint64(len(r.data))
}

// wasTight reports whether the ring may have had no room for a side-band record,
// between the Release before its last call and the last Release.
func (r *Ring) wasTight() (tight bool) {
	tight, r.tight = r.tight, false
	return tight
}

// Close frees the ring.
func (r *Ring) Close() {
	_ = unix.Munmap(r.mapping)
	r.owner.Close()
}
