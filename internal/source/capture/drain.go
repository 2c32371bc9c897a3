package capture

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/monotonic"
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
	// drainerNice keeps the drainer ahead of targets that fill every CPU.
	drainerNice = -10
)

// drainer moves records from the rings to the stream, and adds its own.
type drainer struct {
	*Session
	w   io.Writer
	own []byte // records of its own, not yet written

	// horizon is a time before which every record is in the stream.
	horizon                uint64
	reported               []uint64 // for each CPU, the sum of its loss counters
	misses                 map[string]uint64
	untracked, unannounced uint64
}

func (d *drainer) run(gone func()) error {
	// The thread ends with the goroutine, and its priority with it.
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), drainerNice) // needs CAP_SYS_NICE
	d.reported, d.misses = make([]uint64, len(d.cpus)), map[string]uint64{}

	for {
		d.mu.Lock()
		stopping := d.stopping
		d.mu.Unlock()
		if stopping {
			return d.finish()
		}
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

// pass writes all that the rings hold, oldest first, with marks in between.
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

func (d *drainer) addLosses() {
	for i := range d.cpus {
		c := &d.cpus[i]
		events, notices := load(&c.Lost), load(&c.LostNotices)
		if events+notices != d.reported[i] {
			d.reported[i] = events + notices
			d.add(wire.Header{Type: wire.Lost, Time: load(&c.LostAt), CPU: uint16(i)}, events, notices)
		}
	}
}

// addMisses tells of what was neither captured nor counted. From Linux 7.2 a
// program is skipped while another task is preempted inside it on that CPU,
// and only its statistics show that.
func (d *drainer) addMisses() error {
	var missed bool
	var flags uint8
	for name, program := range d.programs {
		stats, err := program.Stats()
		if err != nil {
			return fmt.Errorf("read statistics of %s: %w", name, err)
		}
		if stats.RecursionMisses == d.misses[name] || name == bpfProgOnKill || name == bpfProgOnRuntime {
			continue
		}
		if len(d.misses) == 0 {
			d.addNote("the kernel skipped one of our programs, while another task was preempted inside it")
		}
		d.misses[name], missed = stats.RecursionMisses, true
		switch name {
		case bpfProgOnEnter:
			flags |= wire.MissedEntries
		case bpfProgOnExit:
			flags |= wire.MissedExits
		}
	}
	if n := load(&d.shared.Untracked); n != d.untracked {
		if d.untracked == 0 {
			d.addNote(fmt.Sprintf("more than %d threads at once: the rest are not traced", d.maps[bpfMapThreads].MaxEntries()))
		}
		d.untracked, missed = n, true
	}
	if n := load(&d.shared.Unannounced); n != d.unannounced {
		if d.unannounced == 0 {
			d.addNote("a full ring dropped the news of a thread, so its samples may be missing: raise -m")
		}
		d.unannounced, missed = n, true
	}
	if d.prober.review(d.addNote) {
		missed = true
	}
	if missed {
		d.add(wire.Header{Type: wire.Missed, Time: d.horizon, Flags: flags}, monotonic.Now())
	}
	return nil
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
	if err := d.pass(); err != nil {
		return err
	}

	end := monotonic.Now()
	err := d.eachThread(func(t *bpfThread) {
		h := wire.Header{Type: wire.Exit, Flags: wire.Detached, Time: end, TID: t.Call.Tid, Seq: t.Call.Seq}
		switch t.Phase {
		case bpfPhasePHASE_SNAPSHOT:
			h.TID = t.Tid
			fallthrough
		case bpfPhasePHASE_IN_CALL:
			d.add(d.placed(h), 0)
		default:
		}
	})
	if err != nil {
		return err
	}
	var id uint64
	var op bpfOperation
	operations := d.maps[bpfMapOperations].Iterate()
	for operations.Next(&id, &op) {
		h := wire.Header{Type: wire.Complete, Flags: wire.Detached, Time: end, TID: op.Tid, Seq: op.Seq}
		if op.Held != 0 {
			continue
		}
		if op.Silent {
			h.Flags = wire.NoReturn
		}
		d.add(d.placed(h), 0, id)
	}
	if err := operations.Err(); err != nil {
		return fmt.Errorf("list io_uring operations: %w", err)
	}
	return d.flush()
}

// placed makes h look like a record of CPU 0, which has that CPU's loss count.
func (d *drainer) placed(h wire.Header) wire.Header {
	h.LostSoFar = uint32(load(&d.cpus[0].Lost))
	return h
}
