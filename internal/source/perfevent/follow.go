package perfevent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
	"sysreel/internal/source/wire"
)

const (
	// maxEvents bounds the events on single threads. Each is copied at every
	// fork, and switched with its thread.
	maxEvents      = 4096
	attachAttempts = 5
	// forkTimeout bounds the wait for threads that stay in the kernel.
	forkTimeout = 100 * time.Millisecond
)

// add opens an event of s that writes to ch, with bits added to its attribute. It
// enables the event, unless the source is held or the bits enable it at an exec.
func (r *Reader) add(ch *channel, s *source, w Where, bits uint64) error {
	if ch.ring == nil || s.silenced || !r.place(s, &w) {
		return nil
	}
	attr := s.attr
	attr.Bits |= bits
	// A command gets its events by a fork, so it must pass them on by forks too.
	if bits == unix.PerfBitInherit && (!r.opts.Inherit || s.noInherit) {
		attr.Bits |= bitInheritThread
	}
	if s.alone {
		attr.Bits &^= unix.PerfBitInherit | bitInheritThread
	}
	if s.held {
		attr.Bits &^= unix.PerfBitEnableOnExec
	}
	e, err := OpenEvent(attr, w)
	if errors.Is(err, unix.EINVAL) && w.Leader != nil {
		return fmt.Errorf("open %s: %w: its group needs more counters than the PMU has, or joins events of different PMUs", s.Event, err)
	} else if err != nil {
		return fmt.Errorf("open %s on CPU %d: %w", s.Event, w.CPU, explain(err, &attr))
	}
	ch.events, s.opened = append(ch.events, writer{e, s}), e

	id, err := e.ID()
	r.byID[id], s.ids = s, append(s.ids, id)
	if err == nil && s.Filter != "" {
		err = e.SetFilter(s.Filter)
	}
	if err == nil && s.program != nil {
		err = e.SetProgram(s.program.FD())
	} else if err == nil && s.runtimes && !s.Tracepoint() {
		err = e.SetProgram(r.opts.Runtimes.CounterProgram())
	}
	if err == nil && s.aux != nil {
		err = s.aux.attach(e, w)
	} else if err == nil {
		err = e.WriteTo(ch.ring)
	}
	if err == nil && !s.held && bits&unix.PerfBitEnableOnExec == 0 {
		err = e.Enable()
	}
	if err != nil {
		return fmt.Errorf("start %s on CPU %d: %w", s.Event, w.CPU, err)
	}
	return nil
}

// follow opens every event on a thread, for the tasks that it starts to inherit. An
// inherited event can have a ring only if it is bound to one CPU.
func (r *Reader) follow(tid int, bits uint64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil
	}
	if err := r.anchor(tid); err != nil {
		return err
	}
	bits |= unix.PerfBitInherit
	for _, c := range r.cpus {
		w := Where{Task: tid, CPU: c.id}
		if err := r.add(&c.side, r.side, w, bits); err != nil {
			return err
		}
		for _, s := range r.sources {
			if err := r.add(&c.samples, s, w, bits); err != nil {
				return err
			}
		}
	}
	return nil
}

// anchor keeps a thread's events with that thread, if the counts of threads are recorded.
//
// When the kernel switches between a task and one that has inherited all its events, it lets
// them trade those. A task that exits with the originals reports no count, and the trade can mix
// up the counts of different events. One event that is not inherited rules that out. Before
// Linux 6.2 it takes one for each kind of PMU.
func (r *Reader) anchor(tid int) error {
	for _, s := range r.sources {
		if s.attr.Bits&unix.PerfBitInheritStat == 0 {
			continue
		}
		attr := unix.PerfEventAttr{Type: s.attr.Type, Config: s.attr.Config, Ext1: s.attr.Ext1, Ext2: s.attr.Ext2, Bits: s.attr.Bits & privilegeLevels}
		e, err := OpenEvent(attr, Where{Task: tid, CPU: AnyCPU})
		if err != nil {
			return fmt.Errorf("open %s for the counts of threads: %w", s.Event, explain(err, &attr))
		}
		r.anchors = append(r.anchors, e)
	}
	return nil
}

func (r *Reader) closeAnchors() {
	for _, e := range r.anchors {
		e.Close()
	}
	r.anchors = nil
}

// FollowCommand follows the process that start forks, from its exec on. The
// calling thread must be locked; on it, the events stay disabled.
func (r *Reader) FollowCommand(start func() error) error {
	if err := r.follow(ThisThread, unix.PerfBitEnableOnExec); err != nil {
		return err
	}
	if !slices.ContainsFunc(r.sources, func(s *source) bool { return s.noInherit }) {
		return start()
	}
	// The lock keeps samples from being read before the command's pid is known.
	r.mu.Lock()
	defer r.mu.Unlock()
	err := start()
	if children := childrenOf(os.Getpid(), unix.Gettid()); len(children) > 0 {
		r.command = uint32(children[len(children)-1])
	}
	return err
}

