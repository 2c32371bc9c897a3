package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"sysreel/internal/file/outfile"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/selection/filter"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol"
)

const (
	// drainEvery bounds how far the file lags, and how late the end of a running
	// target is seen.
	drainEvery = 100 * time.Millisecond
	// sampledStackBytes is less than a trace copies, because a file holds each copy whole.
	sampledStackBytes = 8 << 10
)

// SamplerConfig describes a recording of samples.
type SamplerConfig struct {
	Targets selection.Targets
	Command Command
	// Events are sampled. A sole list without text stands for cycles, or for cpu-clock
	// where the machine cannot count those. So does no list at all.
	Events []selection.EventList
	// Period or Frequency, if not 0, is that of the events that have no term for it.
	Period, Frequency uint64
	Stacks            Stacks
	// Fields are the PERF_SAMPLE_* bits that every sample has besides the usual ones.
	Fields uint64
	// ExcludeSelf leaves out the samples of this process.
	ExcludeSelf    bool
	Delay, Timeout time.Duration
	RingBytes      uint64
	Details        perfevent.Details
	// Switches records each switch of tasks. SnapshotAtEnd takes a last snapshot of a hardware trace.
	Switches, SnapshotAtEnd bool
	// OffCPU adds the event offcpu-time.
	OffCPU bool
	Files  SampleFiles

	// Path is the file to write. The rest says what it holds beside the samples.
	Path      string
	Synthesis perfevent.Synthesis
	BuildIDs  bool
	// Names keeps the names of the sampled addresses. It takes BuildIDs.
	Names       bool
	CommandLine []string
	Reporter
}

// Sampler is one recording of samples. Its user calls Load, Start and Close, in that
// order. It joins these stages:
//
//	perf events -> filters -> perf.data
type Sampler struct {
	run
	config   SamplerConfig
	targets  selection.LiveTargets
	options  perfevent.RecorderOptions
	fallback *perfevent.Spec // for the default event
	about    perfdata.About

	recorder *perfevent.Recorder
	cgroups  changingCgroups
	runtimes *capture.SampledFrames // or nil
	java     *javaObserver          // or nil
	to       outfile.File
	file     *perfdata.Writer
	keeper   *symbol.Keeper // or nil
	cancel   context.CancelFunc
	result   Sampled

	files     sampleFiles
	triggered atomic.Bool
}

// Sampled is the outcome of a recording.
type Sampled struct {
	perfdata.Tally
	// Gaps says that more samples are missing, of which there is no count.
	Gaps bool
	// LostMappings says that some samples have no names, since changes to threads and mappings were lost.
	LostMappings bool
	// Crowded says that a ring has been full, or nearly so.
	Crowded bool
	// Path is the file that was written, or "" if it could not be completed.
	Path  string
	Bytes int64
	// Files is how many there were. The counts are of them all, and Path is the last.
	Files int
	// Overwritten counts the samples that newer ones have replaced.
	Overwritten uint64
	AUX         *perfevent.AUXTally // or nil
}

// These errors are for targets that perf events cannot watch.
var (
	ErrSampledNames  = errors.New("samples cannot be selected by the name of a process")
	ErrTaskAndCgroup = errors.New("a perf event watches either a task or a cgroup")
)

// NewSampler checks c, and looks up its targets and events.
func NewSampler(c SamplerConfig) (s *Sampler, err error) {
	c.Reporter = c.orSilent()
	s = &Sampler{config: c, about: perfdata.About{Command: c.CommandLine, BuildIDs: c.BuildIDs}}
	if err := errors.Join(c.checkFiles(), checkRings(c.RingBytes), c.Stacks.check(0), s.findTargets()); err != nil {
		return nil, err
	}
	s.options = perfevent.RecorderOptions{
		Period: c.Period, Frequency: c.Frequency, Fields: c.Fields, Held: c.Delay > 0,
		CPUs: s.targets.CPUs, Inherit: s.targets.Inherit, RingBytes: c.RingBytes, Note: c.Note,
		Compiler: sync.OnceValue(func() *filter.Kernel { return filter.Inspect(capture.KernelTypes()) }),
	}
	if s.targets.Wide || len(s.targets.CPUs) > 0 {
		s.options.Fields |= unix.PERF_SAMPLE_CPU
	}
	if err := s.chooseEvents(); err != nil {
		return nil, err
	}
	for _, e := range s.options.Events {
		warnOfReturnProbe(&e.Spec, c.Reporter)
	}
	if s.command, err = c.Command.find(); err != nil {
		return nil, err
	}
	if err := spareInputs(c.Path, s.command, c.Command.Argv, s.targets.Processes, nil); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sampler) findTargets() (err error) {
	if len(s.config.Targets.Names) > 0 {
		return &FieldError{Field: "Names", Err: ErrSampledNames}
	}
	if s.targets, err = s.config.Targets.Find(len(s.config.Command.Argv) > 0); err != nil {
		return err
	}
	t := &s.targets
	if t.Named() && (len(t.CgroupDirs) > 0 || t.Waiting) {
		return ErrTaskAndCgroup
	}
	for i, id := range t.Processes {
		if t.Processes[i] = target.ProcessOf(id); t.Processes[i] == 0 {
			return invalid("Processes", nil, "no process %d", id)
		}
	}
	for _, id := range t.Threads {
		if target.ProcessOf(id) == 0 {
			return invalid("Threads", nil, "no thread %d", id)
		}
	}
	if s.config.ExcludeSelf {
		t.Excluded = append(t.Excluded, os.Getpid())
	}
	return nil
}

