package capture

import (
	"errors"
	"fmt"
	"hash/fnv"
	"sync/atomic"

	"github.com/cilium/ebpf"

	"sysreel/internal/host/priority"
)

// MaxCgroups is how many cgroups a scope can have.
const MaxCgroups = 4096

// ProvisionalName is the least length of the name of a cgroup that Scope.Provisional takes.
const ProvisionalName = 64

// NamedCgroup stands for whichever cgroup has that name in a parent, now or later.
type NamedCgroup struct {
	Parent uint64
	Name   string
}

// The special names of a struct cgroup_key, and the bit that tells a hash from them.
const (
	cgroupItself   = 0
	cgroupHasNames = 1
	cgroupHashBit  = 2
	cgroupRefused  = 4
)

// SetCgroups replaces the cgroups of the scope, which must have had some from the
// start. Each thread is judged anew at its next event.
func (s *Session) SetCgroups(ids, refused []uint64, named []NamedCgroup) error {
	if len(ids)+len(refused)+len(named) > MaxCgroups {
		return fmt.Errorf("more than %d cgroups", MaxCgroups)
	}
	keys := map[bpfCgroupKey]bool{}
	for _, id := range ids {
		keys[bpfCgroupKey{Id: id, Name: cgroupItself}] = true
	}
	for _, id := range refused {
		keys[bpfCgroupKey{Id: id, Name: cgroupRefused}] = true
	}
	for _, c := range named {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(c.Name))
		keys[bpfCgroupKey{Id: c.Parent, Name: cgroupHasNames}] = true
		keys[bpfCgroupKey{Id: c.Parent, Name: hash.Sum64() | cgroupHashBit}] = true
	}

	s.scopeMu.Lock()
	defer s.scopeMu.Unlock()
	defer atomic.AddUint64(&s.shared.ScopeVersion, 1)
	old := s.cgroups
	s.cgroups = keys
	return priority.ForMaps(func() error {
		cgroups := s.maps[bpfMapCgroups]
		for key := range keys {
			if old[key] {
				continue
			}
			if err := cgroups.Put(&key, uint8(1)); err != nil {
				return fmt.Errorf("add cgroup %d: %w", key.Id, err)
			}
		}
		for key := range old {
			if keys[key] {
				continue
			}
			if err := cgroups.Delete(&key); err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
				return fmt.Errorf("remove cgroup %d: %w", key.Id, err)
			}
		}
		return nil
	})
}
