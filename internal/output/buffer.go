// Package output holds what the output formats share: buffering, the order of
// lines, clocks, escaping, and the formatting of numbers and descriptors. Each
// format is a package below it.
//
// Everything that runs for each event appends to a buffer that is used again,
// and allocates nothing.
package output

import (
	"bytes"
	"io"
)

const (
	batchSize = 64 << 10
	// pipeBuf is the most that Linux writes to a pipe in one piece.
	pipeBuf = 4096
)

// Buffer batches lines, so that every write holds whole lines only. After a
// write fails it drops what it is given.
type Buffer struct {
	w     io.Writer
	lines []byte
	err   error
}

// NewBuffer returns a buffer that writes to w.
func NewBuffer(w io.Writer) *Buffer {
	return &Buffer{w: w, lines: make([]byte, 0, 2*batchSize)}
}

// Bytes returns the slice to append lines to.
func (b *Buffer) Bytes() []byte { return b.lines }

// Commit stores the slice that Bytes returned, after whole lines have been appended to it.
func (b *Buffer) Commit(lines []byte) {
	b.lines = lines
	if len(lines) >= batchSize {
		b.write()
	}
}

// Flush writes what is buffered and returns the first error of any write.
func (b *Buffer) Flush() error {
	b.write()
	return b.err
}

func (b *Buffer) write() {
	if b.err == nil && len(b.lines) > 0 {
		_, b.err = b.w.Write(b.lines)
	}
	b.lines = b.lines[:0]
}

// Shared wraps a stream that the traced program writes to as well. It splits
// each batch of lines into writes of at most PIPE_BUF bytes, so that the
// program's own output lands between lines and never inside one. A longer line
// gets a write to itself.
func Shared(w io.Writer) io.Writer { return shared{w} }

type shared struct{ w io.Writer }

func (s shared) Write(lines []byte) (int, error) {
	done := 0
	for done < len(lines) {
		n, err := s.w.Write(firstPiece(lines[done:]))
		done += n
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

func firstPiece(lines []byte) []byte {
	if len(lines) <= pipeBuf {
		return lines
	}
	end := bytes.LastIndexByte(lines[:pipeBuf], '\n')
	if end < 0 {
		end = bytes.IndexByte(lines, '\n')
	}
	if end < 0 {
		return lines
	}
	return lines[:end+1]
}
