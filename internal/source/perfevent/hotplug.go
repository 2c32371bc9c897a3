package perfevent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sysreel/internal/source/wire"
)

// checkEvery bounds how long a CPU that has come online runs without our events.
const checkEvery = 250 * time.Millisecond

func (c *cpu) watched() bool { return c.heartbeat != nil && c.heartbeat.running() }

// running is false for a CPU-wide event once its CPU has been offline.
func (e *Event) running() bool {
	// The clock of an event may be as coarse as a tick.
	first, _ := e.Counts()
	for end := time.Now().Add(20 * time.Millisecond); ; {
		// The last reading follows the deadline, even if this thread had no CPU until then.
		late := time.Now().After(end)
		if next, _ := e.Counts(); next.Enabled != first.Enabled {
			return true
		} else if late {
			return false
		}
	}
}

// checkCPUs looks for CPUs that have been running without our events.
func (r *Reader) checkCPUs() {
	r.nextCheck = time.Now().Add(checkEvery)
	online, _ := cpuList("online")
	for _, id := range online {
		at := slices.IndexFunc(r.cpus, func(c *cpu) bool { return c.id == id })
		if at >= 0 && (r.wide == nil || r.cpus[at].watched()) {
			continue
		}
		var err error
		if at < 0 {
			at, err = len(r.cpus), r.addCPU(id, true)
		}
		if r.wide == nil {
			err = errors.New("it is new to the machine")
		} else if err == nil {
			err, r.gap.unwatched = r.rewatch(r.cpus[at]), true
		}
		if r.samplesOn(id) {
			r.out = wire.Append(r.out, wire.Header{Type: wire.SamplesLost, Flags: wire.Uncounted, CPU: uint16(id)}, nil, 0)
		}
		if err != nil {
			r.noteOnce(fmt.Sprintf("CPU %d has come online and has no perf events: %v", id, err))
		} else {
			r.noteOnce(fmt.Sprintf("CPU %d has come online: its first perf events may be missing", id))
		}
	}
}

func (r *Reader) rewatch(c *cpu) error {
	c.side.close(all)
	c.samples.close(all)
	if c.heartbeat != nil {
		c.heartbeat.Close()
		c.heartbeat = nil
	}
	if r.stopped {
		return nil
	}
	if r.beforeRewatch != nil {
		r.beforeRewatch()
	}
	return r.watch(c)
}
