package perfevent

import (
	"bytes"
	"strings"

	"golang.org/x/sys/unix"
)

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

// Observer finds the frames of a runtime that is read from outside the kernel, while a
// recording's samples are fresh. It is told of a round's changes before that round's samples.
type Observer interface {
	// Mapped is told that a process has mapped code from a path, which is valid during the call.
	Mapped(pid uint32, path []byte)
	// Left is told that a process has ended or has started another program.
	Left(pid uint32, execed bool)
	// Frames returns those of a sample with a stack, or nil.
	Frames(pid uint32, attr *unix.PerfEventAttr, sample []byte) []byte
}

// tellObserver passes on what a side-band record says of a process.
func (rec *Recorder) tellObserver(record Record) {
	const pathAt = headerSize + 64
	o := rec.opts.Observer
	if o == nil || len(record) < headerSize+16 {
		return
	}
	switch pid := le.Uint32(record[headerSize:]); record.Type() {
	case unix.PERF_RECORD_MMAP2:
		path, _, _ := bytes.Cut(record[pathAt:], []byte{0})
		o.Mapped(pid, path)
	case unix.PERF_RECORD_COMM:
		if le.Uint16(record[4:])&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			o.Left(pid, true)
		}
	case unix.PERF_RECORD_EXIT:
		if le.Uint32(record[headerSize+8:]) == pid {
			o.Left(pid, false)
		}
	}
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
	if o := rec.opts.Observer; len(frames) == 0 && o != nil && e.HasStacks() {
		frames = o.Frames(le.Uint32(sample[sampleTask:]), &e.attr, sample)
	}
	if len(frames) == 0 {
		return sample
	}
	return rec.opts.Extend(sample, frames)
}
