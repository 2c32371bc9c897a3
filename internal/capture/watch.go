package capture

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"

	"sysreel/internal/event"
)

// A Watch reads the kernel's tallies again and again while they are being kept.
type Watch struct {
	tallies *ebpf.Map
	keys    []bpfTallyKey
	values  []bpfTally
	last    map[bpfTallyKey]counted
}

// counted is the part of a tally that only rises.
type counted struct{ count, errors, total uint64 }

// Watch is for a summary by process.
func (s *Session) Watch() *Watch {
	return &Watch{
		tallies: s.maps[bpfMapTallies], last: map[bpfTallyKey]counted{},
		keys: make([]bpfTallyKey, tallyBatch), values: make([]bpfTally, tallyBatch),
	}
}

// Read passes on how Count, Errors and Total have risen since the last time.
// It then frees the tallies of processes that had ended before it was called,
// so that the map does not fill up with them.
func (w *Watch) Read(add func(*event.Tally), ended map[uint32]bool) error {
	var cursor ebpf.MapBatchCursor
	var stale []bpfTallyKey
	for done := false; !done; {
		n, err := w.tallies.BatchLookup(&cursor, w.keys, w.values, nil)
		if done = errors.Is(err, ebpf.ErrKeyNotExist); err != nil && !done {
			return fmt.Errorf("read the summary: %w", err)
		}
		for i, key := range w.keys[:n] {
			v := &w.values[i]
			if now, last := (counted{v.Count, v.Errors, v.Total}), w.last[key]; now != last {
				t := newTally(&key, v)
				t.Count, t.Errors, t.Total = now.count-last.count, now.errors-last.errors, now.total-last.total
				w.last[key] = now
				add(t)
			}
			if ended[v.Pid] {
				stale = append(stale, key)
			}
		}
	}
	if len(stale) == 0 {
		return nil
	}
	for _, key := range stale {
		delete(w.last, key)
	}
	if _, err := w.tallies.BatchDelete(stale, nil); err != nil {
		return fmt.Errorf("free part of the summary: %w", err)
	}
	return nil
}
