package perfdata

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
)

// Other is a record that is no sample, as it is in the file.
type Other struct {
	Kind uint32
	Misc uint16
	// Body is what follows the header, with the sample id at its end.
	Body []byte
	// Event is nil for a record that is not the kernel's.
	Event *Event
	// These come from the sample id, and are zero without one.
	Time          uint64
	PID, TID, CPU uint32
}

// tellOther gives a record to OnOther. e may be nil.
func (r *Reader) tellOther(rec []byte, e *Event, time uint64) error {
	if r.OnOther == nil {
		return nil
	}
	o := Other{Kind: order.Uint32(rec), Misc: order.Uint16(rec[4:]), Body: rec[RecordHeaderSize:], Event: e, Time: time}
	if e == nil && o.Kind < RecordAttr {
		o.Event = r.Events[0]
	} else if e != nil && e.flags&unix.PerfBitSampleIDAll != 0 {
		o.readSampleID(e.SampleType)
	}
	return r.OnOther(&o)
}

func (o *Other) readSampleID(sampleType uint64) {
	const beforeCPU = unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID
	start := uint64(len(o.Body)) - 8*ones(sampleType&(beforeCPU|unix.PERF_SAMPLE_CPU|unix.PERF_SAMPLE_IDENTIFIER))
	if start > uint64(len(o.Body)) {
		return
	}
	if c := cursor.At(o.Body, start); sampleType&unix.PERF_SAMPLE_TID != 0 {
		o.PID, o.TID = uint32(c.Uint(4)), uint32(c.Uint(4))
	}
	if c := cursor.At(o.Body, start+8*ones(sampleType&beforeCPU)); sampleType&unix.PERF_SAMPLE_CPU != 0 {
		o.CPU = uint32(c.Uint(4))
	}
}
