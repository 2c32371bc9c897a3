package stuck

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/container"
)

// maxUnrelated bounds the processes that are looked at only because they are waited for.
const maxUnrelated = 64

// Each thread's stack is copied up to stackBytes, or to its share of allStackBytes if
// that is less. With thousands of threads, copying is what takes the time.
const stackBytes, leastStackBytes, allStackBytes = 32 << 10, 8 << 10, 16 << 20

// Options say how much is examined.
type Options struct {
	Targets
	// MaxFrames bounds each stack; with 0 there are none.
	MaxFrames    int
	KernelFrames bool
	// Timeout bounds the time of the search for holders and of the naming of frames. They
	// get at least a third of it, however long it took to read the calls.
	Timeout time.Duration
}

// A CallReader reads the calls in which threads sleep, without waking them.
type CallReader interface {
	// Read returns the calls of those processes by thread, and how many were lost.
	Read(pids []int) (calls map[int]*event.Call, lost uint64, err error)
	Decoder() *decode.Decoder
	Close() error
}

// An inspector holds the state of one run of Examine.
type inspector struct {
	containers container.Names
	*Report
	family   family
	calls    CallReader
	deadline time.Time

	byProcess map[int][]*Thread
	living    map[innerID]*Thread
	offspring map[int][]child
	files     *openFiles
	tables    map[string]tcpTable // by network namespace
}

// innerID identifies a thread by its process and by its id in that process's own PID
// namespace.
type innerID struct{ pid, inner int }

// Examine looks at processes, at their descendants, and at whoever those wait for. open is
// given the approximate number of threads, and how much of each stack to copy.
func Examine(o Options, open func(threads, stackBytes int) (CallReader, error)) (*Report, error) {
	start := time.Now()
	if err := checkProc(); err != nil {
		return nil, err
	}
	family := newFamily()
	pids, wanted, err := o.find(family)
	if err != nil {
		return nil, err
	}
	threads := 0
	for _, pid := range pids {
		threads += number(field(procFile("%d/status", pid), "Threads"))
	}
	copied := 0
	if o.MaxFrames > 0 {
		copied = min(stackBytes, max(leastStackBytes, allStackBytes/max(threads, 1)&^(leastStackBytes-1)))
	}
	calls, err := open(threads, copied)
	if err != nil {
		return nil, err
	}
	defer func() { _ = calls.Close() }()
	q := &inspector{
		Report: &Report{decoder: calls.Decoder(), native: abi.Native},
		family: family, calls: calls, byProcess: map[int][]*Thread{}, living: map[innerID]*Thread{},
	}
	if err := q.addThreads(pids, wanted); err != nil {
		return nil, err
	}
	if len(q.Threads) == 0 {
		return nil, ErrNoTargets
	}
	sample := func(threads []*Thread) {
		if o.MaxFrames > 0 {
			q.sampleRunning(threads, o.KernelFrames, o.Timeout/7)
		}
	}
	sample(q.Threads)

	q.deadline = time.Now().Add(max(o.Timeout-time.Since(start), o.Timeout/3))
	stacks := newUnwinder(o.MaxFrames, q.deadline)
	stacks.add(q.Threads)
	related := len(q.Threads)
	if err := q.followWaits(); err != nil {
		return nil, err
	}
	sample(q.Threads[related:])
	stacks.add(q.Threads[related:])
	stacks.finish()
	for _, f := range stacks.found {
		q.apply(f.pid, f.findings)
	}

	// A thread that has not run since before its call was read was in that call,
	// and held what it holds, at every moment of the search.
	inParallel(q.Threads, func(t *Thread) { t.Woke = t.status.asleep() && !t.steady && statusOf(t.PID, t.TID) != t.status })
	q.Deadlocks = findDeadlocks(q.Threads)
	q.narrow(related)
	if late := stacks.stacksLeft; late > 0 {
		q.note("%s not unwound in time; allow more with --timeout", count(late, "stack was", "stacks were"))
	} else if late := stacks.runtimesLeft; late > 0 {
		q.note("%s not searched for a language runtime in time; allow more with --timeout", count(late, "process was", "processes were"))
	}
	return q.Report, nil
}

