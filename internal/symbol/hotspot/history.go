package hotspot

import (
	"math"
	"time"

	"sysreel/internal/binary/cursor"
)

// A stack is copied at its event, but the code and the methods to which it points are read
// later. By then the JVM may have freed them and put others in their place. This file finds
// the time since which that cannot have happened.

// sweepTime is taken as the least time in which Java 17 replaces compiled code that is in
// use. That takes three passes of its sweeper over all code, which it does not count, and
// then a compilation.
const sweepTime = uint64(500 * time.Millisecond)

// A counter is a number that only rises, and a time since which it has had its value.
type counter struct{ value, since uint64 }

func (c *counter) update(value, latest uint64) {
	if value != c.value {
		*c = counter{value, latest}
	}
}

// history follows the counters of a JVM.
type history struct {
	// polled is when the counters were last read.
	polled uint64
	// collections counts those that can free code or classes. Such a collection frees only
	// what was out of use at its start.
	collections, unloads, compilations counter

	// addresses has the performance counters, which jstat shows, by name. It is nil if the
	// JVM keeps none. scanned is how many bytes of them it covers.
	addresses map[string]uint64
	scanned   uint64
	// started is an upper bound of the time from which the JVM's own clock counts.
	started uint64
}

// poll reads the counters, and reports whether the JVM is still there.
func (v *vm) poll() bool {
	h, t, before := &v.history, v.tables, v.now()
	v.findCounters()
	get := func(name string) uint64 { return v.word(h.addresses[name]) }
	unloads := get("java.cls.unloadedClasses") + get("java.cls.sharedUnloadedClasses")
	compilations := get("sun.ci.totalCompiles")
	// Collector 0 is that of the young generation, which frees neither code nor classes.
	lastStart := max(get("sun.gc.collector.1.lastEntryTime"), get("sun.gc.collector.2.lastEntryTime"))
	clock := get("sun.os.hrt.ticks") // in nanoseconds, and updated every 50 ms

	heap := v.word(t.get("Universe::_collectedHeap"))
	all := v.read(heap+t.get("CollectedHeap::_total_collections"), 4)
	if all == nil {
		return false
	}
	now := v.now()
	if h.polled = before; h.addresses == nil {
		h.collections.update(all.u32(0), now)
		h.unloads, h.compilations = h.collections, counter{since: now}
		return true
	}
	h.collections.update(lastStart, now)
	if clock != 0 && clock < now && (h.started == 0 || now-clock < h.started) {
		h.started = now - clock
	}
	if h.started != 0 && lastStart < math.MaxInt64 {
		h.collections.since = min(h.collections.since, h.started+lastStart)
	}
	h.unloads.update(unloads, h.collections.since)
	h.compilations.update(compilations, now)
	return true
}

// classesSince returns the time since which no class has been freed, as of the last poll.
func (v *vm) classesSince() uint64 { return v.history.unloads.since }

// codeSince returns the time since which no code has been replaced, as of the last poll.
func (v *vm) codeSince() uint64 {
	h := &v.history
	if v.version >= 20 {
		return h.collections.since
	}
	return max(h.unloads.since, min(h.compilations.since, h.polled-min(h.polled, sweepTime)))
}

// findCounters lists the performance counters. The JVM adds them while it starts, and the
// clock is among the last.
func (v *vm) findCounters() {
	const maxBytes = 2 << 20
	h, t := &v.history, v.tables
	if h.addresses["sun.os.hrt.ticks"] != 0 {
		return
	}
	start := v.word(t.get("PerfMemory::_prologue"))
	used := v.u32(start + t.get("PerfDataPrologue::used"))
	if used == h.scanned || used > maxBytes {
		return
	}
	data, found := v.read(start, used), map[string]uint64{}
	length, name, value := t.get("PerfDataEntry::entry_length"), t.get("PerfDataEntry::name_offset"), t.get("PerfDataEntry::data_offset")
	for at := data.u32(t.get("PerfDataPrologue::entry_offset")); at < used && data.u32(at+length) != 0; at += data.u32(at + length) {
		const longest = 64
		text := cursor.At(data, at+data.u32(at+name))
		found[string(cursor.StringAt(text.Bytes(min(longest, used-min(used, uint64(text.Pos)))), 0))] = start + at + data.u32(at+value)
	}
	if h.scanned = used; found["java.cls.unloadedClasses"] != 0 {
		h.addresses = found
	}
}

// A lifetime is a time in which something is known to have been at its address.
type lifetime struct{ since, until uint64 }
