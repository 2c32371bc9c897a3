package samples

import (
	"fmt"
	"strconv"
	"strings"

	"sysreel/internal/event"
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
	symbols *symbol.Recorded
	threads map[uint32]thread
	counts  map[uint32]int // of threads, by process
	exited  [lingering]uint32
	exits   uint64
	// lost is set while changes to threads are missing.
	lost bool

	// The last answer of name.
	recentTID  uint32
	recentComm string
}

func newTasks(symbols *symbol.Recorded) *tasks {
	ts := &tasks{symbols: symbols}
	ts.forgetAll()
	return ts
}

func (ts *tasks) forgetAll() {
	ts.threads, ts.counts = map[uint32]thread{0: {comm: "swapper"}}, map[uint32]int{0: 1}
}

// name returns a thread's name, or as perf does ":TID" if none is known.
func (ts *tasks) name(tid uint32) string {
	if tid != ts.recentTID || ts.recentComm == "" {
		if ts.recentTID, ts.recentComm = tid, ts.threads[tid].comm; ts.recentComm == "" || ts.lost && tid != 0 {
			ts.recentComm = ":" + strconv.Itoa(int(int32(tid)))
		}
	}
	return ts.recentComm
}

func (ts *tasks) change(t *perfdata.Task) error {
	ts.recentComm = ""
	switch {
	case t.Change == perfdata.MappingsLost:
		ts.lost = true
		ts.forgetAll()
		ts.symbols.Map(&event.Mapping{Kind: event.MappingsLost})
		return nil
	case t.Change == perfdata.MappingsRestored:
		ts.lost = false
		ts.symbols.Map(&event.Mapping{Kind: event.MappingsRestored})
		return nil
	case t.PID == perfdata.Nobody:
		return nil
	}
	comm := t.Comm
	switch t.Change {
	case perfdata.Exited:
		ts.exit(t.TID)
		return nil
	case perfdata.Execed:
		ts.symbols.Map(&event.Mapping{Kind: event.Execed, PID: t.PID})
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
		ts.symbols.Map(&event.Mapping{Kind: event.Forked, PID: t.PID, Parent: t.ParentPID})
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
		ts.symbols.Map(&event.Mapping{Kind: event.Ended, PID: t.pid})
	}
}
