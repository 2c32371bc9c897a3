package capture

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/priority"
)

// Launch makes a target of each process that start creates, from its execve on.
// Beside running targets it only watches that process's signals.
func (s *Session) Launch(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if s.opts.Delay > 0 {
		s.selectFrom(monotonic.Now() + uint64(s.opts.Delay))
	}
	store(&s.shared.Launcher, uint64(unix.Gettid()))
	err := start()
	store(&s.shared.Launcher, 0)
	s.started.Store(true)
	return err
}

// NotFoundError says that a process or thread to attach to does not exist.
type NotFoundError struct {
	ID     int
	Thread bool
}

func (e *NotFoundError) Error() string {
	if e.Thread {
		return fmt.Sprintf("no such thread: %d", e.ID)
	}
	return fmt.Sprintf("no such process: %d", e.ID)
}

// Attach makes targets of the processes and threads of the options, and of
// their descendants. It returns how many threads those are.
func (s *Session) Attach() (threads int, err error) {
	s.selectFrom(monotonic.Now() + uint64(s.opts.Delay))
	if !s.opts.Attaches() {
		return 0, s.watchMisses()
	}
	defer s.Poll()
	if err := priority.ForMaps(s.putRequests); err != nil {
		return 0, err
	}
	if err := s.watchMisses(); err != nil {
		return 0, err
	}
	if err := s.adopt(); err != nil {
		return 0, fmt.Errorf("list tasks: %w", err)
	}
	if int(load(&s.shared.RequestsFound)) < len(s.opts.Processes)+len(s.opts.Threads) {
		if err := priority.ForMaps(s.checkRequests); err != nil {
			return 0, err
		}
	}
	if err := s.adoptClocks(); err != nil {
		return 0, fmt.Errorf("start the clocks: %w", err)
	}
	if err := s.prober.attachToTargets(); err != nil {
		return 0, err
	}
	s.started.Store(!s.opts.Launches)
	return int(load(&s.shared.AdoptedInScope)), nil
}

func (s *Session) putRequests() error {
	for _, r := range s.requests() {
		if err := s.maps[bpfMapTargetRequests].Put(&r, uint32(0)); err != nil {
			return fmt.Errorf("add id %d: %w", r.Id, err)
		}
	}
	return nil
}

// checkRequests returns a *NotFoundError for the first target that adopt did not find.
func (s *Session) checkRequests() error {
	for _, r := range s.requests() {
		var found uint32
		if err := s.maps[bpfMapTargetRequests].Lookup(&r, &found); err != nil {
			return fmt.Errorf("look up id %d: %w", r.Id, err)
		}
		if found == 0 && r.Kind != bpfRequestKindREQUEST_EXCLUDED {
			return &NotFoundError{ID: int(r.Id), Thread: r.Kind == bpfRequestKindREQUEST_THREAD}
		}
	}
	return nil
}

func (s *Session) requests() (requests []bpfTargetRequest) {
	for kind, ids := range [][]int{
		bpfRequestKindREQUEST_PROCESS:  s.opts.Processes,
		bpfRequestKindREQUEST_THREAD:   s.opts.Threads,
		bpfRequestKindREQUEST_EXCLUDED: s.opts.Excluded,
	} {
		for _, id := range ids {
			requests = append(requests, bpfTargetRequest{Id: uint32(id), Kind: bpfRequestKind(kind)})
		}
	}
	return requests
}

// selectFrom sets the time from which calls on the CPUs in scope are selected.
func (s *Session) selectFrom(t uint64) {
	for cpu := range s.cpus {
		if len(s.opts.CPUs) == 0 || slices.Contains(s.opts.CPUs, cpu) {
			store(&s.cpus[cpu].From, t)
		} else {
			store(&s.cpus[cpu].From, math.MaxUint64)
		}
	}
}

// adopt goes through all tasks until that finds no more targets. One round is
// not enough: a child may come before its parent, or be born during the round
// to a thread that is not yet a target.
func (s *Session) adopt() error {
	adopted := load(&s.shared.Adopted)
	return s.eachTask(bpfProgAdopt, func() bool {
		before := adopted
		adopted = load(&s.shared.Adopted)
		return adopted != before
	})
}

// eachTask runs an iterator's program for each task, and repeats that while again says so.
func (s *Session) eachTask(program string, again func() bool) error {
	tasks, err := link.AttachIter(link.IterOptions{Program: s.programs[program]})
	if err != nil {
		return err
	}
	defer func() { _ = tasks.Close() }()
	for {
		round, err := tasks.Open()
		if err != nil {
			return err
		}
		// The kernel breaks off a read that has seen a million tasks and no output.
		for err = unix.EAGAIN; errors.Is(err, unix.EAGAIN); {
			_, err = io.Copy(io.Discard, round)
		}
		_ = round.Close()
		if err != nil || !again() {
			return err
		}
	}
}

// eachThread goes through the threads that are followed, which may come and go meanwhile.
func (s *Session) eachThread(f func(t *bpfThread)) {
	if atomic.LoadInt64(&s.shared.Live) == 0 {
		return
	}
	for i := range s.threads {
		// The low bit is set while a slot is being filled.
		if task := load(&s.threads[i].Task); task != 0 && task&1 == 0 {
			t := s.threads[i].Thread
			f(&t)
		}
	}
}

// Processes returns the ids of the processes that are being traced, as far as
// they can be listed while they come and go.
func (s *Session) Processes() (pids []int) {
	seen := map[uint32]bool{}
	s.eachThread(func(t *bpfThread) {
		if !seen[t.Pid] {
			seen[t.Pid] = true
			pids = append(pids, int(t.Pid))
		}
	})
	slices.Sort(pids)
	return pids
}

// Threads returns the ids of the threads that are followed.
func (s *Session) Threads() (tids []int) {
	s.eachThread(func(t *bpfThread) { tids = append(tids, int(t.Tid)) })
	return tids
}

// allGone reports whether the last target has ended.
func (d *drainer) allGone() bool {
	if d.opts.Wide || !d.started.Load() {
		return false
	}
	if atomic.LoadInt64(&d.shared.Live) <= 0 {
		return true
	}
	// If the kernel has skipped an exit, the count never reaches zero.
	if d.misses[bpfProgOnGone] == 0 {
		return false
	}
	alive := false
	d.eachThread(func(t *bpfThread) {
		alive = alive || !errors.Is(unix.Tgkill(int(t.Pid), int(t.Tid), 0), unix.ESRCH)
	})
	return !alive
}

// ReachedCommand reports whether the signal that the tracer last got was sent
// to the command as well, as by a terminal or a service manager.
func (s *Session) ReachedCommand(sig syscall.Signal) bool {
	const together = uint64(100 * time.Millisecond)
	if int(sig) >= len(s.shared.CommandSignalled) {
		return false
	}
	command := load(&s.shared.CommandSignalled[sig])
	return command != 0 && command+together > load(&s.shared.TracerSignalled[sig])
}
