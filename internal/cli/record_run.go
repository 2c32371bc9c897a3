package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/host/target"
	"sysreel/internal/selection/filter"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// drainEvery bounds how far the file lags, and how late the end of a running
// target is seen.
const drainEvery = 100 * time.Millisecond

// sampler is one run of record.
type sampler struct {
	targets   capture.Targets
	cgroups   []string        // directories
	command   *target.Command // or nil
	options   perfevent.RecorderOptions
	fallback  *perfevent.Spec // for the default event
	synthesis perfevent.Synthesis
	about     perfdata.About
	output    string

	delay, timeout time.Duration
	quiet, strict  bool

	recorder *perfevent.Recorder
	to       destination
	file     *perfdata.Writer
}

func (r *sampler) run() error {
	ending, err := newRecordEnding(r.command)
	if err != nil {
		return err
	}
	if err := r.open(); err != nil {
		return err
	}
	defer r.recorder.Close()
	if err := r.begin(); err != nil {
		return err
	}
	go ending.watch()
	err = r.sample(ending)
	complete, finishErr := r.finish()
	if err = errors.Join(err, finishErr); err != nil {
		say(err.Error())
	}
	status, waitErr := ending.wait(r.tell)
	switch {
	case waitErr != nil:
		return waitErr
	case err != nil || r.strict && !complete:
		return exitStatus(failed)
	case status != 0:
		return exitStatus(status)
	}
	return nil
}

func (r *sampler) tell(text string) {
	if !r.quiet {
		say(text)
	}
}

func (r *sampler) open() (err error) {
	if r.about.PossibleCPUs, err = ebpf.PossibleCPU(); err != nil {
		return err
	}
	r.options.Note = r.tell
	r.options.Kernel = sync.OnceValue(func() *filter.Kernel { return filter.Inspect(kernelTypesIfAny()) })
	r.recorder, err = perfevent.NewRecorder(r.options)
	if errors.Is(err, perfevent.ErrNoCounter) && r.fallback != nil {
		r.tell("this machine cannot sample cycles: sampling " + fallbackEvent)
		r.options.Events[0].Spec, r.options.Events[0].Name = *r.fallback, fallbackEvent
		r.recorder, err = perfevent.NewRecorder(r.options)
	}
	return err
}

// begin opens the events, then the file, and then starts the command.
func (r *sampler) begin() (err error) {
	var running []int
	switch t := &r.targets; {
	case !t.Attaches():
		return r.recorder.FollowCommand(func() error {
			if err := r.createFile(nil); err != nil {
				return err
			}
			return r.command.Start()
		})
	case t.Wide:
		running, err = r.recorder.FollowCPUs(r.cgroups)
	default:
		running, err = r.recorder.FollowTasks(t.Processes, t.Threads)
	}
	if err == nil {
		err = r.createFile(running)
	}
	if err == nil && r.delay == 0 {
		err = r.recorder.Start()
	}
	if err != nil {
		return err
	}
	if r.command != nil {
		return r.command.Start()
	}
	whom := "the system"
	if r.targets.Named() {
		whom = countOf(uint64(len(running)), "thread")
	}
	r.tell(fmt.Sprintf("attached to %s; Ctrl-C ends the recording", whom))
	return nil
}

func (r *sampler) createFile(running []int) (err error) {
	if r.to, err = openDestination(r.output); err != nil {
		return err
	}
	if r.file, err = perfdata.NewWriter(seekable(r.to), r.recorder.Sources(), &r.about); err != nil {
		return err
	}
	r.recorder.Describe(r.file, running, r.synthesis)
	r.file.EndRound()
	return r.file.Err()
}

// sample returns when the recording is to end.
func (r *sampler) sample(ending *recordEnding) error {
	start, started := time.Now().Add(r.delay), r.delay == 0
	for r.file.Err() == nil && !ending.stopped.Load() {
		pause := drainEvery
		if !started {
			if pause = min(pause, time.Until(start)); pause <= 0 {
				if err := r.recorder.Start(); err != nil {
					return err
				}
				started = true
			}
		} else if r.timeout > 0 {
			if pause = min(pause, time.Until(start.Add(r.timeout))); pause <= 0 {
				return nil
			}
		}
		r.recorder.Wait(ending.wake, pause)
		if r.targets.Named() && r.recorder.Ended() {
			return nil
		}
		r.recorder.Drain(r.file)
	}
	return nil
}

// finish completes the file, and says what it holds.
func (r *sampler) finish() (complete bool, err error) {
	r.recorder.Stop()
	r.recorder.Drain(r.file)
	counts, gaps, err := r.recorder.Counts()
	if err != nil {
		return false, err
	}
	err = errors.Join(r.file.Finish(r.recorder.Sources(), counts), r.to.Close())

	var sum perfdata.Tally
	for _, c := range counts {
		sum = perfdata.Tally{Kept: sum.Kept + c.Kept, Filtered: sum.Filtered + c.Filtered, Lost: sum.Lost + c.Lost}
	}
	parts := []string{fmt.Sprintf("%s kept, %d filtered, %d lost; wrote %.3f MB to %s",
		countOf(sum.Kept, "sample"), sum.Filtered, sum.Lost, float64(r.file.Size())/1e6, r.to.name)}
	if sum.Lost > 0 && err == nil && r.recorder.Crowded() {
		parts = append(parts, "the rings were full: give a greater -m or sample less often")
	}
	if gaps {
		parts = append(parts, "more samples may be missing")
	}
	if complete = sum.Lost == 0 && !gaps; !complete || !r.quiet {
		say(strings.Join(parts, "; "))
	}
	return complete, err
}

func countOf(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// seekable is a destination that is a file or /dev/null.
type seekable destination

func (s seekable) WriteAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pwrite(s.fd, p[done:], offset+int64(done))
		switch {
		case err == nil:
			done += n
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			return done, fmt.Errorf("write %s: %w; the recording is cut short: free some space, or write elsewhere with -o", s.name, err)
		case !errors.Is(err, unix.EINTR):
			return done, &fs.PathError{Op: "write", Path: s.name, Err: err}
		}
	}
	return done, nil
}

func (s seekable) Truncate(size int64) error {
	if err := unix.Ftruncate(s.fd, size); err != nil && s.name != os.DevNull {
		return &fs.PathError{Op: "truncate", Path: s.name, Err: err}
	}
	return nil
}
