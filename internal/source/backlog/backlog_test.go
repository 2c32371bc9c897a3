package backlog

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}

// pump writes data in pieces of many sizes while the caller reads it.
func pump(t *testing.T, q *Queue, data []byte) []byte {
	t.Helper()
	go func() {
		defer q.CloseWrite()
		sizes := rand.New(rand.NewPCG(1, 2))
		for rest := data; len(rest) > 0; {
			n, err := q.Write(rest[:min(len(rest), 1+sizes.IntN(300_000))])
			if err != nil {
				t.Error(err)
				return
			}
			rest = rest[n:]
		}
	}()
	got, err := io.ReadAll(q)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestBytesKeepTheirOrder(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	data := noise(24 << 20)
	for _, limit := range []int64{0, 100_000, maxMemory + 12345, 1 << 30} {
		q := New(limit)
		if !bytes.Equal(pump(t, q, data), data) {
			t.Errorf("limit %d: the bytes differ", limit)
		}
		if err := q.Close(); err != nil {
			t.Errorf("limit %d: %v", limit, err)
		}
	}
}

func TestWriterNeedsNoReaderUpToTheLimit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	data := noise(3 * maxMemory)
	q := New(int64(len(data)))
	if _, err := q.Write(data); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("the file has a name: %v", entries)
	}
	// The queue is full now, so the rest wraps around.
	if got := pump(t, q, data); !bytes.Equal(got, append(data, data...)) {
		t.Error("the bytes differ")
	}
}

func TestNothingIsLostWithoutAFile(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	q, data := New(1<<30), noise(2*maxMemory)
	if _, err := q.Write(data[:maxMemory]); err != nil {
		t.Fatal(err)
	}
	// As Write would with the next byte, before the reader has made room.
	q.mu.Lock()
	q.fill(&q.file, data[maxMemory:], q.writeFile)
	q.mu.Unlock()

	if !bytes.Equal(pump(t, q, data[maxMemory:]), data) {
		t.Error("the bytes differ")
	}
	if err := q.Close(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("Close() = %v, want the cause", err)
	}
}

func TestCloseReadFreesTheWriter(t *testing.T) {
	q, done := New(0), make(chan error)
	go func() {
		_, err := q.Write(make([]byte, 10*minMemory))
		done <- err
	}()
	if _, err := q.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	q.CloseRead()
	if err := <-done; !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write() = %v", err)
	}
}
