package capture

import (
	"io"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/priority"
	"sysreel/internal/source/wire"
)

const (
	pollEvery = 20 * time.Millisecond
	// storeDelay is far longer, in nanoseconds, than a writer's announcement
	// can take to become visible. It spares the programs a memory barrier.
	storeDelay = 100_000
	// othersDelay is the same for the records of other sources, whose writers
	// announce nothing.
	othersDelay = 10_000_000
	// crowd is how many threads can be followed before the drainer takes real-time
	// priority. The highest ordinary one weighs as much as 87 ordinary threads.
	crowd = 64
)

// drainer moves records from the rings to the stream, and adds its own.
type drainer struct {
	*Session
	w   io.Writer
	own []byte // records of its own, not yet written

	// horizon is a time before which every record is in the stream.
	horizon  uint64
	realtime bool
	gaps
}

func (d *drainer) run(gone func()) error {
	// The thread ends with the goroutine, and its priority with it.
	runtime.LockOSThread()
	d.gaps = newGaps(len(d.cpus))

	for {
		d.mu.Lock()
		stopping := d.stopping
		d.mu.Unlock()
		if stopping {
			return d.finish()
		}
		d.keepAhead()
		if err := d.pass(); err != nil {
			return err
		}
		if d.allGone() {
			// The rest of the last target's exit may have samples too.
			if len(d.currentOthers()) > 0 {
				time.Sleep(othersDelay)
			}
			gone()
		}
		if err := d.waker.wait(pollEvery); err != nil {
			return err
		}
	}
}

// keepAhead takes real-time priority once the targets could starve the drainer. It
// does not before, since such a thread preempts a target even while a CPU is idle.
func (d *drainer) keepAhead() {
	if d.realtime || !priority.Raised() {
		return
	}
	if atomic.LoadInt64(&d.shared.Live) > crowd || d.rings[0].halfFull() {
		priority.Realtime()
		d.realtime = true
	}
}

// settled returns a time before which every record is in a ring: now, or the
// time of the oldest that a writer is still making.
func (d *drainer) settled() uint64 {
	t := monotonic.Now() - storeDelay
	for i := range d.cpus {
		for w := range d.cpus[i].Writing {
			if since := writingSince(&d.cpus[i].Writing[w]); since != 0 {
				t = min(t, since)
			}
		}
	}
	return min(t, d.prober.oldestHit())
}

// writingSince reads a writer's announcement. It gives one that is reading the
// clock the moment that takes: with no time to go by, the timeline would have to
// hold a whole pass.
func writingSince(announcement *uint64) uint64 {
	const readingClock, tries = 1, 2000
	since := load(announcement)
	for i := 0; since == readingClock && i < tries; i++ {
		since = load(announcement)
	}
	return since
}

// pass writes all that the rings hold, oldest first, with watermarks in between.
func (d *drainer) pass() error {
	settled := d.settled()
	d.addNotes()
	others := d.currentOthers()
	if len(others) > 0 {
		settled = min(settled, monotonic.Now()-othersDelay)
	}
	for _, o := range others {
		if err := o.Drain(d.w); err != nil {
			return err
		}
	}
	d.addLosses()
	if err := d.addMisses(); err != nil {
		return err
	}
	for _, r := range d.rings {
		if !r.scan() {
			settled = 0
		}
	}
	for {
		first := d.rings[0]
		for _, r := range d.rings[1:] {
			if r.oldest() < first.oldest() {
				first = r
			}
		}
		d.horizon = max(d.horizon, min(settled, first.oldest()))
		d.add(wire.Header{Type: wire.Watermark, Time: d.horizon})
		if err := d.flush(); err != nil || first.oldest() == math.MaxUint64 {
			return err
		}
		if err := first.writePiece(d.w); err != nil {
			return err
		}
	}
}

func (d *drainer) add(h wire.Header, words ...uint64) {
	d.own = wire.Append(d.own, h, nil, words...)
}

func (d *drainer) flush() error {
	_, err := d.w.Write(d.own)
	d.own = d.own[:0]
	return err
}

func (d *drainer) currentOthers() []Other {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.others
}

func (d *drainer) addNotes() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, text := range d.notes {
		d.addNote(text)
	}
	d.notes = nil
}

func (d *drainer) addNote(text string) {
	d.own = wire.Append(d.own, wire.Header{Type: wire.Note, Time: monotonic.Now()}, []byte(text))
}

// finish waits for the writers that were at work at Stop, drains the rings, and
// ends the calls that are still pending.
func (d *drainer) finish() error {
	for _, o := range d.currentOthers() {
		o.Stop()
	}
	for stop := monotonic.Now(); d.settled() < stop; {
		time.Sleep(storeDelay)
	}
	if err := d.sendHeld(); err != nil {
		return err
	}
	if err := d.pass(); err != nil {
		return err
	}
	end := monotonic.Now()
	d.endCalls(end)
	d.endSpans(end)
	if err := priority.ForMaps(func() error { return d.endOperations(end) }); err != nil {
		return err
	}
	return d.flush()
}
