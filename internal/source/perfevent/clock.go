package perfevent

import (
	"os"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/monotonic"
)

// Clock is the clock that stamps the records of an event. The zero value is
// CLOCK_MONOTONIC, which BPF programs read too.
type Clock struct {
	other bool
	id    int32
	// cycles is set for perf's own clock, which has no id. Only that one can be
	// converted from the CPU's cycle counter, which stamps a hardware trace.
	cycles *cycleConversion
}

// ClockOf returns the clock with an id such as unix.CLOCK_BOOTTIME.
func ClockOf(id int32) Clock {
	if id == unix.CLOCK_MONOTONIC {
		return Clock{}
	}
	return Clock{other: true, id: id}
}

// Monotonic reports whether c is CLOCK_MONOTONIC.
func (c Clock) Monotonic() bool { return !c.other }

func (c Clock) apply(a *unix.PerfEventAttr) {
	if c.cycles != nil {
		return
	}
	a.Bits |= unix.PerfBitUseClockID
	if a.Clockid = c.id; !c.other {
		a.Clockid = unix.CLOCK_MONOTONIC
	}
}

func (c Clock) now() uint64 {
	switch {
	case !c.other:
		return monotonic.Now()
	case c.cycles != nil:
		return c.cycles.timeOf(readCycles())
	}
	var ts unix.Timespec
	_ = unix.ClockGettime(c.id, &ts) // It fails only for a clock that the kernel has refused by now.
	return uint64(ts.Nano())
}

// cycleConversion is the kernel's formula from the cycle counter to perf's clock.
type cycleConversion struct {
	shift, mult, zero uint64
	// If the counter is narrow, it has the bits of mask, and was at epoch not long ago.
	narrow      bool
	epoch, mask uint64
}

func (c *cycleConversion) timeOf(cycles uint64) uint64 {
	if c.narrow {
		cycles = c.epoch + (cycles-c.epoch)&c.mask
	}
	return c.zero + (cycles>>c.shift)*c.mult + (cycles&(1<<c.shift-1))*c.mult>>c.shift
}

// readCycles reads the time-stamp counter of amd64, or the virtual counter of arm64.
func readCycles() uint64

// cycleClock returns perf's own clock. It returns false if the kernel has no
// conversion to that, as when the counters of the CPUs disagree.
func cycleClock() (Clock, bool) {
	const hasZero, isNarrow = 1 << 4, 1 << 5
	c := Clock{other: true, cycles: &cycleConversion{}}
	ring, err := newRing(AnyCPU, os.Getpagesize(), c)
	if err != nil {
		return Clock{}, false
	}
	defer ring.Close()
	// The ring's event is never enabled, so the kernel does not write the page again.
	page := ring.control
	if page.Capabilities&hasZero == 0 || page.Time_mult == 0 {
		return Clock{}, false
	}
	*c.cycles = cycleConversion{
		shift: uint64(page.Time_shift), mult: uint64(page.Time_mult), zero: page.Time_zero,
		narrow: page.Capabilities&isNarrow != 0, epoch: page.Time_cycles, mask: page.Time_mask,
	}
	return c, true
}
