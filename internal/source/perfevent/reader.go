package perfevent

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/selection/filter"
)

// Options say what a Reader reads. Which tasks it follows is said later, by one
// of FollowCommand, FollowThreads and FollowAll.
type Options struct {
	Specs []Spec
	// Mappings asks for the changes to address spaces even if no spec needs them.
	Mappings bool
	// OnMapping, if not nil, is called for each new mapping as soon as it is read,
	// while its file may still be there. It is not called concurrently.
	OnMapping func(*event.Mapping)
	// Runtimes, if not nil, adds the frames of language runtimes to stacks.
	Runtimes Runtimes
	// Note is given remarks for the user. It must not call the Reader.
	Note func(string)

	// CPUs are those on which samples are wanted, or none for all.
	CPUs []int
	// Inherit says that child processes are followed, as threads always are.
	Inherit bool
	// Cgroups asks for the cgroup of each sample, where the kernel can tell it.
	Cgroups bool
	// RingBytes is the size of the rings for samples together; 0 is the default.
	RingBytes uint64
}

const (
	defaultRingBytes = 16 << 20
	// dwarfFactor makes room for the copies of stacks.
	dwarfFactor = 4
	// smallRing is the smallest default size for a CPU, and the largest size for an offline one.
	smallRing = 256 << 10
	maxRing   = 1 << 30
	// sideRing holds some 4,000 mappings.
	sideRing = 512 << 10
)

// Reader drains the perf events of a trace into a stream of records, as a
// capture.Other. Its methods may be called from any goroutine.
type Reader struct {
	opts    Options
	sources []*source
	// side is the side-band event, which reports threads and mappings. It has its own
	// rings, so that every record lost from the other rings is a sample.
	side     *source
	mappings bool
	data     bool // mappings that are not executable too
	clock    Clock
	// beforeRewatch, if not nil, is called when a CPU has come online and has no events yet.
	beforeRewatch func()

	mu       sync.Mutex
	cpus     []*cpu
	ringSize int
	byID     map[uint64]*source
	// wide is where CPU-wide events for samples are opened, once there are any.
	wide      []Where
	cgroups   []*os.File // to which those events are confined
	anchors   []*Event   // see anchor
	nextCheck time.Time  // of the CPUs
	from      uint64     // the time before which samples are not wanted
	command   uint32     // its process, if a source is for that alone
	stopped   bool
	noted     map[string]bool
	gap       gapState
	// out holds records that are not yet written, and spare those that were written last.
	out, spare []byte
}

type source struct {
	Spec
	index uint32
	attr  unix.PerfEventAttr
	// trial is opened to check that the kernel accepts the spec. It is never enabled. It keeps
	// a tracepoint registered, so closing the other events need not wait for a grace period.
	trial    *Event
	silenced bool
	echoes   bool // see echo
	runtimes bool // its samples get the frames of Options.Runtimes

	// Only a Recorder uses the rest.
	program *filter.Program // or nil
	held    bool            // its events are not enabled as they are opened
	ids     []uint64
	lost    uint64 // as counted by its events that are closed

	alone  bool      // its events are not inherited
	leader *source   // of its group, or nil
	opened *Event    // at the last place, for the members of its group; or nil
	aux    *auxTrace // or nil
}

type cpu struct {
	id            int
	samples, side channel
	// heartbeat is a CPU-wide event whose clock stands still once the CPU has been
	// offline, which ends all such events for good.
	heartbeat *Event
	echo      echo
	// lastSwitch is the time of the newest switch that the off-CPU event has reported.
	lastSwitch uint64
}

// channel is a ring and the events that write to it.
type channel struct {
	ring   *Ring // or nil
	events []writer
	// reported is how many losses the ring has reported, and closed how many were
	// counted by events that are gone.
	reported, closed uint64
	last             uint64 // the time of the last record
	// noticed is how many losses of a side-band ring have been dealt with, and
	// intact the time of the last record before any other.
	noticed, intact uint64
}

type writer struct {
	*Event
	source *source
}

func newReader(o Options) *Reader {
	return &Reader{opts: o, mappings: o.Mappings, byID: map[uint64]*source{}, noted: map[string]bool{}, gap: gapState{processes: map[uint32]uint64{}}}
}

