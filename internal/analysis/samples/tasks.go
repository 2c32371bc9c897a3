package samples

import (
	"fmt"
	"strconv"
	"strings"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

const (
	maxThreads = 1 << 20
	maxComm    = 64
	// lingering is how many threads are remembered after their exits: they are
	// still sampled for a while.
	lingering = 4096
)

type thread struct {
	pid  uint32
	comm string
	exit uint64 // its number in tasks.exits, or 0 while it lives
}

// tasks follows threads, and tells symbols when address spaces start and end.
type tasks struct {
	symbols *symbol.Recording
	threads map[uint32]thread
	counts  map[uint32]int // of threads, by process
	exited  [lingering]uint32
	exits   uint64

	// The last answer of name.
	recentTID  uint32
	recentComm string
}

func newTasks(symbols *symbol.Recording) *tasks {
	return &tasks{symbols: symbols, threads: map[uint32]thread{0: {comm: "swapper"}}, counts: map[uint32]int{0: 1}}
}

// name returns a thread's name, or as perf does ":TID" if none is known.
func (ts *tasks) name(tid uint32) string {
	if tid != ts.recentTID || ts.recentComm == "" {
		if ts.recentTID, ts.recentComm = tid, ts.threads[tid].comm; ts.recentComm == "" {
			ts.recentComm = ":" + strconv.Itoa(int(int32(tid)))
		}
	}
	return ts.recentComm
}

func (ts *tasks) change(t *perfdata.Task) error {
	ts.recentComm = ""
	if t.PID == perfdata.Nobody {
		return nil
	}
	comm := t.Comm
	switch t.Change {
	case perfdata.Exited:
		ts.exit(t.TID)
		return nil
	case perfdata.Execed:
		ts.symbols.Drop(t.PID)
	case perfdata.Forked, perfdata.Found:
		comm = ts.threads[t.ParentTID].comm
	}
	if len(ts.threads) >= maxThreads {
		return fmt.Errorf("more than %d threads at once", maxThreads)
	}
	if len(comm) > maxComm {
		comm = strings.Clone(comm[:maxComm])
	}
	ts.counts[t.PID]++
	ts.forget(t.TID)
	ts.threads[t.TID] = thread{pid: t.PID, comm: comm}
	if t.Change == perfdata.Forked && t.ParentPID != perfdata.Nobody {
		ts.symbols.Fork(t.PID, t.ParentPID)
	}
	return nil
}

func (ts *tasks) exit(tid uint32) {
	ts.exits++
	slot := &ts.exited[ts.exits%lingering]
	if ts.exits > lingering && ts.threads[*slot].exit == ts.exits-lingering {
		ts.forget(*slot)
	}
	if t, known := ts.threads[tid]; known {
		t.exit, *slot = ts.exits, tid
		ts.threads[tid] = t
	}
}

func (ts *tasks) forget(tid uint32) {
	t, known := ts.threads[tid]
	if !known {
		return
	}
	delete(ts.threads, tid)
	if ts.counts[t.pid]--; ts.counts[t.pid] == 0 {
		delete(ts.counts, t.pid)
		ts.symbols.Drop(t.pid)
	}
}
