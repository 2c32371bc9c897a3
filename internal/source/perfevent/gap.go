package perfevent

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
)

// When a side-band ring overflows, any address of any process may have been given
// to other code unseen. A gap opens, in which nothing is named. It closes when the
// processes have been read again from /proc.
//
// The kernel reports a loss only with the next record that fits, which may come
// after the samples that it concerns have been named. So the events' own counts of
// lost records are read whenever a ring has been nearly full.

// A gapWriter marks gaps in a stream of records.
type gapWriter interface {
	MappingsLost(time uint64)
	MappingsRestored(time uint64)
}

type gapState struct {
	open, ever bool
	// unwatched says that a CPU has run without a side-band event since the last check.
	unwatched bool
	// intact is a time before which every loss has been dealt with.
	intact uint64
	// rescanAt keeps a tracer that cannot keep up from spending its time in /proc.
	rescanAt time.Time
	// processes has for each followed process the time of a record about it. It is
	// not kept if all are followed.
	processes map[uint32]uint64
}

// trailerSize is that of the fields which end each side-band record.
func (r *Reader) trailerSize() int { return 8 * bits.OnesCount64(r.side.attr.Sample_type) }

// timeOf returns the time of a side-band record.
func (r *Reader) timeOf(rec Record) uint64 { return le.Uint64(rec[len(rec)-r.trailerSize()+8:]) }

// observe must see every record of a side-band ring.
func (r *Reader) observe(ch *channel, rec Record) {
	if rec.Type() == unix.PERF_RECORD_LOST {
		ch.reported += le.Uint64(rec[headerSize+8:])
		return
	}
	time := r.timeOf(rec)
	if ch.reported <= ch.noticed {
		ch.intact = time
	}
	if r.wide != nil {
		return
	}
	switch pid := le.Uint32(rec[headerSize:]); rec.Type() {
	case unix.PERF_RECORD_COMM, unix.PERF_RECORD_FORK:
		r.gap.processes[pid] = time
	case unix.PERF_RECORD_EXIT:
		if pid == le.Uint32(rec[headerSize+8:]) {
			delete(r.gap.processes, pid)
		}
	}
}

// checkGap opens a gap if side-band records have been lost. It ends a pass over
// the rings that began at a time, and reports whether it is time to call rescan.
func (r *Reader) checkGap(w gapWriter, began uint64) (rescan bool) {
	g, from := &r.gap, began
	lost := g.unwatched
	if lost {
		from, g.unwatched = 0, false
	}
	for _, c := range r.cpus {
		if ch := &c.side; ch.ring != nil && ch.newLoss() {
			lost, from = true, min(from, ch.intact)
		}
	}
	if lost && r.mappings && !g.open {
		g.open, g.ever = true, true
		w.MappingsLost(max(from, g.intact))
	}
	g.intact = max(g.intact, began)
	return g.open && !r.stopped && !time.Now().Before(g.rescanAt)
}

// newLoss reports whether the ring has dropped records since the last call.
func (ch *channel) newLoss() bool {
	lost := max(ch.reported, ch.closed)
	if ch.ring.wasTight() {
		counted := ch.closed
		for _, w := range ch.events {
			counts, _ := w.Counts() // It fails only for a bad descriptor.
			counted += counts.Lost
		}
		lost = max(lost, counted)
	}
	isNew := lost > ch.noticed
	ch.noticed = max(ch.noticed, lost)
	return isNew
}

// rescan closes the gap. describe must write what the processes have now, under
// the time that it is given. Changes made while it reads have later times, and so win.
func (r *Reader) rescan(w gapWriter, describe func(pids []int, time uint64)) {
	const minPause, pauseFactor = 100 * time.Millisecond, 5
	start := r.clock.now()
	w.MappingsLost(start) // What came during the gap may be outdated by now.
	describe(r.survivors(), start)
	end := r.clock.now()
	w.MappingsRestored(end)
	r.gap.open, r.gap.intact = false, end
	r.gap.rescanAt = time.Now().Add(max(minPause, pauseFactor*time.Duration(end-start)))
}

// survivors returns the followed processes that still run, as far as they can be found.
func (r *Reader) survivors() (pids []int) {
	if r.wide != nil {
		return procfs.Processes()
	}
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // It fails only for a bad clock.
	suspended := uptime.Nano() - int64(r.clock.now())
	// A process that started after the record has only taken over the pid.
	maps.DeleteFunc(r.gap.processes, func(pid uint32, seen uint64) bool {
		p, running := procfs.Describe(int(pid))
		return !running || int64(p.Start)-suspended > int64(seen)
	})
	for pid := range r.gap.processes {
		pids = append(pids, int(pid))
	}
	if r.opts.Inherit {
		pids = withDescendants(pids)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
