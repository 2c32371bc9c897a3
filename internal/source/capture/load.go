package capture

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sysreel/internal/decode/plan"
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

	recordSlack      = 8<<10 + 512 // beside the large copies: two paths, and headers
	writersOfEntries = 4           // of enum writer, those before WRITER_COMPLETE
	writersOfCalls   = 6           // those before WRITER_ATTACH
	scratchHeader    = 4096        // at least the size of struct scratch
	itemSlack        = 64          // an item's header, a count and a NUL
)

// layout is how the programs' memory is sized.
type layout struct {
	cpus, rings int
	ringSize    uint64
	recordLimit uint32
	// scratchWriters is how many programs put records together on each CPU.
	scratchWriters uint32
}

func newLayout(o *Options) (layout, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return layout{}, fmt.Errorf("count CPUs: %w", err)
	}
	l := layout{cpus: cpus, rings: min(int(ceilPowerOfTwo(uint64(cpus))), maxRings)}
	if o.glance { // whose one writer should have all the room
		l.rings = 1
	}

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
	// Those that complete io_uring operations do so only to send a held submission.
	if l.scratchWriters = writersOfEntries; o.holds() {
		l.scratchWriters = writersOfCalls
	}
	return l, nil
}

func ceilPowerOfTwo(n uint64) uint64 { return 1 << bits.Len64(max(n, 1)-1) }

// load keeps two CPUs busy, since start-up time is mostly spent here: the maps
// are made while the kernel's BTF is read, and programs are verified side by side.
func (s *Session) load() error {
	go func() { _, _ = Inspect() }()
	l, err := newLayout(&s.opts)
	if err != nil {
		return err
	}
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	s.sizeMaps(spec, l)
	if err := s.createMaps(spec); err != nil {
		return err
	}
	if err := s.mapMemory(l); err != nil {
		return err
	}

	k, err := Inspect()
	if err != nil {
		return err
	}
	if !k.HasTracepoint("sys_enter") {
		return errors.New("this kernel has no syscall tracepoints: use one built with CONFIG_FTRACE_SYSCALLS and CONFIG_BPF_EVENTS")
	}
	plans, err := s.opts.Plans(k.Types)
	if err != nil {
		return err
	}
	values, err := constants(spec, &s.opts, plans, k, l)
	if err != nil {
		return err
	}
	if s.maps[constantsMap], err = createConstants(spec, values); err != nil {
		return err
	}
	s.choosePrograms(spec, plans, k)
	if len(s.opts.Probes.Sites) > 0 {
		if err := s.addProbePrograms(spec, values, k, l); err != nil {
			return err
		}
	}
	if err := s.loadPrograms(spec, k); err != nil {
		return err
	}
	return s.attachHooks()
}

func (s *Session) createMaps(spec *ebpf.CollectionSpec) error {
	for name, m := range spec.Maps {
		if name == constantsMap {
			continue
		}
		// Types would only cost time: no map has a field that the kernel must know.
		m.Key, m.Value = nil, nil
		created, err := ebpf.NewMap(m)
		if errors.Is(err, unix.ENOMEM) {
			return fmt.Errorf("create %s: %w; ask for smaller rings with -m", name, unix.ENOMEM)
		} else if err != nil {
			return fmt.Errorf("create %s: %w", name, err)
		}
		s.maps[name] = created
	}
	return nil
}

func (s *Session) loadPrograms(spec *ebpf.CollectionSpec, k *Kernel) error {
	// The largest go first, so that the CPUs finish together.
	names := slices.SortedFunc(maps.Keys(spec.Programs), func(a, b string) int {
		return len(spec.Programs[b].Instructions) - len(spec.Programs[a].Instructions)
	})
	loaded := make([]*ebpf.Program, len(names))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		group.Go(func() (err error) {
			loaded[i], err = s.loadProgram(spec.Programs[name], k)
			return err
		})
	}
	err := group.Wait()
	for i, name := range names {
		if loaded[i] != nil {
			s.programs[name] = loaded[i]
		}
	}
	return err
}

func (s *Session) loadProgram(p *ebpf.ProgramSpec, k *Kernel) (*ebpf.Program, error) {
	for i := range p.Instructions {
		if ins := &p.Instructions[i]; ins.IsLoadFromMap() {
			if err := ins.AssociateMap(s.maps[ins.Reference()]); err != nil {
				return nil, fmt.Errorf("link %s: %w", p.Name, err)
			}
		}
	}
	// Only a collection can be given the BTF that has been read already.
	c, err := ebpf.NewCollectionWithOptions(
		&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{p.Name: p}},
		ebpf.CollectionOptions{Cache: k.cache, Programs: ebpf.ProgramOptions{KernelTypes: k.Types}})
	if err != nil {
		return nil, err
	}
	return c.Programs[p.Name], nil
}

// choosePrograms drops those that are not needed: each costs time to verify.
func (s *Session) choosePrograms(spec *ebpf.CollectionSpec, plans *plan.Set, k *Kernel) {
	o := &s.opts
	if o.glance {
		maps.DeleteFunc(spec.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return name != bpfProgAdopt })
		return
	}
	uring := k.UringSubmit != "" && slices.ContainsFunc(plans.Uring[:], func(c plan.Call) bool { return c.Flags&plan.Selected != 0 })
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
	spec.Maps[bpfMapScratches].MaxEntries = 1 + uint32(l.cpus)*l.scratchWriters
	spec.Maps[bpfMapScratches].ValueSize = scratchHeader + l.recordLimit + plan.MaxCopy + itemSlack
	spec.Maps[bpfMapThreads].MaxEntries = uint32(max(minThreads, 2*threadsOnMachine()))
	spec.Maps[bpfMapTargetRequests].MaxEntries = uint32(1 + len(s.requests()))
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
	shared, err := mmapArray[bpfSharedState](s, bpfMapShared, 1)
	if err != nil {
		return err
	}
	s.shared = &shared[0]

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
	for name := range s.programs {
		if !strings.HasPrefix(name, "on_") {
			continue
		}
		if err := s.attachHook(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) attachHook(name string) error {
	l, err := link.AttachTracing(link.TracingOptions{Program: s.programs[name], AttachType: ebpf.AttachTraceRawTp})
	if err != nil {
		return fmt.Errorf("attach %s: %w", name, err)
	}
	s.hooks[name] = l
	return nil
}
