package perfevent

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/procfs"
	"sysreel/internal/selection/filter"
)

// Filtered is an event, and which of its samples are wanted.
type Filtered struct {
	Spec
	// Name is what it is called unless it has a name= term.
	Name string
	Keep *filter.Expr
}

// RecorderOptions say what a Recorder records.
type RecorderOptions struct {
	Events []Filtered
	Details
	// Period or Frequency, if not 0, applies to the events that do not set their own.
	Period, Frequency uint64
	// Fields are PERF_SAMPLE_* bits that every sample has besides the usual.
	Fields uint64
	// Compiler returns the compiler of filters. It is called only if there are some.
	Compiler func() *filter.Kernel
	// Held keeps a command's events from starting at its exec.
	Held bool
	// Observer may be nil.
	Observer Observer
	// Extend returns a sample with the frames that Runtimes or Observer has found for it.
	Extend func(sample, frames []byte) []byte

	// These are as in Options.
	CPUs      []int
	Inherit   bool
	RingBytes uint64
	Note      func(string)
	Runtimes  Runtimes
}

// Writer takes the records of a Recorder, as a perfdata.Writer does.
type Writer interface {
	gapWriter
	// Add writes one record, with its header.
	Add(record []byte)
	// EndRound ends a pass over all rings.
	EndRound()
}

// Recorder hands on the kernel's records as they are, for a perf.data file. Its
// user calls, from one goroutine:
//
//	FollowCommand, FollowTasks or FollowCPUs
//	Describe   for what was there before
//	Start      unless an exec does that
//	Drain      after each Wait
//	Stop, Drain, Dropped, Close
type Recorder struct {
	// reader keeps the rings and the events. It translates nothing.
	reader *Reader
	events []*recorded // by the index of their source
	opts   RecorderOptions
	owners *owners // or nil
	setID  setIDWatch
	self   uint32
	polls  []unix.PollFd
	closed chan struct{}
	// changing has the cgroups of SetCgroups by their ids. It is nil if the targets are others.
	changing map[uint64]*followedCgroup

	// These are set by Describe.
	describer
	synthesis Synthesis
	scope     *scope // or nil
	// cgroupPaths has the cgroups that no sample has been in yet.
	cgroupPaths map[uint64]string

	// gaps says that samples are missing, without a count.
	gaps    bool
	crowded bool

	aux        *auxTrace // or nil
	interrupts *Event    // an eventfd, or nil
	// drained is a time before which all records have been written.
	drained uint64
	sleeps  sleeps
}

type recorded struct {
	*source
	name   string
	layout layout
	// inReader is the part of its filter that the kernel does not apply.
	inReader *filter.Expr
	// missed counts lost samples that the kernel's count does not include.
	filtered, missed uint64
}

// NewRecorder checks that the kernel takes every event, loads the filters and
// makes the rings.
func NewRecorder(o RecorderOptions) (*Recorder, error) {
	rec := &Recorder{opts: o, setID: setIDWatch{}, self: uint32(os.Getpid()), closed: make(chan struct{}), cgroupPaths: map[uint64]string{}}
	rec.reader = newReader(Options{Mappings: true, CPUs: o.CPUs, Inherit: o.Inherit, RingBytes: o.RingBytes, Note: o.Note, Runtimes: o.Runtimes})
	rec.reader.beforeRewatch = rec.coverOwners
	err := rec.prepare()
	if err == nil {
		err = rec.addEvents()
	}
	if err == nil {
		err = rec.reader.makeRings()
	}
	if err == nil && slices.ContainsFunc(rec.events, (*recorded).needsOwners) {
		rec.owners, err = watchOwners(o.Compiler(), rec.reader)
	}
	if err == nil && rec.aux != nil && rec.aux.confined != nil {
		err = rec.aux.confined.watchOwners()
	}
	if err != nil {
		rec.Close()
		return nil, err
	}
	return rec, nil
}

func (rec *Recorder) addEvents() error {
	r := rec.reader
	var refused []error
	for _, f := range rec.opts.Events {
		e := rec.newEvent(f)
		if err := rec.try(e); err != nil && (!f.Optional || errors.Is(err, unix.EMFILE)) {
			return err
		} else if err != nil {
			refused = append(refused, err)
			continue
		}
		r.sources, rec.events = append(r.sources, e.source), append(rec.events, e)
		r.readRuntimes(e.source)
		if e.offCPU {
			rec.sleeps.event = e
		}
		if err := rec.placeFilter(e, f.Keep); err != nil {
			return fmt.Errorf("filter %s: %w", e.name, err)
		}
		// An unwinder finds the start of a file by its first mapping, which holds no code.
		r.data = r.data || e.attr.Sample_type&(unix.PERF_SAMPLE_ADDR|unix.PERF_SAMPLE_STACK_USER) != 0
	}
	if len(rec.events) == 0 {
		return errors.Join(refused...)
	}
	for _, err := range refused {
		r.noteOnce(fmt.Sprintf("left out an event: %v", err))
	}
	// The file attributes side-band records to the first event, so they need its trailer.
	r.side = sideBand(rec.events[0].attr.Sample_type&trailerBits, rec.sideBits())
	return rec.reader.checkTwins("name it once, and join the filters with ||")
}

