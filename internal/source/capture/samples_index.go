package capture

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"slices"
	"sort"
	"time"

	"sysreel/internal/host/monotonic"
	"sysreel/internal/source/wire"
)

const (
	sampledHeader = 24 // struct sampled
	// maxSampleLead bounds the time between a sample and its record.
	maxSampleLead = uint64(10 * time.Millisecond)
	// maxSampleWait is how long after its sample the record of a tracepoint is waited for.
	maxSampleWait = uint64(200 * time.Microsecond)
)

// A sampled is a record of bpf/sample.c, which also says how one belongs to a sample.
type sampled struct {
	time, lostAt uint64
	exact        bool
	frames       []byte
}

// A sampledKey is a thread for the records of tracepoints, and else a CPU.
type sampledKey struct {
	tid uint32
	cpu uint16
}

// A sampledRound has the records of one Collect, in time order for each key.
type sampledRound struct {
	byKey map[sampledKey][]sampled
	bytes []byte
}

// sampledIndex keeps two rounds, as a record can be collected just before its sample is.
type sampledIndex struct {
	old, recent sampledRound
	// misses counts the skipped runs of at_tracepoint. The last was before missedBy.
	misses, missedBy uint64
}

// Write takes whole records from the ring.
func (r *sampledRound) Write(b []byte) (int, error) {
	le, start := binary.LittleEndian, len(r.bytes)
	r.bytes = append(r.bytes, b...)
	for rest := r.bytes[start:]; len(rest) > 0; {
		n := le.Uint32(rest)
		record := rest[wire.FrameHeader:][:n]
		rest = rest[wire.FrameSize(n):]
		key := sampledKey{le.Uint32(record[16:]), le.Uint16(record[20:])}
		r.byKey[key] = append(r.byKey[key], sampled{
			time: le.Uint64(record), lostAt: le.Uint64(record[8:]), exact: record[22] != 0,
			frames: wire.ItemData(record[sampledHeader:]),
		})
	}
	return len(b), nil
}

// Collect takes the frames of all samples that are in their rings by now.
func (f *SampledFrames) Collect() {
	_ = f.own.waker.wait(0) // This only takes the wake-up, if there is one.
	f.old, f.recent = f.recent, sampledRound{byKey: map[sampledKey][]sampled{}, bytes: f.old.bytes[:0]}
	f.collect()
}

func (f *SampledFrames) collect() {
	ring := f.own.rings[0]
	// A record that another CPU is still writing hides those behind it.
	for end := load(ring.producer); ; runtime.Gosched() {
		for ring.scan(); ring.next < len(ring.pieces); {
			_ = ring.writePiece(&f.recent) // A round takes everything.
		}
		if load(ring.consumer) >= end {
			break
		}
	}
	if len(f.links) == 0 {
		return
	}
	stats, err := f.own.programs[sampleProgAtTracepoint].Stats()
	if err != nil || stats.RecursionMisses != f.misses {
		f.missedBy = monotonic.Now()
	}
	if err == nil {
		f.misses = stats.RecursionMisses
	}
}

// OfCounter returns the frames of a sample, valid until the next Collect, or nil.
func (f *SampledFrames) OfCounter(cpu int, time uint64) []byte {
	for _, round := range [...]*sampledRound{&f.recent, &f.old} {
		records := round.byKey[sampledKey{cpu: uint16(cpu)}]
		n := sort.Search(len(records), func(i int) bool { return records[i].time > time })
		if n == 0 {
			continue
		}
		if r := &records[n-1]; r.time == time || !r.exact && time-r.time < maxSampleLead {
			return r.frames
		}
		break
	}
	return nil
}

// OfTracepoint is OfCounter for a tracepoint that is followed.
func (f *SampledFrames) OfTracepoint(tid uint32, time uint64) []byte {
	if tid == 0 {
		return nil
	}
	for waited := false; ; f.collect() {
		// If a record is missing since the sample, the next may be that of a later hit.
		if r := f.firstSince(tid, time); r != nil && r.lostAt < time && f.missedBy < time && r.time-time < maxSampleLead {
			return r.frames
		} else if r != nil || waited || monotonic.Now() > time+maxSampleLead {
			return nil
		}
		waited = monotonic.Now() > time+maxSampleWait
	}
}

func (f *SampledFrames) firstSince(tid uint32, time uint64) *sampled {
	for _, round := range [...]*sampledRound{&f.old, &f.recent} {
		records := round.byKey[sampledKey{tid: tid}]
		if i, _ := slices.BinarySearchFunc(records, time, func(r sampled, time uint64) int { return cmp.Compare(r.time, time) }); i < len(records) {
			return &records[i]
		}
	}
	return nil
}
