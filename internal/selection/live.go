package selection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// Live is a Selection in the terms of this machine's kernel.
type Live struct {
	LiveTargets
	// Syscalls are the selected ones, and AnySyscalls says that there are some.
	Syscalls    *decode.Selection
	AnySyscalls bool
	Events      []Event
	// Result is the filter for the kernel. Choice has what the kernel cannot apply.
	Result capture.Filter
	Choice Choice
	// Notices says that the lines of the trace include signals and exits.
	Notices bool
}

// LiveTargets are Targets as found on this machine.
type LiveTargets struct {
	capture.Targets
	// CgroupDirs has the directory of each cgroup that is selected now, and ContainerIDs the
	// id of each container. Waiting says that containers are selected, and none of them runs.
	CgroupDirs, ContainerIDs []string
	Waiting                  bool

	wanted *workloads // or nil
}

// Event is a perf event, with the filters that its samples must pass.
type Event struct {
	perfevent.Spec
	Filters []string
}

// Setting is what else a live trace has, beside its selection.
type Setting struct {
	Command, Probes bool
	// Spans says that there is something to trace even without events.
	Spans bool
	// Stacks are those of each event that has no terms for its own.
	Stacks perfevent.Stacks
}

// probeEntries leaves out the syscalls by which a thread enters a probe.
const probeEntries = "!uprobe,uretprobe"

// Live looks up the targets, syscalls and events on this machine.
func (s *Selection) Live(in Setting) (l *Live, err error) {
	l = &Live{}
	if l.LiveTargets, err = s.Find(in.Command); err != nil {
		return nil, err
	}
	l.Delay = s.Delay

	var catalog Catalog
	defer catalog.Close()
	exprs, err := s.eachList(func(events, filters []string) (hasFields bool, err error) {
		for _, text := range events {
			specs, err := catalog.Expand(text, in.Stacks)
			if err != nil {
				return false, err
			}
			for _, spec := range specs {
				hasFields = hasFields || spec.Tracepoint()
				l.add(spec, filters)
			}
		}
		return hasFields, nil
	})
	if err != nil {
		return nil, err
	}
	if s.MajorFaults {
		l.add(perfevent.Faults(event.MajorFault, in.Stacks), nil)
	}
	if s.MinorFaults {
		l.add(perfevent.Faults(event.MinorFault, in.Stacks), nil)
	}

	var without []string
	if in.Probes {
		without = []string{probeEntries}
	}
	others := len(l.Events) > 0 || in.Probes || s.Requests
	if l.Syscalls, l.AnySyscalls, err = s.selectSyscalls(exprs, others, without...); err != nil {
		return nil, catalog.improve(err)
	}
	if !l.AnySyscalls && !others && !in.Spans {
		return nil, errors.New("nothing to trace: no syscalls, no events and no faults")
	}
	l.Result, l.Choice.Result = s.results()
	if s.Requests {
		l.forRequests(*s)
	}
	l.Notices = l.AnySyscalls && !s.hidesNotices()
	return l, nil
}

// add takes an event once, however often it is named in the same way.
func (l *Live) add(spec perfevent.Spec, filters []string) {
	if !spec.Tracepoint() {
		filters = nil
	}
	for _, old := range l.Events {
		if old.Optional = spec.Optional; old.Spec == spec && slices.Equal(old.Filters, filters) {
			return
		}
	}
	l.Events = append(l.Events, Event{spec, filters})
}

// Find looks up the targets on this machine. launches says that a command is run too.
func (t *Targets) Find(launches bool) (l LiveTargets, err error) {
	l.Targets = capture.Targets{
		Processes: slices.Clone(t.Processes), Threads: slices.Clone(t.Threads),
		Wide: t.Attaches() && !t.Named(), Launches: launches, Inherit: !t.NoInherit,
		Scope: capture.Scope{CPUs: t.CPUs, UID: t.UID, Excluded: slices.Clone(t.Excluded)},
	}
	for _, list := range []struct {
		field, noun string
		ids         []int
	}{{"Processes", "process", t.Processes}, {"Threads", "thread", t.Threads}, {"Excluded", "process", t.Excluded}} {
		if err := target.CheckIDs(list.ids, list.noun); err != nil {
			return l, &FieldError{Field: list.field, Err: err}
		}
	}
	if len(t.CPUs) > 0 {
		// A CPU that is offline may come online later.
		possible, err := ebpf.PossibleCPU()
		if last := slices.Max(t.CPUs); err == nil && last >= possible {
			err = fmt.Errorf("there is no CPU %d: this machine has 0 to %d", last, possible-1)
		}
		if err != nil {
			return l, &FieldError{Field: "CPUs", Err: err}
		}
	}
	if l.Names, err = t.compileNames(); err != nil {
		return l, err
	}
	return l, l.findCgroups(t)
}
