package perfevent

import "strings"

// Runtimes reads the frames of language runtimes as samples are taken. A sample has no room
// for those, so they are joined to it when it is read.
type Runtimes interface {
	// CounterProgram is for the events that are not tracepoints.
	CounterProgram() int
	// Follow has frames read at a tracepoint that has an open event, and reports whether they are.
	Follow(tracepoint string) bool
	// FD becomes readable when it is time to Collect.
	FD() int
	// Collect takes the frames of the samples that are in the rings by now. The last two
	// methods then return those of one sample, or nil.
	Collect()
	OfCounter(cpu int, time uint64) []byte
	OfTracepoint(tid uint32, time uint64) []byte
}

// HasStacks reports whether the samples have call stacks.
func (s *Spec) HasStacks() bool { return s.Stacks.Unwinding != NoStacks }

// readRuntimes is called once the source's trial is open.
func (r *Reader) readRuntimes(s *source) {
	switch rt := r.opts.Runtimes; {
	case rt == nil || !s.HasStacks():
	case !s.Tracepoint():
		s.runtimes = true
	case !strings.Contains(s.Format, " __probe_"): // A dynamic event could have a tracepoint's name.
		_, name, _ := strings.Cut(s.Event, ":")
		s.runtimes = rt.Follow(name)
	}
}

// afterFilter returns the program for the samples that a filter keeps, or -1.
func (rec *Recorder) afterFilter(e *recorded) int {
	if !e.runtimes {
		return -1
	}
	return rec.opts.Runtimes.CounterProgram()
}

// collectRuntimes comes after the rings' Begin.
func (r *Reader) collectRuntimes() {
	if r.opts.Runtimes != nil {
		r.opts.Runtimes.Collect()
	}
}

func (r *Reader) runtimeFrames(s *source, cpu int, tid uint32, time uint64) []byte {
	switch {
	case !s.runtimes:
		return nil
	case s.Tracepoint():
		return r.opts.Runtimes.OfTracepoint(tid, time)
	}
	return r.opts.Runtimes.OfCounter(cpu, time)
}

// withRuntimeFrames returns a sample for the file, valid until the next call.
func (rec *Recorder) withRuntimeFrames(e *recorded, cpu int, sample Record) Record {
	frames := rec.reader.runtimeFrames(e.source, cpu, le.Uint32(sample[sampleTask+4:]), le.Uint64(sample[sampleTime:]))
	if frames == nil {
		return sample
	}
	return rec.opts.Extend(sample, frames)
}
