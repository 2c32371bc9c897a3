package reel

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"sysreel/internal/event"
)

// Reader plays a reel, in bounded memory. It refuses a file that passes the limits in limits.go.
type Reader struct {
	Info
	// Flaws says, after Play, in what ways the file is cut or damaged. Each was
	// also a note in the trace.
	Flaws []string

	scanner *scanner
	player  player
	// sound is the offset up to which the file has been read or reported.
	sound int64
}

// maxFlaws bounds Reader.Flaws.
const maxFlaws = 10

// Open reads the start of a reel.
func Open(r io.Reader) (*Reader, error) {
	s, err := newScanner(r)
	if err != nil {
		return nil, err
	}
	reader := &Reader{scanner: s, sound: s.offset}
	c, err := s.next()
	switch {
	case errors.Is(err, io.EOF), err == nil && c.kind != chunkInfo:
		return nil, errors.New("the start of the file is cut or damaged, and nothing can be read without it")
	case err != nil:
		return nil, err
	}
	if reader.player.at, err = parseInfo(c.payload, &reader.Info); err != nil {
		return nil, fmt.Errorf("read the description of the trace: %w", err)
	}
	reader.passed(c)
	return reader, nil
}

// passed reports any damage between the last chunk and c.
func (r *Reader) passed(c chunk) {
	if c.offset > r.sound {
		r.flaw("bytes %d to %d of the file are damaged, and were skipped", r.sound, c.offset-1)
	}
	r.sound = r.scanner.offset
}

func (r *Reader) flaw(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if r.player.totals.Damaged = true; len(r.Flaws) < maxFlaws {
		r.Flaws = append(r.Flaws, text)
	}
	if p := &r.player; p.sink != nil {
		p.sink.Note(&event.Note{Time: p.now, Text: text})
	}
}

// StartsLate reports, before Play, whether a flight recorder has overwritten the first events.
func (r *Reader) StartsLate() bool { return r.player.at.Events > 0 }

// Offset returns how much of the file has been played.
func (r *Reader) Offset() int64 { return r.scanner.offset }

// KernelSymbol names an address in the sample being played.
func (r *Reader) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	s, ok := r.player.symbols[addr]
	return s.name, s.offset, ok
}

// CgroupPath names the cgroup of an event that has been played, or returns "".
func (r *Reader) CgroupPath(id uint64) string { return r.player.cgroups[id] }

// Tallies passes on the CPU time of the threads. It is for the sink's End.
func (r *Reader) Tallies(add func(*event.Tally)) error {
	for i := range r.player.runtimes {
		add(&r.player.runtimes[i])
	}
	return nil
}

// Stop ends Play early, as the end of a live trace would. It is for the sink to call.
func (r *Reader) Stop() { r.player.stopped = true }

// Play sends the trace to sink. What damage has taken counts as lost.
func (r *Reader) Play(sink event.Sink) (event.Totals, error) {
	p := &r.player
	if !r.Births {
		sink = event.InferBirths(sink)
	}
	p.begin(&r.Header, sink)
	for _, text := range r.Flaws {
		sink.Note(&event.Note{Time: p.now, Text: text})
	}
	if r.StartsLate() {
		sink.Note(&event.Note{Time: p.now, Text: fmt.Sprintf("the flight recorder has overwritten the first %d events", p.at.Events)})
	}
	for !p.ended && !p.stopped {
		c, err := r.scanner.next()
		if errors.Is(err, io.EOF) {
			r.flaw("the file is cut: its last whole chunk ends at byte %d, and what happened after that is not known", r.sound)
			p.totals.MaybeMissed = true
			break
		} else if err != nil {
			return p.totals, err
		}
		if r.passed(c); c.kind != chunkEvents {
			continue
		}
		switch err := p.play(c.payload); {
		case p.refusal != nil:
			return p.totals, cmp.Or(sink.Advance(p.now), p.refusal)
		case errors.Is(err, errMalformed):
			r.flaw("the chunk at byte %d of the file is damaged, and was skipped", c.offset)
		case err != nil:
			return p.totals, err
		case p.skipped && len(r.Flaws) == 0:
			r.flaw("before byte %d the file lacks a chunk, or has events that only a newer sysreel can show", c.offset)
		}
	}
	if p.ended && r.scanner.fill(1) {
		r.flaw("the file goes on after the end of its trace, at byte %d; the rest was skipped", r.sound)
	}
	return p.end()
}