// Open checks that the kernel takes every spec, and makes the rings.
func Open(o Options) (*Reader, error) {
	r := newReader(o)
	err := r.trySpecs()
	if err == nil {
		err = r.checkTwins("ask for it once")
	}
	if err == nil {
		err = r.makeRings()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// trialPlace returns where the trial event is opened. For a uprobe that is CPU-wide,
// which keeps the breakpoint in every process that runs the file. Otherwise the kernel
// keeps it only in tasks that have an event. A parent and its child swap their inherited
// events, so the exit of one would then remove the breakpoint from the other.
func (s *source) trialPlace() Where {
	if strings.Contains(s.Format, " __probe_") {
		if online, _ := cpuList("online"); len(online) > 0 {
			return Where{Task: AllTasks, CPU: online[0]}
		}
	}
	return Where{Task: os.Getpid(), CPU: AnyCPU}
}

// tryFilter has the kernel check the filter of a tracepoint on its trial.
func (s *source) tryFilter() error {
	if s.Filter == "" {
		return nil
	}
	if err := s.trial.SetFilter(s.Filter); err != nil {
		return fmt.Errorf("filter %q for %s: the kernel refuses it: %w", s.Filter, s.Event, err)
	}
	return nil
}

func (r *Reader) trySpecs() error {
	var refused []error
	cgroups := r.opts.Cgroups && knowsCgroups()
	for _, spec := range r.opts.Specs {
		if spec.AUX() {
			return fmt.Errorf("%s writes a trace to an AUX area, which only sysreel record captures", spec.Event)
		}
		s := &source{Spec: spec, index: uint32(len(r.sources)), attr: spec.attr(), echoes: echoes(spec.Event)}
		if cgroups {
			s.attr.Sample_type |= unix.PERF_SAMPLE_CGROUP
		}
		var err error
		if s.trial, err = OpenEvent(s.attr, s.trialPlace()); err != nil {
			optional := s.Optional && !errors.Is(err, unix.EMFILE)
			if err = fmt.Errorf("open %s: %w", s.Event, explain(err, &s.attr)); !optional {
				return err
			}
			refused = append(refused, err)
			continue
		}
		r.sources = append(r.sources, s)
		if err := s.tryFilter(); err != nil {
			return err
		}
		r.readRuntimes(s)
		r.mappings, r.data = r.mappings || s.Addresses(), r.data || s.fault()
	}
	if len(r.sources) == 0 && len(refused) > 0 {
		return refused[0]
	}
	for _, err := range refused {
		r.opts.Note(fmt.Sprintf("left out an event: %v", err))
	}
	r.side = sideBand(identity, r.sideBits())
	return nil
}

// sideBand returns the event that reports threads and mappings. Its records end
// with the fields of trailer.
func sideBand(trailer, bits uint64) *source {
	s := &source{Spec: Spec{Event: "the side-band event"}, attr: dummy()}
	s.attr.Sample_type = trailer
	s.attr.Bits |= unix.PerfBitSampleIDAll | bits
	return s
}

// lifeBits ask for the records of forks, execs, exits and mappings of code.
const lifeBits = unix.PerfBitTask | unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec

// sideBits asks for mappings even if there is no address to name, because their
// absence reveals the exec of a set-id program.
func (r *Reader) sideBits() uint64 {
	if r.data {
		return lifeBits | unix.PerfBitMmapData
	}
	return lifeBits
}

func (r *Reader) makeRings() error {
	present, err := cpuList("present")
	if err != nil {
		return err
	}
	online, err := cpuList("online")
	if err != nil {
		return err
	}
	sharers := uint64(max(len(slices.DeleteFunc(slices.Clone(online), func(id int) bool { return !r.samplesOn(id) })), 1))
	share := r.opts.RingBytes / sharers
	if r.opts.RingBytes == 0 {
		share = max(defaultRingBytes/sharers, smallRing)
		if slices.ContainsFunc(r.sources, func(s *source) bool { return s.Stacks.Unwinding == DWARF }) {
			share *= dwarfFactor
		}
	}
	r.ringSize = 1 << bits.Len64(min(max(share, uint64(os.Getpagesize())), maxRing)-1)

	for {
		for _, id := range present {
			if err = r.addCPU(id, slices.Contains(online, id)); err != nil {
				break
			}
		}
		if !errors.Is(err, errLocked) || r.opts.RingBytes != 0 || r.ringSize <= smallRing/4 {
			return err
		}
		r.closeCPUs()
		r.ringSize /= 2
	}
}

func (r *Reader) samplesOn(id int) bool {
	return len(r.sources) > 0 && (len(r.opts.CPUs) == 0 || slices.Contains(r.opts.CPUs, id))
}

func (r *Reader) addCPU(id int, online bool) (err error) {
	c, size, sideSize := &cpu{id: id}, r.ringSize, sideRing
	r.cpus = append(r.cpus, c)
	if !online {
		size = min(size, smallRing)
	}
	if !online || r.opts.RingBytes == 0 && size < smallRing {
		sideSize /= 8
	}
	if c.side.ring, err = newRing(id, sideSize, r.clock); err == nil && r.samplesOn(id) {
		c.samples.ring, err = newRing(id, size, r.clock)
	}
	return err
}

// Sources are for the stream's header. They lack the optional specs that the
// kernel refused.
func (r *Reader) Sources() []event.Source {
	sources := make([]event.Source, len(r.sources))
	for i, s := range r.sources {
		sources[i] = s.source()
	}
	return sources
}

// FDs returns the descriptors that become readable when it is time to Drain.
func (r *Reader) FDs() (fds []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ch := range r.channels {
		fds = append(fds, ch.ring.FD())
	}
	if r.opts.Runtimes != nil {
		fds = append(fds, r.opts.Runtimes.FD())
	}
	return fds
}

// channels yields the channels that have a ring.
func (r *Reader) channels(yield func(*channel) bool) {
	for _, c := range r.cpus {
		for _, ch := range [...]*channel{&c.side, &c.samples} {
			if ch.ring != nil && !yield(ch) {
				return
			}
		}
	}
}

// SkipUntil leaves out the samples before that time, and their losses.
func (r *Reader) SkipUntil(time uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.from = time
}

// Silence stops one of Sources, once its limit of samples has been shown.
func (r *Reader) Silence(index int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.sources[index]
	s.silenced = true
	// The events are closed, since an inherited one that is only disabled starts again at an exec.
	for ch := range r.channels {
		ch.close(func(w writer) bool { return w.source == s })
	}
}

// close closes the events that match, keeping their count of losses.
func (ch *channel) close(match func(writer) bool) {
	ch.events = slices.DeleteFunc(ch.events, func(w writer) bool {
		if !match(w) {
			return false
		}
		_ = w.Disable() // fails only for a bad descriptor, as does Counts
		counts, _ := w.Counts()
		ch.closed += counts.Lost
		w.source.lost += counts.Lost
		w.Close()
		return true
	})
}

func all(writer) bool { return true }

// Stop ends the samples. The next Drain is the last, and completes the count of losses.
func (r *Reader) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	r.stopped = true
	for ch := range r.channels {
		ch.close(all)
	}
	r.checkCPUs()
}

func (r *Reader) closeCPUs() {
	for ch := range r.channels {
		ch.close(all)
		ch.ring.Close()
	}
	for _, c := range r.cpus {
		if c.heartbeat != nil {
			c.heartbeat.Close()
		}
	}
	r.cpus = nil
}

// Close frees everything.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeCPUs()
	r.closeAnchors()
	for _, dir := range r.cgroups {
		_ = dir.Close()
	}
	var closing sync.WaitGroup
	turns := make(chan struct{}, 64) // each takes a thread
	for _, s := range r.sources {
		turns <- struct{}{}
		closing.Go(func() {
			s.trial.Close()
			<-turns
		})
	}
	closing.Wait()
}

// noteOnce passes a note to the user, unless it has been given before.
func (r *Reader) noteOnce(text string) {
	if !r.noted[text] {
		r.noted[text] = true
		r.opts.Note(text)
	}
}
