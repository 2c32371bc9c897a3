package top

import (
	"bytes"
	"sync"
)

const (
	maxLines = 5000
	// maxLineBytes is far wider than anyone scrolls.
	maxLineBytes = 4096
)

// A tail keeps the last lines of a trace. It is safe for concurrent use.
type tail struct {
	mu sync.Mutex
	// lines is a ring that reuses its memory, because a busy process writes millions of
	// lines.
	lines   [maxLines][]byte
	written int // whole lines
	begun   bool
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(b) {
		line := &t.lines[t.written%maxLines]
		if !t.begun {
			*line = (*line)[:0]
		}
		piece, whole := bytes.CutSuffix(piece, []byte("\n"))
		*line = append(*line, piece[:min(len(piece), maxLineBytes-len(*line))]...)
		if t.begun = !whole; whole {
			t.written++
		}
	}
	return len(b), nil
}

// copy returns the whole lines that are kept, unless no line has been written since the
// count was seen.
func (t *tail) copy(seen int) (lines []string, written int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.written > seen {
		for i := max(0, t.written-maxLines+1); i < t.written; i++ {
			lines = append(lines, string(t.lines[i%maxLines]))
		}
	}
	return lines, t.written
}
