package perfevent

import (
	"io"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/procfs"
	"sysreel/internal/source/wire"
)

// pieceSize is how much is taken from a ring before its room is given back.
const pieceSize = 64 << 10

// Drain writes the records of all that the rings hold. w may take its time: the
// rings then fill, and the kernel counts what it drops.
func (r *Reader) Drain(w io.Writer) error {
	// The lock is not held while writing: whoever reads the stream may be waiting
	// for it in Silence.
	began := monotonic.Now()
	for first, more := true, true; more; first = false {
		var piece []byte
		piece, more = r.nextPiece(first, began)
		if len(piece) > 0 {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextPiece returns some records, valid until its next call.
func (r *Reader) nextPiece(first bool, began uint64) (piece []byte, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first {
		if !r.stopped && time.Now().After(r.nextCheck) {
			r.checkCPUs()
		}
		for ch := range r.channels {
			ch.ring.Begin()
		}
		r.collectRuntimes()
	}
	for _, c := range r.cpus {
		more = r.take(c, &c.side) || more
		more = r.take(c, &c.samples) || more
	}
	if w := (wireGaps{r}); !more && r.checkGap(w, began) {
		r.rescan(w, func(pids []int, time uint64) {
			for _, pid := range pids {
				r.addProcess(pid, procfs.Threads(pid), Mappings(pid, pid), time)
			}
		})
	}
	piece, r.out, r.spare = r.out, r.spare[:0], r.out
	return piece, more
}

// take translates some of a ring's records, and reports whether more may follow.
func (r *Reader) take(c *cpu, ch *channel) (more bool) {
	if ch.ring == nil {
		return false
	}
	defer ch.ring.Release()
	for taken := 0; taken < pieceSize; {
		rec := ch.ring.Next()
		if rec == nil {
			// The kernel reports a loss with the next record, and none will come.
			if r.stopped && ch == &c.samples && ch.closed > ch.reported {
				r.addLoss(c, ch, ch.closed-ch.reported)
			}
			return false
		}
		taken += len(rec)
		if ch == &c.side {
			r.observe(ch, rec)
		}
		switch {
		case rec.Type() == unix.PERF_RECORD_SAMPLE:
			r.addSample(c, rec)
		case rec.Type() != unix.PERF_RECORD_LOST || ch == &c.samples:
			r.addOther(c, ch, rec)
		}
	}
	return true
}

func (r *Reader) addSample(c *cpu, rec Record) {
	s, stray := r.sourceOf(rec)
	body := cursor{b: rec[headerSize:]}
	body.word() // the id
	h, sample := wire.Header{CPU: uint16(c.id)}, wire.SampleBody{Source: s.index}
	stream := body.sample(&s.attr, &h, &sample)
	unwanted := h.Time < r.from || s.noInherit && r.command != 0 && sample.PID != r.command
	if stray && unwanted {
		return
	}
	if stray || body.short {
		r.out = wire.Append(r.out, wire.Header{Type: wire.SamplesLost, Time: c.samples.last}, nil, 1)
		return
	}
	c.samples.last = h.Time
	if s.echoes && r.wide == nil && c.echo.repeats(sample.Raw, stream, h.Time) {
		return
	}
	if !unwanted {
		sample.Runtime = r.runtimeFrames(s, c.id, h.TID, h.Time)
		r.out = wire.AppendSample(r.out, h, &sample)
	}
}

func (r *Reader) addOther(c *cpu, ch *channel, rec Record) {
	body, time := rec.open()
	ch.last = max(ch.last, time)
	h := wire.Header{Time: time, CPU: uint16(c.id)}
	switch rec.Type() {
	case unix.PERF_RECORD_LOST:
		body.word() // the id of the event that found room again
		if n := body.word(); time >= r.from {
			r.addLoss(c, ch, n)
		} else {
			ch.reported += n
		}
	case unix.PERF_RECORD_LOST_SAMPLES: // by the hardware
		h.Type = wire.SamplesLost
		r.out = wire.Append(r.out, h, nil, body.word())
	case unix.PERF_RECORD_THROTTLE:
		h.Type, h.Flags = wire.SamplesLost, wire.Uncounted
		r.out = wire.Append(r.out, h, nil, 0)
		r.noteOnce("the kernel throttles the samples: give a lower freq= or a greater period=, or raise kernel.perf_event_max_sample_rate")
	case unix.PERF_RECORD_MMAP2:
		if m := body.mapping(); !body.short && m.PID != 0 {
			m.Time = time
			r.addMapping(time, &m)
		}
	case unix.PERF_RECORD_COMM:
		if pid := body.half(); rec.Misc()&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			h.Type, h.TID = wire.Execed, body.half()
			r.out = wire.AppendThread(r.out, h, pid, 0)
		}
	case unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		if h.Type = wire.Left; rec.Type() == unix.PERF_RECORD_FORK {
			h.Type = wire.Forked
		} else if r.wide == nil {
			h.Flags = wire.Inherited
		}
		pid, parent := body.half(), body.half()
		h.TID = body.half()
		r.out = wire.AppendThread(r.out, h, pid, parent)
	}
}

func (r *Reader) addLoss(c *cpu, ch *channel, n uint64) {
	ch.reported += n
	r.out = wire.Append(r.out, wire.Header{Type: wire.SamplesLost, Time: ch.last, CPU: uint16(c.id)}, nil, n)
}

// wireGaps is the gapWriter of a Reader.
type wireGaps struct{ *Reader }

func (w wireGaps) MappingsLost(time uint64) {
	w.out = wire.Append(w.out, wire.Header{Type: wire.MappingsLost, Time: time}, nil, 0)
}

func (w wireGaps) MappingsRestored(time uint64) {
	w.out = wire.Append(w.out, wire.Header{Type: wire.MappingsRestored, Time: time}, nil, 0)
}

func (r *Reader) addMapping(time uint64, m *event.Mapping) {
	if r.mappings && r.opts.OnMapping != nil {
		r.opts.OnMapping(m)
	}
	r.out = wire.AppendMapped(r.out, time, m)
}
