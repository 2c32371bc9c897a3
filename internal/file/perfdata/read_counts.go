package perfdata

import "golang.org/x/sys/unix"

// This file reads the samples that hold the counts of a group, or a call stack from branch records.

// branchSize is that of a branch record: its source, its target and its flags.
const branchSize = 24

// counterID names a counter. The kernel counts an inherited one for each thread.
type counterID struct {
	id  uint64
	tid uint32
}

// counts returns the entries of PERF_SAMPLE_READ. Each starts with a value, and ends with
// its id and its losses if the format has those.
func (f *fields) counts(format uint64) []byte {
	times := ones(format & (unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING))
	if format&unix.PERF_FORMAT_GROUP == 0 {
		return f.array(1, countSize(format))
	}
	n := f.word()
	f.array(times, 8)
	return f.array(n, countSize(format))
}

func countSize(format uint64) uint64 {
	if format&unix.PERF_FORMAT_GROUP != 0 {
		format &^= unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING
	}
	return 8 + 8*ones(format&(unix.PERF_FORMAT_TOTAL_TIME_ENABLED|unix.PERF_FORMAT_TOTAL_TIME_RUNNING|unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST))
}

// handleRich hands on the sample that has just been parsed. If it holds counts, it stands for
// one sample of each counter that has moved, with the difference as its period.
func (r *Reader) handleRich(e *Event) error {
	s := &r.sample
	if e.Has(unix.PERF_SAMPLE_BRANCH_STACK) && e.branchType&unix.PERF_SAMPLE_BRANCH_CALL_STACK != 0 {
		r.chainFromBranches(s)
	}
	if !e.Has(unix.PERF_SAMPLE_READ) || e.readFormat&unix.PERF_FORMAT_ID == 0 {
		e.Samples++
		return r.handler.Sample(s)
	}
	if r.counts == nil {
		r.counts = map[counterID]uint64{}
	}
	size, raw := countSize(e.readFormat), s.Raw
	for entries := s.counts; len(entries) > 0; entries = entries[size:] {
		value := order.Uint64(entries)
		counter := counterID{id: order.Uint64(entries[size-8-8*ones(e.readFormat&unix.PERF_FORMAT_LOST):])}
		if e.inherited {
			counter.tid = s.TID
		}
		last := r.counts[counter]
		if s.Event = r.byID[counter.id]; s.Event == nil || value == last {
			continue
		}
		if r.counts[counter] = value; len(r.counts) > maxIDs {
			return malformed("more than %d counters", maxIDs)
		}
		if value < last { // A new thread has the id of an old one.
			last = 0
		}
		// The fields of a tracepoint are those of the leader alone.
		if s.Period, s.Raw = value-last, nil; s.Event == e {
			s.Raw = raw
		}
		s.Event.Samples++
		if err := r.handler.Sample(s); err != nil {
			return err
		}
	}
	return nil
}

// chainFromBranches replaces the callers that the kernel has found by frame pointers with
// the calls that the CPU has recorded.
func (r *Reader) chainFromBranches(s *Sample) {
	for i := range s.Chain.Len() - 1 {
		if int64(s.Chain.At(i)) != unix.PERF_CONTEXT_USER {
			continue
		}
		r.chain = append(r.chain[:0], s.Chain[:8*(i+2)]...)
		for calls := s.branches; len(calls) > 0; calls = calls[branchSize:] {
			// A chain has return addresses, which are named by the byte before them.
			r.chain = order.AppendUint64(r.chain, order.Uint64(calls)+1)
		}
		s.Chain = r.chain
		return
	}
}
