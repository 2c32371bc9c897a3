package capture

import (
	"fmt"

	"sysreel/internal/host/priority"
)

// snapshotRequests is how many processes one round of the iterator looks for.
const snapshotRequests = 4096

// OpenForSnapshots opens a session that attaches no hook. All that its stream holds is
// what Snapshot finds.
func OpenForSnapshots(o Options) (*Session, error) {
	o.snapshotsOnly, o.Targets = true, Targets{Processes: make([]int, snapshotRequests)}
	s, err := Open(o)
	if err == nil {
		s.earlyMisses.Store(&map[string]uint64{})
	}
	return s, err
}

// Snapshot sends the call in which each thread of those processes sleeps, without
// waking it. A thread is looked at only once in a session.
func (s *Session) Snapshot(pids []int) error {
	requests := s.maps[bpfMapTargetRequests]
	for len(pids) > 0 {
		some := pids[:min(len(pids), snapshotRequests)]
		pids = pids[len(some):]
		if err := eachRequest(some, func(r *bpfTargetRequest) error { return requests.Put(r, uint32(0)) }); err != nil {
			return fmt.Errorf("add %w", err)
		}
		if err := s.adopt(); err != nil {
			return fmt.Errorf("list tasks: %w", err)
		}
		if err := eachRequest(some, func(r *bpfTargetRequest) error { return requests.Delete(r) }); err != nil {
			return fmt.Errorf("remove %w", err)
		}
	}
	return nil
}

func eachRequest(pids []int, change func(*bpfTargetRequest) error) error {
	return priority.ForMaps(func() error {
		for _, pid := range pids {
			if err := change(&bpfTargetRequest{Id: uint32(pid), Kind: bpfRequestKindREQUEST_PROCESS}); err != nil {
				return fmt.Errorf("id %d: %w", pid, err)
			}
		}
		return nil
	})
}
