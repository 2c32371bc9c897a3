package capture

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// prober keeps a session's traps set. The methods that a Session or its drainer
// calls do nothing on a nil one.
type prober struct {
	session *Session
	kernel  *Kernel
	slots   []probeSlot
	order   []batch
	files   map[string]*probedFile

	mu        sync.Mutex
	batches   map[batch][]*trap
	links     []link.Link
	processes map[int]*probedProcess
	detached  bool

	kprobes     []link.Link // those that count their misses
	done        chan struct{}
	helpers     sync.WaitGroup
	failed      atomic.Uint64 // how often a child could not be probed
	late        atomic.Uint64 // 1 once a running process has had to wait for a trap
	leaderless  atomic.Uint64 // 1 once the traps for a process have had to be set in all
	interrupted atomic.Uint64 // how often the traps of a process have had to be set again

	seen struct{ children, tooDeep, missed, late, leaderless, interrupted uint64 } // by the drainer
}

func newProber(s *Session, traps []*trap, k *Kernel) *prober {
	p := &prober{
		session: s, kernel: k, done: make(chan struct{}),
		files: map[string]*probedFile{}, batches: map[batch][]*trap{}, processes: map[int]*probedProcess{},
	}
	// The kernel's return probes go last, so that none comes without its entry.
	for _, returns := range []bool{false, true} {
		for _, t := range traps {
			if b := t.batch(); t.returns == returns {
				if p.batches[b] = append(p.batches[b], t); len(p.batches[b]) == 1 {
					p.order = append(p.order, b)
				}
			}
		}
	}
	return p
}

// attachToFiles sets the traps that are not per process. It tries the others
// out on our own mapping of their file, where nothing can hit them.
func (p *prober) attachToFiles() (err error) {
	if p == nil {
		return nil
	}
	for _, b := range p.order {
		if b.path != "" && p.files[b.path] == nil {
			f, err := openProbedFile(b.path)
			if err != nil {
				return err
			}
			p.files[b.path] = f
		}
		if slices.ContainsFunc(p.batches[b], func(t *trap) bool { return b.path != "" && !p.files[b.path].holds(t) }) {
			return fmt.Errorf("%s changed while its probes were being set; try again", b.path)
		}
		var to audience
		if b.perProcess {
			to = only(os.Getpid())
		}
		links, err := p.set(slices.Clone(p.batches[b]), to, p.leaveOut)
		if p.links = append(p.links, links...); err != nil {
			return err
		}
		if b.path == "" && p.kernel.CountsKprobeMisses() {
			p.kprobes = append(p.kprobes, links...)
		}
	}
	if len(p.links) == 0 {
		return errors.New("the kernel refused every probe")
	}
	if p.session.opts.Probes.perProcess() {
		p.helpers.Go(p.watchChildren)
	}
	return nil
}

func (p *prober) leaveOut(t *trap, err error) error {
	if !t.Optional && !t.dispensable() || !isRefusal(err) {
		return explainTrap(t, err)
	}
	if t.row.Flags&siteShown != 0 {
		p.session.opts.Probes.Note("leaving out " + explainTrap(t, err).Error())
	}
	p.batches[t.batch()] = slices.DeleteFunc(p.batches[t.batch()], func(other *trap) bool { return other == t })
	return nil
}

// oldestHit returns the time of the oldest record that a probe is still making.
func (p *prober) oldestHit() uint64 {
	oldest := uint64(math.MaxUint64)
	for i := 0; p != nil && i < len(p.slots); i++ {
		if since := writingSince(&p.slots[i].Writing); since != 0 {
			oldest = min(oldest, since)
		}
	}
	return oldest
}

// review reports whether hits may have gone uncounted since its last call, and
// gives each cause of a gap one note.
func (p *prober) review(note func(string)) (missed bool) {
	if p == nil {
		return false
	}
	rose := func(seen *uint64, now uint64, why string) bool {
		if *seen == 0 && now > 0 {
			note(why)
		}
		before := *seen
		*seen = now
		return now != before
	}
	rose(&p.seen.tooDeep, load(&p.session.shared.TooDeep),
		"the kernel lets return probes nest 64 deep in a thread; the returns of deeper calls are counted as lost")
	rose(&p.seen.leaderless, p.leaderless.Load(),
		"the kernel cannot confine a probe to a process whose main thread has exited, so all that run the file pay for the trap while it lives")
	missed = rose(&p.seen.children, load(&p.session.shared.Children),
		p.whyChildrenMiss())
	missed = rose(&p.seen.interrupted, p.interrupted.Load(),
		"a process's probes ended with its main thread, and were set again: hits in between may be missing; --probe-scope=file sees them all") || missed
	missed = rose(&p.seen.late, p.late.Load(), ShadowedNote) || missed
	return rose(&p.seen.missed, p.missedByKprobes(),
		"the kernel skipped a kprobe, in a target or elsewhere: it was hit inside another, or too many calls were under way") || missed
}

// ShadowedNote is for a probe whose site has SemaphoreShadowed.
const ShadowedNote = "in a file laid out as lld does, the kernel can raise a USDT semaphore only once the file is loaded: " +
	"the hits of a program that starts or loads it later may be missing; link it with -z separate-loadable-segments"

func (p *prober) whyChildrenMiss() string {
	if slices.ContainsFunc(p.order, func(b batch) bool { return b.shadowed != 0 }) {
		return ShadowedNote
	}
	return "with --probe-scope=process the first hits of a new child may be missing; --probe-scope=file sees them all"
}

func (p *prober) missedByKprobes() (n uint64) {
	for _, l := range p.kprobes {
		if info, err := l.Info(); err == nil && info.PerfEvent() != nil && info.PerfEvent().Kprobe() != nil {
			n += info.PerfEvent().Kprobe().Missed
		}
	}
	return n
}

// detach starts to take the traps away, which is slow.
func (p *prober) detach() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.detached {
		return
	}
	p.detached = true
	close(p.done)
	links := p.links
	for _, process := range p.processes {
		links = append(links, process.links...)
		_ = unix.Close(process.pidfd)
	}
	clear(p.processes)
	p.helpers.Go(func() { closeAll(links) })
}

func (p *prober) close() {
	if p == nil {
		return
	}
	p.detach()
	p.helpers.Wait()
	for _, f := range p.files {
		f.close()
	}
}
