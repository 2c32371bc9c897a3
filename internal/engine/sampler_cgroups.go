package engine

import (
	"os"
	"sync/atomic"

	"sysreel/internal/host/container"
	"sysreel/internal/host/target"
)

// changingCgroups hands the selected cgroups from their tracker to the goroutine that samples.
type changingCgroups struct {
	tracker *container.Tracker
	// latest is nil unless a change waits. The pipe that wakes the sampler then has a byte.
	latest atomic.Pointer[[]target.Cgroup]
}

func selectedOf(present []*container.Group) (selected []target.Cgroup) {
	for _, g := range present {
		if g.Top {
			selected = append(selected, g.Cgroup)
		}
	}
	return selected
}

// followCgroups follows the selected cgroups that exist now.
func (s *Sampler) followCgroups() (running []int, err error) {
	if s.cgroups.tracker, err = s.targets.Track(); err != nil {
		return nil, err
	}
	if running, err = s.recorder.FollowChangingCgroups(); err != nil {
		return nil, err
	}
	if s.targets.Waiting {
		s.config.Note(noContainerYet)
	}
	return running, s.recorder.SetCgroups(selectedOf(s.cgroups.tracker.Groups()))
}

// watch writes to wake when a cgroup is made. A runtime takes milliseconds from then until it
// starts the container's program, and the events are open by that time.
func (c *changingCgroups) watch(wake *os.File) error {
	if c.tracker == nil {
		return nil
	}
	return c.tracker.Watch(func(present []*container.Group) {
		if c.latest.Swap(new(selectedOf(present))) == nil {
			_, _ = wake.Write([]byte{0}) // It fails only once the recording has ended.
		}
	})
}

// update passes a change that waits to set, and takes its byte from woken.
func (c *changingCgroups) update(woken *os.File, set func([]target.Cgroup) error) error {
	selected := c.latest.Swap(nil)
	if selected == nil {
		return nil
	}
	_, _ = woken.Read([]byte{0})
	return set(*selected)
}

func (c *changingCgroups) close() {
	if c.tracker != nil {
		c.tracker.Close()
	}
}
