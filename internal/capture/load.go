package capture

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"sysreel/internal/plan"
)

const (
	maxRings = 16
	// MaxRingBytes is the most that RingBytes can be.
	MaxRingBytes = 2 << 30
	// By default a ring takes a CPU's calls at their fastest for some tens of
	// milliseconds, which is how long the drainer can be kept waiting.
	defaultRingBytes = 4 << 20
	defaultTotal     = 32 << 20

	minThreads = 32768

	recordSlack    = 8<<10 + 512 // beside the large copies: two paths, and headers
	scratchWriters = 4
	scratchHeader  = 4096 // at least the size of struct scratch
	itemSlack      = 64   // an item's header, a count and a NUL
)

// layout is how the programs' memory is sized.
type layout struct {
	cpus, rings int
	ringSize    uint64
	recordLimit uint32
}

func newLayout(o *Options) (layout, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return layout{}, fmt.Errorf("count CPUs: %w", err)
	}
	l := layout{cpus: cpus, rings: min(int(ceilPowerOfTwo(uint64(cpus))), maxRings)}

	page := uint64(os.Getpagesize())
	total := max(ceilPowerOfTwo(o.RingBytes), page)
	if o.RingBytes == 0 {
		total = max(defaultTotal, defaultRingBytes*uint64(l.rings))
	}
	l.rings = int(min(uint64(l.rings), total/page))
	l.ringSize = total / uint64(l.rings)
	l.recordLimit = plan.MaxCopy + recordSlack + uint32(o.Stacks.UserBytes+8*(o.Stacks.UserFrames+o.Stacks.KernelFrames))
	if o.LargeRecords {
		l.recordLimit += plan.MaxCopy
	}
	return l, nil
}

func ceilPowerOfTwo(n uint64) uint64 { return 1 << bits.Len64(max(n, 1)-1) }

func (s *Session) load(k *Kernel) error {
	if !k.HasTracepoint("sys_enter") {
		return errors.New("this kernel has no syscall tracepoints: use one built with CONFIG_FTRACE_SYSCALLS and CONFIG_BPF_EVENTS")
	}
	l, err := newLayout(&s.opts)
	if err != nil {
		return err
	}
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	s.choosePrograms(spec, k)
	s.sizeMaps(spec, l)
	if err := setConstants(spec, &s.opts, k, l); err != nil {
		return err
	}

	collection, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{
		Cache:    k.cache,
		Programs: ebpf.ProgramOptions{KernelTypes: k.Types},
	})
	if errors.Is(err, unix.ENOMEM) {
		return fmt.Errorf("%w; ask for smaller rings with -m", err)
	} else if err != nil {
		return err
	}
	s.maps, s.programs = collection.Maps, collection.Programs
	if err := s.mapMemory(l); err != nil {
		return err
	}
	return s.attachHooks()
}

// choosePrograms drops those that are not needed: each costs time to verify.
func (s *Session) choosePrograms(spec *ebpf.CollectionSpec, k *Kernel) {
	o := &s.opts
	uring := k.UringSubmit != "" && o.tracesUring()
	spec.Programs[bpfProgOnSubmit].AttachTo = k.UringSubmit
	for name, needed := range map[string]bool{
		bpfProgOnKill:     o.Launches,
		bpfProgAdopt:      o.Attaches(),
		bpfProgOnSignal:   o.Notices,
		bpfProgOnRename:   o.Announce,
		bpfProgOnRuntime:  o.Summary != nil && o.Summary.Runtime,
		bpfProgOnSubmit:   uring,
		bpfProgOnRefused:  uring,
		bpfProgOnComplete: uring,
		bpfProgOnOverflow: uring,
	} {
		if !needed {
			delete(spec.Programs, name)
		}
	}
}

func ringName(i int) string { return fmt.Sprint("ring", i) }

func (s *Session) sizeMaps(spec *ebpf.CollectionSpec, l layout) {
	for i := range maxRings {
		size := uint32(os.Getpagesize())
		if i < l.rings {
			size = uint32(l.ringSize)
		}
		spec.Maps[ringName(i)].MaxEntries = size
	}
	spec.Maps[bpfMapCpus].MaxEntries = uint32(l.cpus)
	spec.Maps[bpfMapScratches].MaxEntries = uint32(1 + l.cpus*scratchWriters)
	spec.Maps[bpfMapScratches].ValueSize = scratchHeader + l.recordLimit + plan.MaxCopy + itemSlack
	spec.Maps[bpfMapThreads].MaxEntries = uint32(max(minThreads, 2*threadsOnMachine()))
	spec.Maps[bpfMapWishes].MaxEntries = uint32(1 + len(s.wishes()))
	spec.Maps[bpfMapTallies].MaxEntries = 1
	if s.opts.Summary != nil {
		spec.Maps[bpfMapTallies].MaxEntries = maxTallies
	}
	if !s.opts.holds() {
		spec.Maps[bpfMapStashes].MaxEntries = 1
	}
}

// mmap maps part of a map for as long as the session lasts.
func (s *Session) mmap(name string, offset, size, prot int) ([]byte, error) {
	b, err := unix.Mmap(s.maps[name].FD(), int64(offset), size, prot, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", name, err)
	}
	s.mappings = append(s.mappings, b)
	return b, nil
}

func mmapArray[T any](s *Session, name string, n int) ([]T, error) {
	var element T
	b, err := s.mmap(name, 0, n*int(unsafe.Sizeof(element)), unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n), nil
}

func (s *Session) mapMemory(l layout) (err error) {
	if s.cpus, err = mmapArray[bpfCpuState](s, bpfMapCpus, l.cpus); err != nil {
		return err
	}
	census, err := mmapArray[bpfCensus](s, bpfMapCensus, 1)
	if err != nil {
		return err
	}
	s.census = &census[0]

	var fds []int
	for i := range l.rings {
		r, err := s.mapRing(ringName(i), int(l.ringSize))
		if err != nil {
			return err
		}
		s.rings = append(s.rings, r)
		fds = append(fds, s.maps[ringName(i)].FD())
	}
	if s.waker, err = newWaker(); err != nil {
		return err
	}
	return s.waker.watch(fds)
}

func (s *Session) attachHooks() error {
	s.hooks = map[string]link.Link{}
	for name, program := range s.programs {
		if !strings.HasPrefix(name, "on_") {
			continue
		}
		l, err := link.AttachTracing(link.TracingOptions{Program: program, AttachType: ebpf.AttachTraceRawTp})
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		s.hooks[name] = l
	}
	return nil
}