// Load has the kernel check the events, and makes the rings.
func (s *Sampler) Load() (err error) {
	if s.about.PossibleCPUs, err = ebpf.PossibleCPU(); err != nil {
		return err
	}
	s.openRuntimes()
	s.recorder, err = perfevent.NewRecorder(s.options)
	if errors.Is(err, perfevent.ErrNoCounter) && s.fallback != nil {
		if s.options.Branches != 0 {
			return perfevent.ErrNoBranches
		}
		s.config.Note("this machine cannot sample cycles: sampling " + fallbackEvent)
		s.options.Events[0].Spec, s.options.Events[0].Name = *s.fallback, fallbackEvent
		// A hybrid machine has cycles once for each kind of core.
		s.options.Events = slices.DeleteFunc(s.options.Events, func(e perfevent.Filtered) bool { return e.Optional })
		s.recorder, err = perfevent.NewRecorder(s.options)
	}
	return err
}

// Start opens the events and the file, starts the command, and returns. The recording
// ends with the command, with the last named target, at its timeout, or when ctx ends.
func (s *Sampler) Start(ctx context.Context) error {
	if err := s.follow(); err != nil {
		return err
	}
	ctx, s.cancel = context.WithCancel(ctx)
	s.begin(ctx, 0, true, func(ctx context.Context) error { return errors.Join(s.sample(ctx), s.finish()) })
	return nil
}

func (s *Sampler) follow() (err error) {
	var running []int
	switch t := &s.targets; {
	case !t.Attaches() && s.recorder.FollowsNoForks():
		return s.followHeldCommand()
	case !t.Attaches():
		return s.recorder.FollowCommand(func() error {
			if err := s.createFile(nil); err != nil {
				return err
			}
			return s.command.Start()
		})
	case t.Follows():
		running, err = s.followCgroups()
	case t.Wide:
		running, err = s.recorder.FollowCPUs(t.CgroupDirs)
	default:
		running, err = s.recorder.FollowTasks(t.Processes, t.Threads)
	}
	if err == nil {
		err = s.createFile(running)
	}
	if err == nil && s.config.Delay == 0 {
		err = s.recorder.Start()
	}
	if err != nil {
		return err
	}
	s.config.Attached(Attachment{Threads: len(running), Wide: s.targets.Wide})
	if s.command == nil {
		return nil
	}
	return s.command.Start()
}

func (s *Sampler) sources() (sources []perfdata.Source) {
	for _, d := range s.recorder.Descriptions() {
		sources = append(sources, perfdata.Source(d))
	}
	return sources
}

// sample returns when the recording is to end.
func (s *Sampler) sample(ctx context.Context) error {
	// The pipe becomes readable when ctx ends, which cuts the recorder's wait short.
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ended.Close()
	context.AfterFunc(ctx, func() { _ = end.Close() })
	if err := s.cgroups.watch(end); err != nil {
		return err
	}

	timeout := s.config.Timeout
	start, started := time.Now().Add(s.config.Delay), s.config.Delay == 0
	for s.file.Err() == nil && ctx.Err() == nil {
		pause := drainEvery
		if !started {
			if pause = min(pause, time.Until(start)); pause <= 0 {
				if err := s.recorder.Start(); err != nil {
					return err
				}
				started = true
			}
		} else if timeout > 0 {
			if pause = min(pause, time.Until(start.Add(timeout))); pause <= 0 {
				return nil
			}
		}
		s.recorder.Wait(int(ended.Fd()), pause)
		if err := s.cgroups.update(ended, s.recorder.SetCgroups); err != nil {
			return err
		}
		if s.targets.Named() && s.recorder.Ended() {
			return nil
		}
		if more, err := s.drain(); !more {
			return err
		}
	}
	return nil
}

// Result returns what the file holds, once Done is closed.
func (s *Sampler) Result() Sampled { return s.result }

// Tracepoints is as for a Trace.
func (s *Sampler) Tracepoints() (n int) {
	for _, e := range s.options.Events {
		if e.Tracepoint() {
			n++
		}
	}
	return n
}

// Close ends the recording, waits until it is written, and frees everything. It leaves
// the command running.
func (s *Sampler) Close() error {
	if s.done != nil {
		s.cancel()
		<-s.done
	}
	if s.cgroups.close(); s.recorder != nil {
		s.recorder.Close()
	}
	if s.keeper != nil {
		s.keeper.Close()
	}
	s.closeRuntimes()
	return s.err
}
