package capture

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"

	"sysreel/internal/decode/plan"
)

const constantsMap = ".rodata"

// constants turns the options into those of the programs, by name. The verifier
// removes the code that those rule out, so an option that is off costs nothing.
func constants(spec *ebpf.CollectionSpec, o *Options, plans *plan.Set, k *Kernel, l layout) (map[string]any, error) {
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
	var cgroups [MaxCgroups]uint64
	copy(cgroups[:], o.Cgroups)
	var pipes [8]uint64
	copy(pipes[:], o.Pipes)
	names, summary := cmp.Or(o.Names, &Names{}), cmp.Or(o.Summary, &Summary{})

	return map[string]any{
		bpfVarOps:            bytesOf(ops),
		bpfVarPlans:          bytesOf(calls),
		bpfVarRingMask:       uint32(l.rings - 1),
		bpfVarRingSize:       l.ringSize,
		bpfVarRecordLimit:    l.recordLimit,
		bpfVarScratchWriters: l.scratchWriters,
		bpfVarHasCast:        k.Cast,
		bpfVarCompleteHasCqe: k.completeHasCQE,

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
		bpfVarCgroupCount: uint32(len(o.Cgroups)),
		bpfVarCgroupIds:   bytesOf(cgroups[:]),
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

		bpfVarKernelFrames: uint32(o.Stacks.KernelFrames),
		bpfVarUserFrames:   uint32(o.Stacks.UserFrames),
		bpfVarStackBytes:   uint32(o.Stacks.UserBytes),
	}, nil
}

func createConstants(spec *ebpf.CollectionSpec, values map[string]any) (*ebpf.Map, error) {
	for name, variable := range spec.Variables {
		if err := variable.Set(values[name]); err != nil {
			return nil, fmt.Errorf("set %s: %w", name, err)
		}
	}
	c, err := ebpf.NewCollection(&ebpf.CollectionSpec{
		Maps:      map[string]*ebpf.MapSpec{constantsMap: spec.Maps[constantsMap]},
		Variables: spec.Variables,
	})
	if err != nil {
		return nil, err
	}
	return c.Maps[constantsMap], nil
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
