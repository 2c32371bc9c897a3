package capture

import (
	"errors"
	"fmt"
	"math"

	"github.com/cilium/ebpf"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

const (
	maxTallies = 1 << 18
	tallyBatch = 4096
)

// Tallies passes on what the kernel has counted. It is for after Stream.
func (s *Session) Tallies(add func(*event.Tally)) error {
	return s.tallyReader().each(func(k *bpfTallyKey, v *bpfTally) {
		// One that stayed empty belongs to a call that was sent instead.
		if v.Count > 0 || v.Total > 0 {
			add(newTally(k, v))
		}
	})
}

// tallyReader reads the map in batches.
type tallyReader struct {
	tallies *ebpf.Map
	keys    []bpfTallyKey
	values  []bpfTally
}

func (s *Session) tallyReader() tallyReader {
	return tallyReader{s.maps[bpfMapTallies], make([]bpfTallyKey, tallyBatch), make([]bpfTally, tallyBatch)}
}

func (r tallyReader) each(visit func(*bpfTallyKey, *bpfTally)) error {
	var cursor ebpf.MapBatchCursor
	for {
		n, err := r.tallies.BatchLookup(&cursor, r.keys, r.values, nil)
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

func newTally(k *bpfTallyKey, v *bpfTally) *event.Tally {
	return &event.Tally{
		Task:   event.Task{PID: v.Pid, TID: v.Tid, Comm: [16]byte(bytesOf(v.Comm[:]))},
		Cgroup: v.Cgroup,
		ABI:    abi.ID(k.Abi), Nr: k.Nr, Sub: uint32(k.Sub),
		Kind: event.TallyKind(k.Kind), Detail: uint32(k.Detail),
		Count: v.Count, Errors: v.Errors, Total: v.Total, Min: v.Min, Max: v.Max,
		Squares: math.Ldexp(float64(v.SquaresHigh), 64) + math.Ldexp(float64(v.SquaresCross), 33) + float64(v.SquaresLow),
		First:   v.Named,
	}
}
