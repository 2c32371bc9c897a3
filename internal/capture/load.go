package capture

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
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
	scratchWriters = 3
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
	l.recordLimit = plan.MaxCopy + recordSlack
	if o.Wide {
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
	if err := s.setConstants(spec, k, l); err != nil {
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
	if !s.opts.Launches {
		delete(spec.Programs, bpfProgOnKill)
	}
	if !s.opts.Attaches() {
		delete(spec.Programs, bpfProgAdopt)
	}
	spec.Programs[bpfProgOnSubmit].AttachTo = k.UringSubmit
	if k.UringSubmit == "" || !s.opts.tracesUring() {
		for _, name := range []string{bpfProgOnSubmit, bpfProgOnRefused, bpfProgOnComplete, bpfProgOnOverflow} {
			delete(spec.Programs, name)
		}
	}
}

func (o *Options) tracesUring() bool {
	return slices.ContainsFunc(o.Plans.Uring[:], func(c plan.Call) bool { return c.Flags&plan.Selected != 0 })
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
	spec.Maps[bpfMapWanted].MaxEntries = uint32(1 + len(s.opts.Processes) + len(s.opts.Threads))
}

func (s *Session) setConstants(spec *ebpf.CollectionSpec, k *Kernel, l layout) error {
	dev, inode, err := pidNamespace()
	if err != nil {
		return err
	}
	set := s.opts.Plans
	ops := make([]plan.Op, spec.Variables[bpfVarOps].Size()/uint32(unsafe.Sizeof(plan.Op{})))
	if copy(ops, set.Ops) < len(set.Ops) {
		return fmt.Errorf("capture plans have %d steps; there is room for %d", len(set.Ops), len(ops))
	}
	calls := slices.Concat(set.Native[:], set.Compat[:], set.Uring[:], []plan.Call{set.Unknown})

	for name, value := range map[string]any{
		bpfVarOps:            bytesOf(ops),
		bpfVarPlans:          bytesOf(calls),
		bpfVarRingMask:       uint32(l.rings - 1),
		bpfVarRingSize:       l.ringSize,
		bpfVarRecordLimit:    l.recordLimit,
		bpfVarInherit:        s.opts.Inherit,
		bpfVarTraceCommand:   !s.opts.Attaches(),
		bpfVarPidnsDev:       dev,
		bpfVarPidnsInode:     inode,
		bpfVarHasCast:        k.Cast,
		bpfVarCompleteHasCqe: k.completeHasCQE,
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	return nil
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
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
	s.waker, err = newWaker(fds)
	return err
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
