package capture

import (
	"io"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"sysreel/internal/symbol/python"
)

// sampledRing holds the deepest stacks of some hundreds of samples.
const sampledRing = 8 << 20

// SampledFrames reads the frames of language runtimes when perf events take their samples.
// It implements perfevent.Runtimes.
type SampledFrames struct {
	// own holds the maps and the programs.
	own   Session
	links []io.Closer
	sampledIndex
}

// OpenSampledFrames loads the programs for counters and for tracepoints, as asked. Those
// of tracepoints run for every task, and need a session to tell them its targets.
func OpenSampledFrames(frames int, counters bool, tracepoints *Session) (*SampledFrames, error) {
	f := &SampledFrames{own: Session{maps: map[string]*ebpf.Map{}, programs: map[string]*ebpf.Program{}}}
	if !Privileged() {
		return nil, ErrPrivilege
	}
	if err := f.load(frames, counters, tracepoints); err != nil {
		f.Close()
		return nil, explain(err)
	}
	return f, nil
}

func (f *SampledFrames) load(frames int, counters bool, targets *Session) error {
	s := &f.own
	spec, err := loadSample()
	if err != nil {
		return err
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	const recordLimit = sampledHeader + itemSlack + runtimeBytes
	buffer, scratches := bufferSize(recordLimit), uint32(2*cpus)
	values := map[string]any{
		sampleVarRecordLimit: uint32(recordLimit), sampleVarBufferSize: buffer, sampleVarArenaLimit: scratches * buffer,
		sampleVarSharedRingSize: uint64(sampledRing), sampleVarRuntimeFrames: uint32(frames),
		sampleVarPythonLayouts: bytesOf(python.Layouts[:]),
	}
	if !counters {
		delete(spec.Programs, sampleProgAtCounter)
	}
	if targets == nil {
		delete(spec.Programs, sampleProgAtTracepoint)
	} else {
		values[sampleVarThreadMask] = targets.layout.threads - 1
		for _, name := range []string{bpfMapThreads, bpfMapThreadPlaces} {
			if s.maps[name], err = targets.maps[name].Clone(); err != nil {
				return err
			}
		}
	}
	// The other constants belong to code that these programs do not have.
	for name := range spec.Variables {
		if values[name] == nil {
			delete(spec.Variables, name)
		}
	}
	if err := s.createConstants("", spec, values); err != nil {
		return err
	}

	sizeArena(spec.Maps[arenaMap], scratches*buffer, pageSize, buffer)
	used := &ebpf.CollectionSpec{Maps: map[string]*ebpf.MapSpec{}}
	for name, entries := range map[string]uint32{
		arenaMap: 1, sampleMapScratches: scratches, sampleMapSamplingStates: uint32(cpus), sampleMapSharedRing: sampledRing,
	} {
		used.Maps[name] = spec.Maps[name]
		used.Maps[name].MaxEntries = entries
	}
	if err := s.createMaps(used); err != nil {
		return err
	}
	if err := s.mapRings(layout{sharedRing: sampledRing}); err != nil {
		return err
	}
	if s.waker, err = newWaker(); err != nil {
		return err
	}
	if err := s.waker.watch([]int{s.maps[sampleMapSharedRing].FD()}); err != nil {
		return err
	}
	k, err := Inspect()
	if err != nil {
		return err
	}
	return s.loadPrograms(spec, k)
}

// CounterProgram returns the descriptor of the program for events other than tracepoints.
func (f *SampledFrames) CounterProgram() int { return f.own.programs[sampleProgAtCounter].FD() }

// Follow reads frames at a tracepoint, and reports whether the kernel allows that. A perf
// event of the tracepoint must be open, so that the program runs after its samples are taken.
func (f *SampledFrames) Follow(tracepoint string) bool {
	program := f.own.programs[sampleProgAtTracepoint]
	if program == nil {
		return false
	}
	l, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: program})
	if err == nil {
		f.links = append(f.links, l)
	}
	return err == nil
}

// FD becomes readable when it is time to Collect. The ring's own descriptor would be
// readable whenever it holds anything.
func (f *SampledFrames) FD() int { return f.own.waker.epoll }

// Close frees everything.
func (f *SampledFrames) Close() {
	var closing sync.WaitGroup
	for _, l := range f.links {
		closing.Go(func() { _ = l.Close() })
	}
	closing.Wait()
	f.own.Close()
}
