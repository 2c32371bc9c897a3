package capture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
)

// watchEvery is how often a prober looks for new children.
const watchEvery = 2 * time.Millisecond

// retryEvery is how many such looks pass between two tries at the traps that wait for a file to be loaded.
const retryEvery = 10

// A probedProcess holds the traps that are set for one process.
type probedProcess struct {
	pidfd int // tells it from a later process with its pid
	// due are the batches that are still to be set. tied are those that the kernel has tied to the main thread.
	due, tied []batch
	links     []link.Link
}

// ProbeProcess sets the per-process traps in another process. If some must wait
// until it has loaded their file, it is not done, and can be called again.
func (s *Session) ProbeProcess(pid int) (done bool, err error) { return s.prober.attachTo(pid) }

// ProbeLater has the session keep trying a process for which ProbeProcess was not done.
func (s *Session) ProbeLater() { s.prober.late.Store(1) }

func (p *prober) attachTo(pid int) (done bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.detached {
		return true, nil
	}
	process := p.processes[pid]
	if process != nil && process.ended() {
		p.forget(pid)
		process = nil
	}
	if process == nil {
		pidfd, err := unix.PidfdOpen(pid, 0)
		if errors.Is(err, unix.ESRCH) {
			return true, nil
		} else if err != nil {
			return true, fmt.Errorf("open process %d: %w", pid, err)
		}
		process = &probedProcess{pidfd: pidfd, due: slices.DeleteFunc(slices.Clone(p.order), func(b batch) bool { return !b.perProcess })}
		p.processes[pid] = process
	}
	process.due = slices.DeleteFunc(process.due, func(b batch) bool {
		if b.shadowed != 0 && p.files[b.path].writableCopies(pid, b.shadowed) != 1 {
			return false
		}
		to := only(pid)
		if procfs.LiveThread(pid) != pid {
			to.trapped = 0
			p.leaderless.Store(1)
		} else {
			process.tied = append(process.tied, b)
		}
		links, failure := p.set(p.batches[b], to, explainTrap)
		if process.links = append(process.links, links...); failure != nil && !process.ended() {
			err = fmt.Errorf("process %d: %w", pid, failure)
		}
		return true
	})
	return len(process.due) == 0, err
}

func (p *probedProcess) ended() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// attachToTargets sets the traps that are per process in each target that lacks them.
func (p *prober) attachToTargets() (err error) {
	if p == nil || !p.session.opts.Probes.perProcess() {
		return nil
	}
	p.forgetEnded()
	for _, pid := range p.session.Processes() {
		done, failure := p.attachTo(pid)
		if err = cmp.Or(err, failure); !done {
			p.late.Store(1)
		}
	}
	return err
}

func (p *prober) forgetEnded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for pid, process := range p.processes {
		if process.ended() {
			p.forget(pid)
		}
	}
}

func (p *prober) forget(pid int) {
	process := p.processes[pid]
	delete(p.processes, pid)
	_ = unix.Close(process.pidfd)
	p.helpers.Go(func() { closeAll(process.links) })
}

// outliveLeader keeps the traps of a process working after its main thread has exited,
// or been replaced by another thread's execve. It reports false if it is too early for that.
func (p *prober) outliveLeader(pid int, replaced bool) (done bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	process := p.processes[pid]
	if process == nil || process.ended() {
		return true
	}
	if replaced {
		if procfs.Exiting(pid) {
			return false
		}
		closeAll(process.links)
		process.links = nil
	}
	for _, b := range process.tied {
		to := only(pid)
		if !replaced {
			to.trapped = 0
			p.leaderless.Store(1)
		}
		// A multi-uprobe still fires in all threads, and only needs its traps to be kept in place.
		if traps := p.batches[b]; !replaced && len(traps) > 0 && p.program(traps[0]) == atUprobes {
			to.shown = nobody
		} else {
			p.interrupted.Add(1)
		}
		links, err := p.set(p.batches[b], to, explainTrap)
		if process.links = append(process.links, links...); err != nil && !process.ended() {
			p.interrupted.Add(1)
			p.session.Note(fmt.Sprintf("process %d is no longer probed: %v", pid, err))
		}
	}
	if !replaced {
		process.tied = nil
	}
	return true
}

// watchChildren follows forks, which the kernel's probes for a process do not.
func (p *prober) watchChildren() {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for children, ticks := uint64(0), 0; ; ticks++ {
		select {
		case <-p.done:
			return
		case <-tick.C:
		}
		for i := range p.session.shared.Leaderless {
			slot := &p.session.shared.Leaderless[i]
			// The news of an execve waits until the new main thread has its id.
			if news := load(slot); news != 0 && p.outliveLeader(int(uint32(news)), news>>32 != 0) {
				store(slot, 0)
			}
		}
		if n := load(&p.session.shared.Children); n != children || p.late.Load() != 0 && ticks%retryEvery == 0 {
			children = n
			if err := p.attachToTargets(); err != nil && p.failed.Add(1) == 1 {
				p.session.Note("some children are not probed: " + err.Error())
			}
		}
	}
}
