package reel

import (
	"bytes"
	"io"

	"sysreel/internal/event"
)

// MinKeep is the least that a Flight can keep.
const MinKeep = 4 << 10

// Flight is a sink that holds the newest chunks of a trace in memory.
type Flight struct {
	*recorder
	keep, held int64
	chunks     []heldChunk // oldest first
}

type heldChunk struct {
	data []byte
	from position
}

// NewFlight returns a sink that holds keep bytes of compressed events.
func NewFlight(keep int64, info Info, m Machine) *Flight {
	f := &Flight{keep: keep}
	// Whole chunks are dropped, so each must be a small part of all.
	f.recorder = newRecorder(info, m, int(min(keep/4, chunkSize)), f.hold)
	return f
}

func (f *Flight) hold(chunk []byte, from position) {
	f.chunks = append(f.chunks, heldChunk{bytes.Clone(chunk), from})
	for f.held += int64(len(chunk)); f.held > f.keep && len(f.chunks) > 1; f.chunks = f.chunks[1:] {
		f.held -= int64(len(f.chunks[0].data))
		f.chunks[0].data = nil
	}
}

func (f *Flight) Advance(now uint64) error {
	f.advance(now)
	return nil
}

// End writes nothing. Only Dump does.
func (f *Flight) End(t *event.Totals) error {
	f.unparsed(&t.Unparsed)
	return nil
}

// Dump writes a reel of what is held, with the calls that are pending however
// old they are, and returns how many events it has. Recording can go on.
func (f *Flight) Dump(w io.Writer) (events uint64, err error) {
	f.seal()
	from := f.at
	if len(f.chunks) > 0 {
		from = f.chunks[0].from
	}
	out := &Writer{w: w}
	info := f.info
	info.Filtered = info.Filtered || from.Events > 0
	var start []byte
	start, out.err = f.packer.appendStart(nil, &info, from)
	out.write(start)

	// A second recorder writes the records around the chunks, so that this one is unchanged.
	frame := newRecorder(f.info, f.machine, chunkSize, func(chunk []byte, _ position) { out.write(chunk) })
	frame.packer, frame.at = f.packer, from
	pending := f.pending()
	for _, s := range pending {
		if s.number < from.Calls {
			frame.prepare()
			frame.nameCgroup(s.call.Cgroup)
			frame.enter(s.call, frame.age(&s))
			frame.mention(kindBlocked, frame.age(&s))
		}
	}
	frame.seal()
	for _, c := range f.chunks {
		out.write(c.data)
	}
	frame.at, frame.now = f.at, f.now
	for _, s := range pending {
		c := *s.call
		c.Outcome, c.Exit, c.Ret, c.Out = event.Detached, max(f.now, c.Entry), 0, event.Snapshot{}
		frame.prepare()
		frame.whole(&c, frame.age(&s))
		frame.at.Events++
	}
	if err := frame.end(); err != nil {
		return 0, err
	}
	return frame.at.Events - from.Events, out.err
}
