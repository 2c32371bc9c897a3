package capture

import (
	"errors"
	"fmt"
	"math"

	"github.com/cilium/ebpf"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/host/priority"
)

const (
	maxTallies = 1 << 18
	tallyBatch = 4096
)

// startPeriods tells the kernel where the periods of Summary.Interval begin.
func (s *Session) startPeriods() error {
	if s.opts.Summary == nil || s.opts.Summary.Interval == 0 {
		return nil
	}
	periods := bpfPeriods{Start: s.Header.Start, Length: uint64(s.opts.Summary.Interval)}
	if err := priority.ForMaps(func() error { return s.maps[bpfMapPeriods].Put(uint32(0), &periods) }); err != nil {
		return fmt.Errorf("set the length of the periods: %w", err)
	}
	return nil
}

// Tallies passes on all that the kernel has counted and TakeTallies has not taken.
// Stream must have returned.
func (s *Session) Tallies(add func(*event.Tally)) error {
	r := s.tallyReader()
	return r.each(func(k *bpfTallyKey, v *bpfTally) { r.passOn(k, v, add) })
}

// TakeTallies passes on and frees the counts of the periods before the nth. The
// watermark must have reached the start of that period.
func (s *Session) TakeTallies(n uint64, add func(*event.Tally)) error {
	var taken []bpfTallyKey
	r := s.tallyReader()
	err := r.each(func(k *bpfTallyKey, v *bpfTally) {
		if uint64(k.Period) < n {
			r.passOn(k, v, add)
			taken = append(taken, *k)
		}
	})
	if err != nil {
		return err
	}
	return r.free(taken)
}

// passOn skips a tally that stayed empty, which belongs to a call that was sent instead.
func (r tallyReader) passOn(k *bpfTallyKey, v *bpfTally, add func(*event.Tally)) {
	if v.Count > 0 || v.Total > 0 {
		add(r.tally(k, v))
	}
}

// tallyReader reads the map in batches.
type tallyReader struct {
	tallies *ebpf.Map
	keys    []bpfTallyKey
	values  []bpfTally
}

func (s *Session) tallyReader() tallyReader {
	return tallyReader{
		tallies: s.maps[bpfMapTallies], keys: make([]bpfTallyKey, tallyBatch), values: make([]bpfTally, tallyBatch),
	}
}

func (r tallyReader) each(visit func(*bpfTallyKey, *bpfTally)) error {
	var cursor ebpf.MapBatchCursor
	for {
		var n int
		err := priority.ForMaps(func() (err error) {
			n, err = r.tallies.BatchLookup(&cursor, r.keys, r.values, nil)
			return err
		})
		for i := range n {
			visit(&r.keys[i], &r.values[i])
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the summary: %w", err)
		}
	}
}

func (r tallyReader) free(keys []bpfTallyKey) error {
	if len(keys) == 0 {
		return nil
	}
	err := priority.ForMaps(func() error {
		_, err := r.tallies.BatchDelete(keys, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("free part of the summary: %w", err)
	}
	return nil
}

func (r tallyReader) tally(k *bpfTallyKey, v *bpfTally) *event.Tally {
	return &event.Tally{
		Task: event.Task{
			PID: v.Pid, TID: v.Tid, Comm: [16]byte(bytesOf(v.Comm[:])), ThreadBirth: v.Birth.Thread, ProcessBirth: v.Birth.Process,
		},
		Cgroup: v.Cgroup, Period: uint64(k.Period),
		ABI: abi.ID(k.Abi), Nr: k.Nr, Sub: uint32(k.Sub),
		Kind: event.TallyKind(k.Kind), Detail: uint32(k.Detail),
		Count: v.Count, Errors: v.Errors, Total: v.Total, Min: v.Min, Max: v.Max,
		Squares: math.Ldexp(float64(v.SquaresHigh), 64) + math.Ldexp(float64(v.SquaresCross), 33) + float64(v.SquaresLow),
		First:   v.Named,
	}
}
