package timeline

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"sysreel/internal/source/wire"
)

// readSize is the least that a read has room for.
const readSize = 256 << 10

// A run is a stretch of the buffer whose records are in time order. Each piece
// of a ring is one run, or a few where writers overtook one another.
type run struct {
	time     uint64 // of the record at pos
	pos, end int
}

func (a *run) before(b *run) bool {
	return a.time < b.time || a.time == b.time && a.pos < b.pos
}

// merger puts a stream's records into time order, holding each until a watermark
// passes it. Records of the same time keep their order.
type merger struct {
	buf     []byte
	scanned int    // bytes of buf that are sorted into runs, or done with
	runs    []run  // a heap
	open    run    // the run that is still growing, if pos < end
	last    uint64 // the time of its last record

	record    func(wire.Record) error
	watermark func(now uint64) error
}

// merge reads r to its end, which releases all that is held.
func (m *merger) merge(r io.Reader) error {
	for {
		m.makeRoom()
		n, readErr := r.Read(m.buf[len(m.buf) : len(m.buf)+readSize])
		m.buf = m.buf[:len(m.buf)+n]
		if err := m.scan(); err != nil {
			return err
		}
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case m.scanned < len(m.buf):
			return io.ErrUnexpectedEOF
		default:
			return m.release(math.MaxUint64)
		}
	}
}

func (m *merger) scan() error {
	for len(m.buf)-m.scanned >= wire.FrameHeader {
		at := m.scanned
		n := binary.LittleEndian.Uint32(m.buf[at:])
		if n > wire.MaxSize {
			return wire.ErrMalformed
		}
		end := at + wire.FrameSize(n)
		if end > len(m.buf) {
			break
		}
		r := wire.Record(m.buf[at+wire.FrameHeader:][:n])
		if !r.Valid() {
			return wire.ErrMalformed
		}
		m.scanned = end

		time := r.Time()
		if r.Type() == wire.Watermark {
			if err := m.release(time); err != nil {
				return err
			}
			if err := m.watermark(time); err != nil {
				return err
			}
			continue
		}
		if time < m.last {
			m.closeRun()
		}
		if m.open.pos == m.open.end {
			m.open = run{time: time, pos: at}
		}
		m.open.end, m.last = end, time
	}
	return nil
}

func (m *merger) closeRun() {
	if m.open.pos == m.open.end {
		return
	}
	m.runs = append(m.runs, m.open)
	m.open = run{}
	for i := len(m.runs) - 1; i > 0 && m.runs[i].before(&m.runs[(i-1)/2]); i = (i - 1) / 2 {
		m.runs[i], m.runs[(i-1)/2] = m.runs[(i-1)/2], m.runs[i]
	}
}

// release hands on the records that are older than limit.
func (m *merger) release(limit uint64) error {
	m.closeRun()
	for len(m.runs) > 0 && m.runs[0].time < limit {
		// The oldest run goes on without a look at the heap for as long as it stays the oldest.
		top, until := &m.runs[0], limit
		for _, next := range m.runs[1:min(3, len(m.runs))] {
			until = min(until, next.time)
		}
		for {
			n := binary.LittleEndian.Uint32(m.buf[top.pos:])
			if err := m.record(m.buf[top.pos+wire.FrameHeader:][:n]); err != nil {
				return err
			}
			if top.pos += wire.FrameSize(n); top.pos >= top.end {
				*top = m.runs[len(m.runs)-1]
				m.runs = m.runs[:len(m.runs)-1]
				break
			}
			if top.time = wire.Record(m.buf[top.pos+wire.FrameHeader:]).Time(); top.time >= until {
				break
			}
		}
		m.siftDown()
	}
	return nil
}

// siftDown is container/heap's Fix(0) without a dynamic call for each step.
func (m *merger) siftDown() {
	runs := m.runs
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < len(runs) && runs[child+1].before(&runs[child]) {
			child++
		}
		if child >= len(runs) || !runs[child].before(&runs[i]) {
			return
		}
		runs[i], runs[child] = runs[child], runs[i]
		i = child
	}
}

// makeRoom moves what is held to the front, if there is no room for a read.
func (m *merger) makeRoom() {
	if cap(m.buf)-len(m.buf) >= readSize {
		return
	}
	m.closeRun()
	slices.SortFunc(m.runs, func(a, b run) int { return cmp.Compare(a.pos, b.pos) })
	held := 0
	for i := range m.runs {
		r := &m.runs[i]
		n := copy(m.buf[held:], m.buf[r.pos:r.end])
		r.pos, r.end = held, held+n
		held += n
	}
	m.buf = m.buf[:held+copy(m.buf[held:], m.buf[m.scanned:])]
	m.scanned = held
	// A sorted slice is a heap.
	slices.SortStableFunc(m.runs, func(a, b run) int { return cmp.Compare(a.time, b.time) })
	m.buf = slices.Grow(m.buf, len(m.buf)+2*readSize)
}
