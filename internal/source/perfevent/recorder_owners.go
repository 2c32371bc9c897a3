package perfevent

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sysreel/internal/selection/filter"
)

// owners reads the notices of a filter.Owners.
type owners struct {
	watch *filter.Owners
	logs  map[int]*ownerLog // by CPU
}

// ownerLog follows one CPU's notices in step with its samples. Those have
// another ring, so that each has its own count of losses.
type ownerLog struct {
	ring  *Ring
	event *Event
	// now is in force, and next has been read ahead.
	now, next notice
	// lost is how many notices the kernel had dropped at begin. reported is how many
	// of those its PERF_RECORD_LOST records have accounted for.
	lost, reported uint64
	// onChange, unless it is nil, is told of each thread whose ids change while it runs.
	onChange func(tid uint32, from, to uint64)
}

type notice struct {
	valid      bool
	tid        uint32
	time       uint64
	own, other uint64
}

func (n *notice) ownerOf(tid uint32) uint64 {
	switch {
	case !n.valid:
		return unknownOwner
	case tid == n.tid:
		return n.own
	}
	return n.other
}

func watchOwners(kernel *filter.Kernel, r *Reader) (*owners, error) {
	watch, err := kernel.WatchOwners()
	if err != nil {
		return nil, explainBPF(err)
	}
	o := &owners{watch, map[int]*ownerLog{}}
	if err := o.cover(r); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

// coverOwners must precede a new CPU's events, or their first samples would have no owner.
func (rec *Recorder) coverOwners() {
	if rec.owners != nil {
		if err := rec.owners.cover(rec.reader); err != nil {
			rec.reader.noteOnce(err.Error())
		}
	}
}

// cover opens a log for each CPU that is online and has none that works.
func (o *owners) cover(r *Reader) error {
	online, err := cpuList("online")
	for _, id := range online {
		if l := o.logs[id]; l != nil && !l.event.running() {
			l.close()
			delete(o.logs, id)
		}
		if o.logs[id] == nil && r.samplesOn(id) {
			err = errors.Join(err, o.add(id, r.clock))
		}
	}
	return err
}

func (o *owners) add(cpu int, clock Clock) error {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_BPF_OUTPUT, Sample: 1,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW,
	}
	event, err := OpenEvent(attr, Where{Task: AllTasks, CPU: cpu, Clock: clock})
	if err != nil {
		return fmt.Errorf("watch the users of CPU %d: %w", cpu, explain(err, &attr))
	}
	ring, err := newRing(cpu, 2*sideRing, clock)
	if err != nil {
		event.Close()
		return err
	}
	o.logs[cpu] = &ownerLog{ring: ring, event: event}
	if err = event.WriteTo(ring); err == nil {
		err = event.Enable()
	}
	if err != nil {
		return fmt.Errorf("watch the users of CPU %d: %w", cpu, err)
	}
	return o.watch.WriteTo(cpu, event.fd)
}

// begin returns a CPU's log, or nil, ready for the samples that are in its ring by now.
func (o *owners) begin(cpu int) *ownerLog {
	if o == nil || o.logs[cpu] == nil {
		return nil
	}
	l := o.logs[cpu]
	counts, _ := l.event.Counts() // fails only for a bad descriptor
	l.lost = counts.Lost
	l.ring.Begin()
	return l
}

// peek fills next if there is a notice. A loss before that notice invalidates now.
func (l *ownerLog) peek() bool {
	for !l.next.valid {
		record := l.ring.Next()
		if record == nil {
			l.now.valid = l.now.valid && l.reported >= l.lost
			return false
		}
		switch c := (cursor{b: record[headerSize:]}); record.Type() {
		case unix.PERF_RECORD_LOST:
			c.word() // the event's id
			l.reported, l.now.valid = l.reported+c.word(), false
		case unix.PERF_RECORD_SAMPLE:
			c.half() // the process
			l.next.tid, l.next.time = c.half(), c.word()
			c.half() // the size of the rest
			l.next.own, l.next.other, l.next.valid = c.word(), c.word(), true
		}
	}
	return true
}

func (l *ownerLog) advance(time uint64) {
	for l.peek() && l.next.time <= time {
		if l.onChange != nil && l.now.time != 0 {
			if before := l.now.ownerOf(l.next.tid); before != l.next.own {
				l.onChange(l.next.tid, before, l.next.own)
			}
		}
		l.now, l.next = l.next, notice{}
	}
}

// ownerOf returns the ids of the thread that ran at a time: the gid in the high half,
// and the uid in the low one. Times must not decrease from call to call.
func (l *ownerLog) ownerOf(tid uint32, time uint64) (owner uint64, known bool) {
	if l == nil {
		return 0, false
	}
	l.advance(time)
	return l.now.ownerOf(tid), l.now.valid && l.now.time <= time
}

// end skips the notices up to a watermark, before which all samples have been read.
func (l *ownerLog) end(settled uint64) {
	if l != nil {
		l.advance(settled)
		l.ring.Release()
	}
}

func (o *owners) close() {
	o.watch.Close()
	for _, l := range o.logs {
		l.close()
	}
}

func (l *ownerLog) close() {
	l.event.Close()
	l.ring.Close()
}
