package capture

import (
	"fmt"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/source/wire"
)

// gaps is what the drainer has told the stream of events that are not in it.
type gaps struct {
	reported               []uint64 // for each CPU, the sum of its loss counters
	misses                 map[string]uint64
	untracked, unannounced uint64

	// These are as they were at the last pass.
	ringFull, stalls, idleAt uint64
	stalled                  bool // during the pass before that
}

func newGaps(cpus int) gaps {
	return gaps{reported: make([]uint64, cpus), misses: map[string]uint64{}, idleAt: timeOffCPU()}
}

// A Staller is a writer that can say how often it has made its caller wait for room.
type Staller interface{ Stalls() uint64 }

// timeOffCPU is a clock that runs only while the calling thread does not.
func timeOffCPU() uint64 {
	var running unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &running) // fails only for a bad clock
	return monotonic.Now() - uint64(running.Nano())
}

// starvedAfter is a time off the CPU, between two passes, that the drainer's own sleep does not explain.
const starvedAfter = uint64(4 * pollEvery)

// lossCauses tells why events have been lost since the last pass, if any were.
func (d *drainer) lossCauses() (causes event.LossCauses) {
	before, lost := d.gaps, uint64(0)
	d.ringFull, d.idleAt = 0, timeOffCPU()
	for i := range d.cpus {
		// A program counts a full ring before it counts the loss.
		lost += load(&d.cpus[i].Lost) + load(&d.cpus[i].LostNotices)
		d.ringFull += load(&d.cpus[i].RingFull)
	}
	if lost > d.ringFull {
		causes = event.KernelLimit
	}
	if w, ok := d.w.(Staller); ok {
		d.stalls = w.Stalls()
	}
	// The rings are still full when the pass after a stall begins.
	switch d.stalled = d.stalls != before.stalls; {
	case d.ringFull == before.ringFull:
		return causes
	case d.stalled || before.stalled:
		return causes | event.SlowOutput
	case int64(d.idleAt-before.idleAt) > int64(starvedAfter):
		return causes | event.Starved
	}
	return causes | event.Burst
}

func (d *drainer) addLosses() {
	causes := d.lossCauses()
	for i := range d.cpus {
		c := &d.cpus[i]
		events, notices := load(&c.Lost), load(&c.LostNotices)
		if events+notices != d.reported[i] {
			d.reported[i] = events + notices
			d.add(wire.Header{Type: wire.Lost, Flags: uint8(causes), Time: load(&c.LostAt), CPU: uint16(i)}, events, notices)
		}
	}
}

// skipCause explains the first rise in a program's count of misses.
func (d *drainer) skipCause(program string) string {
	if d.Hooks.classic(program) {
		return "the kernel skipped one of our hooks, while another BPF program or a BPF map was in use on that CPU"
	}
	return "the kernel skipped one of our hooks, while another task was preempted inside it; the safe hooks are not skipped"
}

// countMisses returns how often the kernel has skipped each program that events depend
// on. Only a program's statistics show that.
func (s *Session) countMisses() (map[string]uint64, error) {
	misses := map[string]uint64{}
	for name, program := range s.programs {
		if name == bpfProgOnKill || name == bpfProgOnRuntime || name == bpfProgOnExec || gathersEvidence(name) {
			continue
		}
		if missesLoseNoEvent(name) {
			continue
		}
		stats, err := program.Stats()
		if err != nil {
			return nil, fmt.Errorf("read statistics of %s: %w", name, err)
		}
		misses[name] = stats.RecursionMisses
	}
	return misses, nil
}

// watchMisses comes just before the first target. A hook that was skipped earlier has lost nothing.
func (s *Session) watchMisses() error {
	misses, err := s.countMisses()
	s.earlyMisses.Store(&misses)
	return err
}

// addMisses tells of what was neither captured nor counted.
func (d *drainer) addMisses() error {
	early := d.earlyMisses.Load()
	if early == nil {
		return nil
	}
	misses, err := d.countMisses()
	if err != nil {
		return err
	}
	var missed bool
	var flags uint8
	for name, n := range misses {
		if n -= (*early)[name]; n == d.misses[name] {
			continue
		}
		if len(d.misses) == 0 {
			d.addNote(d.skipCause(name))
			for i := range d.cpus {
				store(&d.cpus[i].Skippable, 1)
			}
		}
		d.misses[name], missed = n, true
		switch name {
		case bpfProgOnEnter:
			flags |= wire.MissedEntries
		case bpfProgOnExit:
			flags |= wire.MissedExits
		}
	}
	if n := load(&d.shared.Untracked); n != d.untracked {
		if d.untracked == 0 {
			d.addNote(fmt.Sprintf("more than %d threads at once: the rest are not traced", len(d.threads)))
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