// FollowThreads follows running threads. targets returns them, with all that
// they have started by then. If they are too many, or never stand still for long
// enough, it follows all tasks instead.
func (r *Reader) FollowThreads(targets func() []int) error {
	for range attachAttempts {
		threads := targets()
		if !r.affords(len(threads)) {
			break
		}
		if complete, err := r.followEach(threads, targets); err != nil {
			return err
		} else if complete {
			r.describe(threads)
			return nil
		}
		r.unfollow()
	}
	err := r.followCPUs(Where{Task: AllTasks})
	r.describe(targets())
	return err
}

// followEach follows threads, and reports whether targets has no others by then.
func (r *Reader) followEach(threads []int, targets func() []int) (complete bool, err error) {
	for _, tid := range threads {
		if err := r.follow(tid, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return false, fmt.Errorf("thread %d: %w", tid, err)
		}
	}
	// A thread that was born meanwhile has inherited an unknown part of its parent's
	// events. Ignoring it could miss samples, and following it could double them.
	awaitForks(threads)
	slices.Sort(threads)
	return !slices.ContainsFunc(targets(), func(tid int) bool {
		_, known := slices.BinarySearch(threads, tid)
		return !known
	}), nil
}

func (r *Reader) unfollow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeAnchors()
	for ch := range r.channels {
		ch.close(all)
	}
}

func (r *Reader) affords(threads int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The limit is only read: setting it would keep Go from restoring it for the command.
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	n := uint64(threads * len(r.cpus) * (len(r.sources) + 1))
	// CPU-wide events would be no fewer than those of one thread.
	return threads <= 1 || n <= min(maxEvents, limit.Cur/2)
}

// awaitForks returns when no thread is still in a fork that it began before the
// call: each has been seen asleep or has run in user mode.
func awaitForks(threads []int) {
	waiting := map[int]string{}
	for _, tid := range threads {
		if busy, userTime := progress(tid); busy {
			waiting[tid] = userTime
		}
	}
	for end := time.Now().Add(forkTimeout); len(waiting) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
		for tid, before := range waiting {
			if busy, userTime := progress(tid); !busy || userTime != before {
				delete(waiting, tid)
			}
		}
	}
	for tid := range waiting {
		// This read waits for the mmap lock, which the slow part of a fork holds.
		procFile("%d/cmdline", tid)
	}
}

// FollowAll follows every task, or those of the cgroup at that directory if it
// is not "" and the kernel can tell them apart.
func (r *Reader) FollowAll(cgroup string) error {
	w := Where{Task: AllTasks}
	if dir := openCgroup(cgroup); dir != nil {
		r.cgroups, w = []*os.File{dir}, Where{Task: int(dir.Fd()), Cgroup: true}
	}
	err := r.followCPUs(w)
	r.describe(procfs.Processes())
	return err
}

func (r *Reader) followCPUs(where ...Where) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil
	}
	r.wide = where
	for _, c := range r.cpus {
		// ENODEV means that the CPU is offline.
		if err := r.watch(c); err != nil && !errors.Is(err, unix.ENODEV) {
			r.wide = nil
			return err
		}
	}
	return nil
}

// watch opens the CPU-wide events of one CPU. Mappings are wanted of every task
// and CPU, since a task can come into a cgroup or move.
func (r *Reader) watch(c *cpu) (err error) {
	w, attr := Where{Task: AllTasks, CPU: c.id}, dummy()
	if c.heartbeat, err = OpenEvent(attr, w); err == nil {
		err = c.heartbeat.Enable()
	}
	if err != nil {
		return fmt.Errorf("watch CPU %d: %w", c.id, explain(err, &attr))
	}
	if r.mappings {
		if err := r.add(&c.side, r.side, w, 0); err != nil {
			return err
		}
	}
	for _, w := range r.wide {
		w.CPU = c.id
		for _, s := range r.sources {
			if err := r.add(&c.samples, s, w, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Describe puts the mappings of running processes into the stream ahead of time,
// for the stacks that are captured before they are followed: those of ids and
// their descendants, or of everyone.
func (r *Reader) Describe(ids []int, everyone bool) {
	switch {
	case !r.mappings:
	case everyone:
		r.describe(procfs.Processes())
	default:
		r.describe(withDescendants(ids))
	}
}

// describe writes the threads and mappings that processes have now. Its records
// have no time, so they come before the next that has one.
func (r *Reader) describe(ids []int) {
	if !r.mappings {
		return
	}
	seen := map[int]bool{}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		pid := target.ProcessOf(id)
		threads, mappings := procfs.Threads(pid), Mappings(pid, pid)
		for _, tid := range threads {
			seen[tid] = true
		}
		r.mu.Lock()
		r.addProcess(pid, threads, mappings, 0)
		r.mu.Unlock()
	}
}

func (r *Reader) addProcess(pid int, threads []int, mappings []event.Mapping, time uint64) {
	r.gap.processes[uint32(pid)] = monotonic.Now()
	for _, tid := range threads {
		r.out = wire.AppendThread(r.out, wire.Header{Type: wire.Forked, Time: time, TID: uint32(tid)}, uint32(pid), uint32(pid))
	}
	for _, m := range mappings {
		if m.Executable || r.data {
			r.addMapping(time, &m)
		}
	}
}
