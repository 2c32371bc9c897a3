package perfdata

import (
	"io"
	"math"
)

// blockSize is several times that of the largest record.
const blockSize = 256 << 10

// A block is memory into which records are read. They stay there until they are handled.
type block struct {
	data [blockSize]byte
	refs int
}

// A pool recycles blocks, and counts those in use.
type pool struct {
	free []*block
	used int
}

func (p *pool) get() *block {
	p.used++
	if n := len(p.free); n > 0 {
		b := p.free[n-1]
		p.free, b.refs = p.free[:n-1], 1
		return b
	}
	return &block{refs: 1}
}

func (p *pool) release(b *block) {
	if b.refs--; b.refs == 0 {
		p.used--
		p.free = append(p.free, b)
	}
}

// A splitter cuts a stream into records. It reads only when it has no whole one.
type splitter struct {
	source     io.Reader
	pool       *pool
	block      *block
	start, end int // of what is unread in block
}

// next returns a record, which ends at s.start in s.block. At the end of the
// stream it returns io.EOF, and s.partial tells whether that cut a record.
func (s *splitter) next() ([]byte, error) {
	for {
		if s.end-s.start >= RecordHeaderSize {
			rest := s.block.data[s.start:s.end]
			size := int(order.Uint16(rest[6:]))
			if size < RecordHeaderSize {
				return nil, malformed("a record of %d bytes", size)
			}
			if size <= len(rest) {
				s.start += size
				return rest[:size:size], nil
			}
		}
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
}

func (s *splitter) partial() bool { return s.start < s.end }

func (s *splitter) fill() error {
	if s.block == nil {
		s.block = s.pool.get()
	} else if s.end == blockSize {
		old := s.block
		s.block = s.pool.get()
		s.start, s.end = 0, copy(s.block.data[:], old.data[s.start:])
		s.pool.release(old)
	}
	n, err := io.ReadAtLeast(s.source, s.block.data[s.end:], 1)
	s.end += n
	return err
}

// copyOut moves past the bytes that follow a record without being part of it.
func (s *splitter) copyOut(w io.Writer, n uint64) error {
	buffered := int(min(n, uint64(s.end-s.start)))
	if _, err := w.Write(s.block.data[s.start:][:buffered]); err != nil {
		return err
	}
	s.start += buffered
	_, err := io.CopyN(w, s.source, int64(min(n, math.MaxInt64))-int64(buffered))
	return err
}
