// Package backlog is a pipe with room for a slow reader: bytes wait in bounded
// memory, then in an unlinked temporary file, and only then does the writer wait.
package backlog

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Bounds of the part that is memory.
const (
	minMemory = 64 << 10
	maxMemory = 4 << 20
)

// Queue is for one writing and one reading goroutine.
type Queue struct {
	mu      sync.Mutex
	changed sync.Cond
	// All that is in memory is older than all that is in the file.
	memory, file span
	buf          []byte
	spill        *os.File
	spillErr     error
	spillStuck   bool // until the file is empty again
	stalls       uint64
	writeClosed  bool
	readClosed   bool
}

// span is the part of a circular store that is in use.
type span struct {
	size, start, len int64
	filling          bool // the writer is at work past its end
}

// free returns the next stretch that can be written in one piece.
func (s *span) free() (at, n int64) {
	if s.len == s.size {
		return 0, 0
	}
	at = (s.start + s.len) % s.size
	return at, min(s.size-s.len, s.size-at)
}

// New returns a queue that holds about limit bytes.
func New(limit int64) *Queue {
	q := &Queue{}
	q.changed.L = &q.mu
	q.memory.size = min(max(limit, minMemory), maxMemory)
	q.file.size = max(limit-q.memory.size, 0)
	q.buf = make([]byte, q.memory.size)
	return q
}

// Write waits only while the queue is full. After CloseRead it returns
// io.ErrClosedPipe.
func (q *Queue) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	done := 0
	for done < len(p) {
		switch {
		case q.readClosed:
			return done, io.ErrClosedPipe
		case q.file.len == 0 && q.memory.len < q.memory.size:
			q.spillStuck = false
			done += q.fill(&q.memory, p[done:], func(b []byte, at int64) int { return copy(q.buf[at:], b) })
		case q.file.len < q.file.size && !q.spillStuck:
			done += q.fill(&q.file, p[done:], q.writeFile)
		default:
			q.stalls++
			q.changed.Wait()
		}
	}
	return done, nil
}

// Stalls is how often Write has waited for the reader.
func (q *Queue) Stalls() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stalls
}

// fill adds the start of p to s, without the lock while it does.
func (q *Queue) fill(s *span, p []byte, write func(b []byte, at int64) int) int {
	at, room := s.free()
	p = p[:min(int64(len(p)), room)]
	s.filling = true
	q.mu.Unlock()
	n := write(p, at)
	q.mu.Lock()
	s.filling = false
	s.len += int64(n)
	q.spillStuck = n < len(p)
	q.changed.Broadcast()
	return n
}

func (q *Queue) writeFile(b []byte, at int64) (n int) {
	var err error
	if q.spill == nil {
		q.spill, err = openSpill()
	}
	if err == nil {
		n, err = q.spill.WriteAt(b, at)
	}
	q.spillErr = cmp.Or(q.spillErr, err)
	return n
}

// openSpill avoids /tmp, which is often memory. The file never has a name
// where the file system can do that, so that not even kill -9 leaves it behind.
func openSpill() (*os.File, error) {
	dir := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	if _, err := os.Stat(dir); err != nil && os.Getenv("TMPDIR") == "" {
		dir = "/tmp"
	}
	if f, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600); err == nil {
		return f, nil
	}
	f, err := os.CreateTemp(dir, "sysreel-backlog-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

// Read waits for bytes. It returns io.EOF once it has given all that came
// before CloseWrite.
func (q *Queue) Read(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.memory.len == 0 && q.file.len == 0 {
		if q.writeClosed {
			return 0, io.EOF
		}
		q.changed.Wait()
	}
	s := &q.memory
	if s.len == 0 {
		s = &q.file
	}
	at := s.start
	p = p[:min(int64(len(p)), s.len, s.size-at)]

	q.mu.Unlock()
	var err error
	if s == &q.memory {
		copy(p, q.buf[at:])
	} else {
		_, err = q.spill.ReadAt(p, at)
	}
	q.mu.Lock()
	if err != nil {
		return 0, fmt.Errorf("read backlog: %w", err)
	}

	s.start = (at + int64(len(p))) % s.size
	s.len -= int64(len(p))
	// While the reader keeps up, the same few pages serve again and again.
	if s.len == 0 && !s.filling {
		s.start = 0
	}
	q.changed.Broadcast()
	return len(p), nil
}

// CloseWrite ends the stream.
func (q *Queue) CloseWrite() { q.set(&q.writeClosed) }

// CloseRead makes the writer give up.
func (q *Queue) CloseRead() { q.set(&q.readClosed) }

func (q *Queue) set(flag *bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	*flag = true
	q.changed.Broadcast()
}

// Close frees the file, once both sides have finished. It returns the first
// error that kept bytes out of that; the writer then waited, and lost nothing.
func (q *Queue) Close() error {
	if q.spill != nil {
		_ = q.spill.Close()
	}
	return q.spillErr
}