// note adds a note to the report, unless that has it already.
func (q *inspector) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(q.Notes, note) {
		q.Notes = append(q.Notes, note)
	}
}

// addThreads adds the threads of some processes to the report, with their calls.
func (q *inspector) addThreads(pids []int, wanted func(pid, tid int) bool) error {
	pids = slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
	var listed []*Thread
	for _, pid := range pids {
		q.byProcess[pid] = nil
		workload := q.containers.Of(pid)
		for _, tid := range threadsOf(pid) {
			listed = append(listed, &Thread{Party: Party{PID: pid, TID: tid}, Workload: workload, Related: wanted != nil && wanted(pid, tid)})
		}
	}
	inParallel(listed, func(t *Thread) {
		t.status = statusOf(t.PID, t.TID)
		if t.Comm, t.State = commOf(t.PID, t.TID), stateNames[t.status.state]; t.status.asleep() {
			t.Channel = channelOf(t.PID, t.TID)
		}
	})
	for _, t := range listed {
		if t.State != "" {
			q.Threads, q.byProcess[t.PID] = append(q.Threads, t), append(q.byProcess[t.PID], t)
		}
		if !t.status.ended() {
			q.living[innerID{t.PID, t.status.inner}] = t
		}
	}
	calls, lost, err := q.calls.Read(pids)
	if err != nil {
		return err
	}
	if lost > 0 {
		q.note("%s lost to a full ring; --max-stack 0 needs less room", count(int(lost), "call was", "calls were"))
	}
	for _, t := range listed {
		if c := calls[t.TID]; c != nil && int(c.PID) == t.PID && t.status.asleep() {
			t.Call, t.name = c, q.decoder.Name(c)
		}
	}
	return nil
}

// followWaits finds what each thread waits for, and then does so for the
// holders: a cycle need not stay within a tree.
func (q *inspector) followWaits() error {
	related, room := len(q.Threads), maxUnrelated
	q.files, q.tables = newOpenFiles(q.deadline, slices.Sorted(maps.Keys(q.byProcess))), map[string]tcpTable{}
	for done := 0; done < len(q.Threads); {
		fresh := q.Threads[done:]
		done = len(q.Threads)
		q.findWaits(fresh)
		holders := q.unseenHolders(fresh)
		if len(holders) > room {
			q.note("%s waited for and not looked at", count(len(holders)-room, "more process is", "more processes are"))
			holders = holders[:room]
		}
		if room -= len(holders); len(holders) > 0 {
			if err := q.addThreads(holders, nil); err != nil {
				return err
			}
		}
	}
	// The unrelated processes may have released something between the search and the
	// reading of their calls.
	if len(q.Threads) > related && len(findDeadlocks(q.Threads)) > 0 {
		q.files.forget(q.Threads[related:])
		q.findWaits(q.Threads)
	}
	return nil
}

func (q *inspector) unseenHolders(threads []*Thread) (pids []int) {
	for _, t := range threads {
		for _, p := range t.followed() {
			if _, seen := q.byProcess[p.PID]; !seen && p.PID != os.Getpid() {
				pids = append(pids, p.PID)
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// followed returns those whom a thread waits for. An event loop waits for nobody in particular.
func (t *Thread) followed() []Party {
	if t.Watching || len(t.Waits) == 0 {
		return nil
	}
	return slices.Concat(t.Waits[0].Holders...)
}

// inParallel calls read for each thread, on all CPUs. Reading /proc is most of the work
// for a large process.
func inParallel(threads []*Thread, read func(*Thread)) {
	const fewest = 64
	var group sync.WaitGroup
	for some := range slices.Chunk(threads, max(fewest, len(threads)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(func() {
			for _, t := range some {
				read(t)
			}
		})
	}
	group.Wait()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
