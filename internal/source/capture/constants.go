package capture

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"

	"sysreel/internal/decode/plan"
	"sysreel/internal/host/priority"
	"sysreel/internal/symbol/python"
)

const constantsMap = ".rodata"

// constants turns the options into those of the programs, by name. The verifier
// removes the code that those rule out, so an option that is off costs nothing.
func (s *Session) constants(spec *ebpf.CollectionSpec, plans *plan.Set, k *Kernel) (map[string]any, error) {
	o, l := &s.opts, &s.layout
	dev, inode, err := pidNamespace()
	if err != nil {
		return nil, err
	}
	ops := make([]plan.Op, spec.Variables[bpfVarOps].Size()/uint32(unsafe.Sizeof(plan.Op{})))
	if copy(ops, plans.Ops) < len(plans.Ops) {
		return nil, fmt.Errorf("capture plans have %d steps; there is room for %d", len(plans.Ops), len(ops))
	}
	var calls []bpfPlan
	for _, c := range slices.Concat(plans.Native[:], plans.Compat[:], plans.Uring[:], []plan.Call{plans.Unknown}) {
		success, failure := plans.Exits(c)
		calls = append(calls, bpfPlan{Entry: c.Entry, OnSuccess: success, OnError: failure, Args: c.Args, Flags: uint8(c.Flags)})
	}
	var pipes [8]uint64
	copy(pipes[:], o.Pipes)
	names, summary := cmp.Or(o.Names, &Names{}), cmp.Or(o.Summary, &Summary{})

	return map[string]any{
		bpfVarOps:            bytesOf(ops),
		bpfVarPlans:          bytesOf(calls),
		bpfVarPayloads:       o.Payloads,
		bpfVarSharedRingSize: l.sharedRing,
		bpfVarCpuRingSize:    uint32(l.cpuRing),
		bpfVarArenaLimit:     l.arenaLimit(),
		bpfVarBufferSize:     l.bufferSize(),
		bpfVarThreadMask:     l.threads - 1,
		bpfVarRecordLimit:    l.recordLimit,
		bpfVarScratchWriters: l.scratchWriters,
		bpfVarHasCast:        k.Cast,
		bpfVarCompleteHasCqe: k.completeHasCQE,

		bpfVarClassicCalls:  s.Hooks.SafeCalls,
		bpfVarClassicOthers: s.Hooks.SafeOthers,
		bpfVarClassicRename: s.Hooks.classic(bpfProgOnRename),

		bpfVarPidnsDev:         dev,
		bpfVarPidnsInode:       inode,
		bpfVarWide:             o.Wide,
		bpfVarInherit:          o.Inherit,
		bpfVarTraceCommand:     !o.Named(),
		bpfVarNoticing:         o.Notices,
		bpfVarCountingChildren: o.Probes.perProcess(),
		bpfVarAnnouncing:       o.Announce,
		// A machine's idle threads are noise, and one that sleeps is on no CPU.
		bpfVarSnapshots: (o.Named() || o.Selective()) && !o.holds() && len(o.CPUs) == 0 && o.Delay == 0,

		bpfVarScoped:      o.Selective() || len(o.Excluded)+len(o.Pipes) > 0,
		bpfVarTracePipes:  bytesOf(pipes[:]),
		bpfVarByUid:       o.UID != nil,
		bpfVarScopeUid:    *cmp.Or(o.UID, new(uint32)),
		bpfVarByCgroup:    o.byCgroup(),
		bpfVarProvisional: o.Provisional,
		bpfVarWithCgroup:  o.withCgroup(),
		bpfVarNameStart:   names.start,
		bpfVarNameStars:   names.stars,
		bpfVarNameAccept:  names.accept,
		bpfVarNameSteps:   bytesOf(names.steps[:]),

		bpfVarHolding:      o.holds(),
		bpfVarWantSuccess:  !o.Filter.Failure && len(o.Filter.Errnos) == 0,
		bpfVarWantedErrors: bytesOf(o.Filter.errors()),
		bpfVarMinDuration:  uint64(o.Filter.MinDuration),

		bpfVarGrouping:     uint32(summary.By),
		bpfVarTallying:     summary.Calls,
		bpfVarTallyErrors:  summary.Errnos,
		bpfVarTallyBuckets: summary.Buckets,

		bpfVarExplaining: o.Evidence,
		bpfVarOwnMountNs: o.ownMountNamespace(),

		bpfVarKernelFrames: uint32(o.Stacks.KernelFrames),
		bpfVarUserFrames:   uint32(o.Stacks.UserFrames),
		bpfVarStackBytes:   uint32(o.Stacks.UserBytes),

		bpfVarRuntimeFrames: uint32(o.Stacks.RuntimeFrames),
		bpfVarPythonLayouts: bytesOf(python.Layouts[:]),
	}, nil
}

// createConstants makes the map of an object's constants, whose name has that prefix.
func (s *Session) createConstants(prefix string, spec *ebpf.CollectionSpec, values map[string]any) error {
	m := spec.Maps[constantsMap]
	contents := make([]byte, m.ValueSize)
	for name, variable := range spec.Variables {
		if variable.SectionName != constantsMap {
			continue
		}
		if err := variable.Set(values[name]); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
		copy(contents[variable.Offset:], variable.Value)
	}
	m.Key, m.Value, m.Contents = nil, nil, []ebpf.MapKV{{Key: uint32(0), Value: contents}}
	var created *ebpf.Map
	if err := priority.ForMaps(func() (err error) { created, err = ebpf.NewMap(m); return err }); err != nil {
		return fmt.Errorf("create the constants: %w", err)
	}
	s.maps[prefix+constantsMap] = created
	if prefix == "" {
		s.constantBytes = contents
	}
	return nil
}

// errors returns a bit for each errno that passes.
func (f *Filter) errors() []uint64 {
	bits := make([]uint64, 4096/64)
	for _, errno := range f.Errnos {
		bits[errno/64] |= 1 << (errno % 64)
	}
	if len(f.Errnos) == 0 && !f.Success {
		for i := range bits {
			bits[i] = ^uint64(0)
		}
	}
	return bits
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}
