package perfetto

import (
	"maps"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// maxThreads bounds the threads that are remembered, because a filtered trace shows no
// exits. A thread that is forgotten and seen again gets a second track.
const maxThreads = 1 << 17

// tracks gives each process and thread a track when it is first seen. An id
// that is reused gets a new one, whether or not the trace shows the exit.
type tracks struct {
	*packets
	last      uint64 // uuid
	processes map[uint32]*process
	threads   map[uint32]*thread
	global    map[string]uint64
	name      []byte // scratch
}

type process struct {
	track   uint64
	birth   uint32
	leader  event.Task // zero unless it was seen
	threads map[uint32]struct{}
}

type thread struct {
	track uint64
	task  event.Task
	idle  [len(laneNames)][]lane // in the order of their freeing
}

// A lane is a child track of a thread. Slices on one track must nest, so slices that may
// overlap go on lanes. The UI draws the lanes of one name together.
type lane struct{ track, since uint64 }

type laneKind int

const (
	uringLane laneKind = iota
	functionLane
	requestLane
	stateLane
)

var laneNames = [...]string{uringLane: "io_uring", functionLane: "functions", requestLane: "requests", stateLane: "state"}

func newTracks(p *packets) *tracks {
	return &tracks{packets: p, processes: map[uint32]*process{}, threads: map[uint32]*thread{}, global: map[string]uint64{}}
}

func (t *tracks) newTrack() uint64 {
	t.last++
	return t.last
}

// beginTrack opens a packet that describes a new track or updates an existing one.
func (t *tracks) beginTrack(track, now uint64) {
	t.begin(packetDescriptor, now, 0)
	t.uint(trackUUID, track)
}

// named returns a track that belongs to no process.
func (t *tracks) named(name string, now uint64) uint64 {
	if t.global[name] == 0 {
		t.global[name] = t.newTrack()
		t.beginTrack(t.last, now)
		t.bytes(trackName, output.Bytes(name))
		t.end()
	}
	return t.global[name]
}

// of returns the track of a thread.
func (t *tracks) of(task *event.Task, now uint64) uint64 {
	if task.TID == 0 {
		return t.named("idle, or in another PID namespace", now)
	}
	return t.thread(task, now).track
}

func (t *tracks) thread(task *event.Task, now uint64) *thread {
	th := t.threads[task.Thread().Key()]
	if th != nil && th.task == *task {
		return th
	}
	if p := t.processes[task.Process().Key()]; p != nil && p.birth != task.ProcessBirth {
		t.forgetProcess(task.Process().Key(), now)
	}
	if th = t.threads[task.Thread().Key()]; th != nil && (th.task.PID != task.PID || th.task.Thread() != task.Thread()) {
		t.forgetThread(task.Thread().Key())
		th = nil
	}
	if th == nil {
		if len(t.threads)+len(t.processes) >= maxThreads {
			t.forgetAll(now)
		}
		t.process(task.Process(), now).threads[task.Thread().Key()] = struct{}{}
		th = &thread{track: t.newTrack()}
		t.threads[task.Thread().Key()] = th
	}
	if th.task = *task; task.TID == task.PID {
		t.processes[task.Process().Key()].leader = *task
	}

	t.beginTrack(th.track, now)
	descriptor := t.open(trackThread)
	t.uint(threadPID, uint64(task.Process().Key()))
	t.uint(threadTID, uint64(task.Thread().Key()))
	t.taskName(threadName, task)
	t.close(descriptor)
	t.end()
	return th
}

func (t *tracks) process(id event.Identity, now uint64) *process {
	p := t.processes[id.Key()]
	if p == nil {
		p = &process{track: t.newTrack(), birth: id.Birth, threads: map[uint32]struct{}{}}
		t.processes[id.Key()] = p
		t.describeProcess(id.Key(), p, now)
	}
	return p
}

func (t *tracks) describeProcess(pid uint32, p *process, now uint64) {
	t.beginTrack(p.track, now)
	descriptor := t.open(trackProcess)
	t.uint(processPID, uint64(pid))
	t.taskName(processName, &p.leader)
	t.close(descriptor)
	t.end()
}

func (t *tracks) taskName(f field, task *event.Task) {
	if t.name = output.Names.Append(output.AppendWorkload(t.name[:0], task.Workload), task.Name()); len(t.name) > 0 {
		t.bytes(f, t.name)
	}
}

func (t *tracks) forgetThread(tid uint32) {
	if th := t.threads[tid]; th != nil {
		delete(t.processes[th.task.Process().Key()].threads, tid)
		delete(t.threads, tid)
	}
}

// forgetProcess drops a process and writes its name. The name is written this late because
// Perfetto keeps the first name that it is given, and before an execve that would be the
// parent's.
func (t *tracks) forgetProcess(pid uint32, now uint64) {
	if p := t.processes[pid]; p != nil {
		t.describeProcess(pid, p, now)
		for tid := range p.threads {
			delete(t.threads, tid)
		}
		delete(t.processes, pid)
	}
}

func (t *tracks) forgetAll(now uint64) {
	for _, pid := range slices.Sorted(maps.Keys(t.processes)) {
		t.forgetProcess(pid, now)
	}
}

// takeLane returns a lane of the thread that has been free since start. If there are
// several, it takes the one that was freed last, which leaves the others for longer
// slices.
func (t *tracks) takeLane(task *event.Task, kind laneKind, start uint64) uint64 {
	th := t.thread(task, start)
	for i, l := range slices.Backward(th.idle[kind]) {
		if l.since <= start {
			th.idle[kind] = slices.Delete(th.idle[kind], i, i+1)
			return l.track
		}
	}
	t.beginTrack(t.newTrack(), start)
	t.uint(trackParent, th.track)
	t.bytes(trackName, output.Bytes(laneNames[kind]))
	t.end()
	return t.last
}

func (t *tracks) freeLane(task *event.Task, kind laneKind, l lane) {
	// A thread that is younger than the lane has reused its owner's id, and must not get
	// the lane.
	if th := t.threads[task.Thread().Key()]; th != nil && th.track < l.track {
		th.idle[kind] = append(th.idle[kind], l)
	}
}
