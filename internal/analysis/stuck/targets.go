package stuck

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sysreel/internal/host/procfs"
)

// Targets say which threads are asked about.
type Targets struct {
	// PIDs and TIDs come with what they have started, unless NoInherit is set. Without
	// either, all processes are candidates.
	PIDs, TIDs []int
	NoInherit  bool
	// Keep narrows those down. It may be nil.
	Keep func(pid, tid int) bool
}

// ErrNoTargets says that the targets select no thread.
var ErrNoTargets = errors.New("no running process is among the targets")

// find returns the processes to examine, parents first, and a test of whether one of their
// threads was asked about. A process is always examined whole, since any of its threads can end a wait.
func (o *Targets) find(f family) (pids []int, wanted func(pid, tid int) bool, err error) {
	for _, pid := range o.PIDs {
		if len(threadsOf(pid)) == 0 {
			return nil, nil, fmt.Errorf("no such process: %d", pid)
		}
	}
	roots := slices.Clone(o.PIDs)
	for _, tid := range o.TIDs {
		pid := number(field(procFile("%d/status", tid), "Tgid"))
		if pid == 0 {
			return nil, nil, fmt.Errorf("no such thread: %d", tid)
		}
		if pids = append(pids, pid); !o.NoInherit {
			for child := range strings.FieldsSeq(procFile("%d/task/%d/children", pid, tid)) {
				roots = append(roots, number(child))
			}
		}
	}
	if len(o.PIDs)+len(o.TIDs) == 0 {
		roots = slices.DeleteFunc(procfs.Processes(), procfs.IsKernelThread)
	} else if !o.NoInherit {
		roots = f.trees(roots)
	}
	whole := map[int]bool{}
	for _, pid := range roots {
		whole[pid] = true
	}
	wanted = func(pid, tid int) bool {
		return (whole[pid] || slices.Contains(o.TIDs, tid)) && (o.Keep == nil || o.Keep(pid, tid))
	}
	slices.Sort(pids)
	pids = append(slices.DeleteFunc(slices.Compact(pids), func(pid int) bool { return whole[pid] }), roots...)
	pids = slices.DeleteFunc(pids, func(pid int) bool {
		return pid == os.Getpid() || o.Keep != nil && !slices.ContainsFunc(threadsOf(pid), func(tid int) bool { return wanted(pid, tid) })
	})
	if len(pids) == 0 {
		return nil, nil, ErrNoTargets
	}
	return pids, wanted, nil
}

// narrow drops the threads that were examined only because a thread of their process was
// asked about, unless that waits for them, directly or not. The first examined are the targets' processes.
func (q *inspector) narrow(examined int) {
	if !slices.ContainsFunc(q.Threads[:examined], func(t *Thread) bool { return !t.Related }) {
		return
	}
	shown, reached := map[*Thread]bool{}, map[Party]bool{}
	var show func(t *Thread)
	show = func(t *Thread) {
		if shown[t] {
			return
		}
		shown[t] = true
		for _, p := range t.followed() {
			if !reached[p] {
				reached[p] = true
				for _, other := range q.byProcess[p.PID] {
					if p.TID == 0 || p.TID == other.TID {
						show(other)
					}
				}
			}
		}
	}
	for _, t := range q.Threads {
		if t.Related {
			show(t)
		}
	}
	q.Threads = slices.DeleteFunc(q.Threads, func(t *Thread) bool { return !shown[t] })
	q.Deadlocks = slices.DeleteFunc(q.Deadlocks, func(d Deadlock) bool { return !shown[d.Threads[0]] })
}
