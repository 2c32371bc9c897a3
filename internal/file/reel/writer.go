package reel

import (
	"cmp"
	"io"
	"time"

	"sysreel/internal/event"
)

// sealAfter is how long an event may wait to be written.
const sealAfter = 500 * time.Millisecond

// Writer is a sink that writes a whole trace as it comes.
type Writer struct {
	*recorder
	// Heartbeat writes the watermark even while nothing happens. A reader that merges
	// live recordings cannot go past the oldest of their watermarks.
	Heartbeat bool

	w      io.Writer
	err    error
	sealed time.Time
}

// NewWriter returns a sink that writes a reel to w. Begin gives info its Header.
func NewWriter(w io.Writer, info Info, m Machine) *Writer {
	writer := &Writer{w: w}
	writer.recorder = newRecorder(info, m, chunkSize, func(chunk []byte, _ position) { writer.write(chunk) })
	return writer
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.w.Write(b)
	}
	w.sealed = time.Now()
}

func (w *Writer) Begin(h *event.Header) {
	w.recorder.Begin(h)
	var start []byte
	start, w.err = w.packer.appendStart(nil, &w.info, position{})
	w.write(start)
}

func (w *Writer) Advance(now uint64) error {
	due := time.Since(w.sealed) >= sealAfter
	w.changed = w.changed || due && w.Heartbeat
	if w.advance(now); due {
		w.seal()
	}
	return w.err
}

func (w *Writer) End(t *event.Totals) error {
	w.unparsed(&t.Unparsed)
	err := w.end()
	return cmp.Or(w.err, err)
}
