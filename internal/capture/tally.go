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
	keys, values := make([]bpfTallyKey, tallyBatch), make([]bpfTally, tallyBatch)
	var cursor ebpf.MapBatchCursor
	for {
		n, err := s.maps[bpfMapTallies].BatchLookup(&cursor, keys, values, nil)
		for i := range n {
			// One that stayed empty belongs to a call that was sent instead.
			if values[i].Count > 0 || values[i].Total > 0 {
				add(newTally(&keys[i], &values[i]))
			}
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
