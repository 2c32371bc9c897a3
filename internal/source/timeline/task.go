package timeline

import (
	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// lingers is how long, in nanoseconds, a thread that has begun to exit can
// still have samples, such as its last context switch.
const lingers = 10e9

// taskState is the last word on a thread.
type taskState struct {
	event.Task
	since  uint64
	target bool
}

type departure struct {
	tid  uint32
	time uint64
}

func (t *timeline) noteTask(r wire.Record) {
	t.tasks[r.TID()] = taskState{t.task(r, r.Cgroup()), r.Time(), r.Has(wire.TaskTarget)}
	if r.Has(wire.TaskGone) {
		t.departed = append(t.departed, departure{r.TID(), r.Time()})
	}
}

// target returns a thread if its samples are to be shown.
func (t *timeline) target(tid uint32) (event.Task, bool) {
	if tid == 0 {
		return event.Task{Comm: [16]byte{'s', 'w', 'a', 'p', 'p', 'e', 'r'}}, t.opts.Idle
	}
	state := t.tasks[tid]
	return state.Task, state.target
}

func (t *timeline) forgetTasks() {
	for len(t.departed) > 0 && t.departed[0].time+lingers < t.now {
		// Its id may have gone to a new thread since.
		if d := t.departed[0]; t.tasks[d.tid].since == d.time {
			delete(t.tasks, d.tid)
		}
		t.departed = t.departed[1:]
	}
}
