package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"sysreel/internal/event"
	"sysreel/internal/host/container"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

// noContainerYet is said when containers are selected by name, and none of them runs.
const noContainerYet = "no running container matches; waiting for one to start"

// unselected is the workload of the tasks that the kernel has taken provisionally and in vain.
var unselected = event.NewWorkload(event.Workload{})

// workloads gives the events of a live trace their containers. Where containers are selected by
// name, the kernel takes each new one until it is told otherwise, so that no first call is
// missed. What it has taken of the others is dropped here. A nil *workloads does nothing.
type workloads struct {
	tracker *container.Tracker
	targets *selection.LiveTargets
	tell    func(string)
	// These are said only once.
	tellOfFailure, tellOfUnknown sync.Once
}

// newWorkloads returns nil unless a target can be in a container.
func newWorkloads(l *selection.LiveTargets) (*workloads, error) {
	if !l.Wide && !l.Provisional && !container.Holds(slices.Concat(l.Processes, l.Threads)) {
		return nil, nil
	}
	tracker, err := l.Track()
	switch {
	case l.Provisional && err != nil:
		return nil, err
	case !l.Provisional && (err != nil || !slices.ContainsFunc(tracker.Groups(), func(g *container.Group) bool { return g.Workload != nil })):
		return nil, nil //nolint:nilerr // Without cgroups there are no containers.
	}
	return &workloads{tracker: tracker, targets: l}, nil
}

// watch comes before the session has a target.
func (w *workloads) watch(session *capture.Session, tell func(string)) error {
	if w == nil {
		return nil
	}
	if w.tell = tell; !w.targets.Provisional {
		_ = w.tracker.Watch(func([]*container.Group) {}) // Unwatched, a container is named at its first event.
		return nil
	}
	if w.targets.Waiting {
		tell(noContainerYet)
	}
	return w.tracker.Watch(func(present []*container.Group) {
		var selected, refused []uint64
		for _, g := range present {
			if g.Top {
				selected = append(selected, g.ID)
			} else if !g.Selected && len(filepath.Base(g.Dir)) >= capture.ProvisionalName {
				refused = append(refused, g.ID)
			}
		}
		if err := session.SetCgroups(selected, refused, w.targets.NamedCgroups); err != nil {
			w.tellOfFailure.Do(func() { tell(fmt.Sprintf("other containers are slowed too, though they are not shown: %v", err)) })
		}
	})
}

// namer returns a function for one goroutine that gives the workload of a cgroup, or nil.
func (w *workloads) namer() func(cgroup uint64) *event.Workload {
	if w == nil {
		return nil
	}
	var last uint64
	var found *event.Workload
	return func(cgroup uint64) *event.Workload {
		if cgroup != last {
			last, found = cgroup, w.of(cgroup)
		}
		return found
	}
}

func (w *workloads) of(cgroup uint64) *event.Workload {
	if cgroup == 0 {
		return nil
	}
	g := w.tracker.Find(cgroup)
	switch {
	case g == nil && w.targets.Provisional:
		w.tellOfUnknown.Do(func() { go w.tell("a container was removed before it could be named, so its events are left out") })
		return unselected
	case g == nil:
		return nil
	case !g.Selected && w.targets.Provisional:
		return unselected
	}
	return g.Workload
}

// filter wraps the first stage after the timeline.
func (w *workloads) filter(sink event.Sink) event.Sink {
	if w == nil || !w.targets.Provisional {
		return sink
	}
	return selection.Without(sink, unselected)
}

// tallies wraps a reader of the kernel's counts.
func (w *workloads) tallies(add func(*event.Tally)) func(*event.Tally) {
	if w == nil {
		return add
	}
	return func(t *event.Tally) {
		if t.Workload = w.of(t.Cgroup); t.Workload != unselected {
			add(t)
		}
	}
}

func (w *workloads) close() {
	if w != nil {
		w.tracker.Close()
	}
}
