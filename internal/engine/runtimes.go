package engine

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol/python"
)

// runtimeFrames returns how many frames of a language runtime the kernel is to read for each stack.
func (s *Stacks) runtimeFrames() int {
	if s.View == event.NativeFrames {
		return 0
	}
	return cmp.Or(s.Frames, DefaultFrames)
}

// openRuntimes loads what the trace's perf events need for the frames of runtimes, if anything.
func (s *eventSources) openRuntimes(o *perfevent.Options) (err error) {
	var counters bool
	var tracepoints *capture.Session
	for _, spec := range o.Specs {
		if spec.HasStacks() && spec.Tracepoint() {
			tracepoints = s.session
		} else if spec.HasStacks() {
			counters = true
		}
	}
	if s.runtimeFrames == 0 || !counters && tracepoints == nil {
		return nil
	}
	if s.runtimes, err = capture.OpenSampledFrames(s.runtimeFrames, counters, tracepoints); err == nil {
		o.Runtimes = s.runtimes
	}
	return err
}

// openRuntimes is that of a recording, which needs no BPF and so goes on without it.
func (s *Sampler) openRuntimes() {
	frames, stacks, counters := s.config.Stacks.runtimeFrames(), false, false
	for _, e := range s.options.Events {
		stacks, counters = stacks || e.HasStacks(), counters || e.HasStacks() && !e.Tracepoint()
	}
	if frames == 0 || !stacks {
		return
	}
	// The frames are matched to their samples by times of that clock.
	if s.about.AUX || !s.options.Clock.Monotonic() {
		s.config.Note("Python and Java will have only native frames, since the recording's clock is not the monotonic one")
		return
	}
	var compactor python.Compactor
	var compact, record []byte
	// On amd64 the kernel's walk of frame pointers passes from Go's system stack to the goroutine's by itself.
	needsGoroutines := runtime.GOARCH != "amd64"
	for _, e := range s.options.Events {
		needsGoroutines = needsGoroutines || e.Stacks.Unwinding == perfevent.DWARF
	}
	s.options.Extend = func(sample, frames []byte) []byte {
		if !needsGoroutines && len(frames) > 0 && frames[0] == byte(event.Go) {
			return sample
		}
		compact = compactor.Append(compact[:0], frames)
		record = perfdata.AppendWithRuntime(record[:0], sample, compact)
		return record
	}
	s.java = &javaObserver{note: s.config.Note, maxFrames: frames}
	if s.options.Observer = s.java; !counters {
		return
	}
	var err error
	if s.runtimes, err = capture.OpenSampledFrames(frames, true, nil); err == nil {
		s.options.Runtimes = s.runtimes
	} else if !errors.Is(err, capture.ErrPrivilege) {
		s.config.Note(fmt.Sprintf("Python will have only native frames: %v", err))
	}
}

func (s *Sampler) closeRuntimes() {
	if s.runtimes != nil {
		s.runtimes.Close()
	}
	if s.java != nil {
		s.java.close()
	}
}