// try opens the trial event. Without permission to sample the kernel, it samples user space only.
func (rec *Recorder) try(e *recorded) (err error) {
	const notUser = unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	e.trial, err = rec.openTrial(e)
	if errors.Is(err, unix.EACCES) && !e.Tracepoint() && e.bits&(notUser|unix.PerfBitExcludeUser) == 0 {
		e.attr.Bits |= notUser
		if e.trial, err = rec.openTrial(e); err == nil {
			rec.reader.noteOnce("sampling user space only: the kernel needs root or CAP_PERFMON")
		}
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", e.Event, rec.explainTrial(e, err))
	}
	if err = e.tryFilter(); err != nil {
		e.trial.Close()
	}
	return err
}

// placeFilter gives the kernel as much of a filter as it can apply.
func (rec *Recorder) placeFilter(e *recorded, keep *filter.Expr) error {
	if e.AUX() {
		return nil // See confinement.
	}
	e.inReader = keep
	// A program on a tracepoint's event would decide for every user of the tracepoint.
	if keep != nil && !e.Tracepoint() && !e.switches() {
		kernel := rec.opts.Compiler()
		if inKernel, rest := keep.Split(kernel.Visible); inKernel != nil {
			var err error
			if e.program, err = kernel.LoadBefore(inKernel, rec.afterFilter(e)); err == nil {
				e.inReader = rest
			} else if e.needsOwners() {
				return explainBPF(err)
			} else {
				rec.reader.noteOnce(fmt.Sprintf("samples are filtered as they are read: %v", explainBPF(err)))
			}
		}
	}
	if e.inReader.Fields().Has(filter.Cgroup) && !knowsCgroups() {
		return errNoCgroups
	}
	return nil
}

func explainBPF(err error) error {
	if errors.Is(err, unix.EPERM) {
		return errors.New("no permission to load a BPF program, which takes root, or CAP_BPF and CAP_PERFMON")
	}
	return err
}

var errNoCgroups = errors.New("perf events cannot tell cgroups apart here: the perf_event controller must be in " +
	"the version 2 hierarchy, and some controller be enabled in the root's cgroup.subtree_control")

// FollowCommand follows the process that start forks, from its exec on. start is
// called on another goroutine, once the events are open.
func (rec *Recorder) FollowCommand(start func() error) error {
	for _, e := range rec.events {
		e.held = rec.opts.Held
	}
	result := make(chan error)
	go func() {
		// Start enables this thread's events too, so the thread must stay idle until Close.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		result <- rec.reader.FollowCommand(start)
		<-rec.closed
	}()
	return <-result
}

// FollowTasks follows running processes, with their descendants if those are
// inherited, and threads. It returns the ids of all threads that it has found.
func (rec *Recorder) FollowTasks(pids, tids []int) (threads []int, err error) {
	targets := func() []int {
		ids, processes := slices.Clone(tids), pids
		if rec.opts.Inherit {
			processes = withDescendants(pids)
		}
		for _, pid := range processes {
			// We may be a descendant ourselves.
			if pid != int(rec.self) {
				ids = append(ids, procfs.Threads(pid)...)
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
	for attempt := 1; ; attempt++ {
		threads = targets()
		if complete, err := rec.reader.followEach(threads, targets); complete || err != nil {
			return threads, err
		}
		if attempt == attachAttempts {
			rec.gaps = true
			rec.reader.noteOnce("the target keeps starting threads or processes: some that began during the attach may be missing")
			return targets(), nil
		}
		rec.reader.unfollow()
	}
}

// FollowCPUs follows every task, or those in and below the cgroups at some
// directories. It returns the ids of all processes.
func (rec *Recorder) FollowCPUs(cgroups []string) (pids []int, err error) {
	r := rec.reader
	var where []Where
	for _, path := range slices.Compact(slices.Sorted(slices.Values(cgroups))) {
		if slices.ContainsFunc(cgroups, func(above string) bool { return strings.HasPrefix(path, above+"/") }) {
			continue
		}
		dir := openCgroup(path)
		if dir == nil && privileged() {
			return nil, errNoCgroups
		} else if dir == nil {
			return nil, fmt.Errorf("watch a cgroup: %w", explain(unix.EACCES, &r.side.attr))
		}
		r.cgroups, where = append(r.cgroups, dir), append(where, Where{Task: int(dir.Fd()), Cgroup: true})
	}
	if len(cgroups) == 0 {
		where = []Where{{Task: AllTasks}}
	}
	if err = r.followCPUs(where...); err == nil {
		err = rec.followOwners()
	}
	return procfs.Processes(), err
}

// Start enables the events, each of which has its filter and its ring by now.
func (rec *Recorder) Start() error {
	for _, c := range rec.reader.cpus {
		// The members of a group come before its leader.
		for _, w := range slices.Backward(c.samples.events) {
			if !w.source.held {
				continue
			}
			if err := w.Enable(); err != nil {
				return fmt.Errorf("start %s on CPU %d: %w", w.source.Event, c.id, err)
			}
		}
	}
	for _, e := range rec.events {
		e.held = false
	}
	return nil
}

// Stop ends the samples. The next Drain is the last.
func (rec *Recorder) Stop() { rec.reader.Stop() }

// Close frees everything.
func (rec *Recorder) Close() {
	if rec.owners != nil {
		rec.owners.close()
	}
	rec.reader.Close()
	rec.aux.close()
	if rec.interrupts != nil {
		rec.interrupts.Close()
	}
	for _, e := range rec.events {
		if e.program != nil {
			e.program.Close()
		}
	}
	close(rec.closed)
}
