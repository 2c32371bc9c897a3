package capture

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sysreel/internal/decode/plan"
)

// arenaMap is the section of the arena, which is the only variable that is not constant.
const arenaMap = ".bss"

// load keeps two CPUs busy, since start-up time is mostly spent here: the maps
// are made while the kernel's BTF is read and the plans are compiled,
// and programs are verified side by side.
func (s *Session) load() error {
	var plans *plan.Set
	var planning errgroup.Group
	defer func() { _ = planning.Wait() }()
	planning.Go(func() error {
		_, err := Inspect()
		return err
	})
	planning.Go(func() (err error) {
		plans, err = s.opts.Plans(KernelTypes)
		return err
	})
	l, err := layoutHere(&s.opts)
	if err != nil {
		return err
	}
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	s.layout = l
	s.sizeMaps(spec, l)
	s.prepareTiming(spec, l)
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
	if !s.opts.snapshotsOnly {
		if s.Hooks, err = k.ChooseHooks(s.opts.Hooks); err != nil {
			return err
		}
	}
	for i := range s.cpus {
		if s.Hooks.Risk.Calls && !s.Hooks.SafeCalls {
			s.cpus[i].Skippable = 1
		}
	}
	if s.opts.byCgroup() {
		if err := s.SetCgroups(s.opts.Cgroups, nil, s.opts.NamedCgroups); err != nil {
			return err
		}
	}
	if err := planning.Wait(); err != nil {
		return err
	}
	values, err := s.constants(spec, plans, k)
	if err != nil {
		return err
	}
	s.addTimingConstants(values, k)
	if err := s.createConstants("", spec, values); err != nil {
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
	group.SetLimit(runtime.NumCPU())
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
	p.Instructions = prune(p.Instructions, s.constantBytes)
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
	if o.snapshotsOnly {
		maps.DeleteFunc(spec.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return name != bpfProgAdopt })
		return
	}
	uring := k.UringSubmit != "" && slices.ContainsFunc(plans.Uring[:], func(c plan.Call) bool { return c.Flags&plan.Selected != 0 })
	spec.Programs[bpfProgOnSubmit].AttachTo = k.UringSubmit
	for name, needed := range map[string]bool{
		bpfProgOnKill:      o.Launches || o.Notices,
		bpfProgOnCapable:   o.Evidence && k.namesCapabilities(),
		bpfProgOnExtack:    o.Evidence && k.HasTracepoint("netlink_extack"),
		bpfProgOnPrintk:    o.Evidence && k.HasTracepoint("console"),
		bpfProgAdopt:       o.Attaches(),
		bpfProgListPending: o.listsPending(),
		bpfProgOnSignal:    o.Notices,
		bpfProgOnRename:    o.Announce,
		bpfProgOnRuntime:   o.Summary != nil && o.Summary.Runtime,
		bpfProgOnSubmit:    uring,
		bpfProgOnRefused:   uring,
		bpfProgOnComplete:  uring,
		bpfProgOnOverflow:  uring,
	} {
		if !needed {
			delete(spec.Programs, name)
		}
	}
	for name, p := range spec.Programs {
		if s.Hooks.classic(name) {
			p.Type, p.AttachType, p.AttachTo = ebpf.TracePoint, ebpf.AttachNone, ""
		}
	}
}

// sizeArena makes room for all that the verifier thinks can be written past the limit.
func sizeArena(m *ebpf.MapSpec, limit, largestCopy, bufferSize uint32) {
	m.ValueSize, m.Contents = limit+max(largestCopy+overrun, bufferSize), nil
	m.Flags |= unix.BPF_F_MMAPABLE
}

func (s *Session) sizeMaps(spec *ebpf.CollectionSpec, l layout) {
	sizeArena(spec.Maps[arenaMap], l.arenaLimit(), plan.MaxCopy, l.bufferSize())
	spec.Maps[bpfMapSharedRing].MaxEntries = uint32(l.sharedRing)
	spec.Maps[bpfMapCpus].MaxEntries = uint32(l.cpus)
	spec.Maps[bpfMapScratches].MaxEntries = l.scratches()
	spec.Maps[bpfMapThreads].MaxEntries = l.threads
	spec.Maps[bpfMapThreadPlaces].MaxEntries = l.threads
	spec.Maps[bpfMapCgroups].MaxEntries = 1
	if s.opts.byCgroup() {
		// Each can take two keys, and the old ones stay until the new are in.
		spec.Maps[bpfMapCgroups].MaxEntries = 4 * MaxCgroups
	}
	spec.Maps[bpfMapTargetRequests].MaxEntries = uint32(1 + len(s.requests()))
	spec.Maps[bpfMapTallies].MaxEntries = 1
	if s.opts.Summary != nil {
		spec.Maps[bpfMapTallies].MaxEntries = maxTallies
	}
	if !s.opts.Evidence {
		delete(spec.Maps, bpfMapHearings)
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

	if s.threads, err = mmapArray[bpfThreadSlot](s, bpfMapThreads, int(l.threads)); err != nil {
		return err
	}
	if err := s.mapRings(l); err != nil {
		return err
	}
	if s.waker, err = newWaker(); err != nil {
		return err
	}
	return s.waker.watch([]int{s.maps[bpfMapSharedRing].FD()})
}
