package capture

import "sysreel/internal/event"

// A Watch reads the kernel's tallies again and again while they are being kept.
type Watch struct {
	tallyReader
	last map[bpfTallyKey]counted
}

// counted is the part of a tally that only rises.
type counted struct{ count, errors, total uint64 }

// Watch is for a summary by process.
func (s *Session) Watch() *Watch {
	return &Watch{s.tallyReader(), map[bpfTallyKey]counted{}}
}

// Read passes on how Count, Errors and Total have risen since the last time.
// It then frees the tallies of processes that had ended before it was called,
// so that the map does not fill up with them.
func (w *Watch) Read(add func(*event.Tally), ended map[event.Identity]bool) error {
	var stale []bpfTallyKey
	err := w.each(func(key *bpfTallyKey, v *bpfTally) {
		if now, last := (counted{v.Count, v.Errors, v.Total}), w.last[*key]; now != last {
			t := w.tally(key, v)
			t.Count, t.Errors, t.Total = now.count-last.count, now.errors-last.errors, now.total-last.total
			w.last[*key] = now
			add(t)
		}
		if ended[event.Identity{ID: v.Pid, Birth: v.Birth.Process}] {
			stale = append(stale, *key)
		}
	})
	if err != nil {
		return err
	}
	for _, key := range stale {
		delete(w.last, key)
	}
	return w.free(stale)
}
