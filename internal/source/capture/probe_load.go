package capture

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"

	"sysreel/internal/probe/fetch"
	"sysreel/internal/source/wire"
)

const (
	// A slot is taken for as long as its thread is preempted or asleep in a hit,
	// so there are as many as fit in spareSlotBytes, beside one for each CPU.
	spareSlotBytes     = 8 << 20
	minSpare, maxSpare = 32, 1024

	maxHitValues = 128 << 10
	// maxCalls is how many calls can be under way and still get a duration.
	maxCalls = 1 << 16

	pageSize = 4096 // PAGE

	// atUprobes is at_uprobe as a multi-uprobe's program.
	atUprobes = "at_uprobes"
	// ownPrefix tells the maps of probe.c from those of trace.c that have their names.
	ownPrefix = "probe:"
)

// addProbePrograms makes the maps of probe.c, and adds the programs that the
// sites need to those of trace.c, whose constants those are.
func (s *Session) addProbePrograms(to *ebpf.CollectionSpec, values map[string]any, k *Kernel, l layout) error {
	spec, err := loadProbe()
	if err != nil {
		return err
	}
	traps, steps := s.opts.Probes.traps()
	s.prober = newProber(s, traps, k)

	o := &s.opts
	valueBytes, copyLimit := 0, max(pageSize, 8*o.Stacks.KernelFrames)
	for i := range o.Probes.Sites {
		plan := &o.Probes.Sites[i].Plan
		valueBytes, copyLimit = max(valueBytes, plan.Size), max(copyLimit, plan.Largest)
	}
	stacks := o.Stacks.UserBytes + 8*(o.Stacks.UserFrames+o.Stacks.KernelFrames) + 2*itemSlack + o.Stacks.runtimeRoom()
	recordLimit := wire.HitSize + min(valueBytes, maxHitValues) + stacks
	buffer := int(bufferSize(uint32(recordLimit)))
	scratchSize := buffer + int(spec.Maps[probeMapScratches].ValueSize)
	slots := l.cpus + min(max(spareSlotBytes/scratchSize, minSpare), maxSpare)

	keeps := slices.ContainsFunc(traps, func(t *trap) bool { return t.row.Flags&siteKeeps != 0 })
	values = maps.Clone(values)
	values[probeVarKeepsArguments] = keeps
	maps.Copy(values, map[string]any{
		probeVarRecordLimit:  uint32(recordLimit),
		probeVarBufferSize:   uint32(buffer),
		probeVarArenaLimit:   uint32(slots * buffer),
		probeVarCpuRingSize:  uint32(0),
		probeVarCopyLimit:    uint32(copyLimit),
		probeVarSlotCount:    uint32(slots),
		probeVarIdleIsTarget: o.Wide && !o.Selective(),
		probeVarWithCgroup:   o.withCgroup(),
	})
	if err := s.createConstants(ownPrefix, spec, values); err != nil {
		return err
	}

	sizeArena(spec.Maps[arenaMap], uint32(slots*buffer), uint32(copyLimit), uint32(buffer))
	calls, kept := 1, 1
	if keeps {
		kept = maxCalls
	}
	if slices.ContainsFunc(traps, func(t *trap) bool { return t.Return }) {
		calls = maxCalls
	}
	for name, entries := range map[string]int{
		arenaMap: 1, probeMapScratches: slots, probeMapSlots: slots, probeMapOpenCalls: calls,
		probeMapSites: len(traps), probeMapFetches: len(steps) + 1, probeMapKeptCalls: kept,
	} {
		m := spec.Maps[name]
		m.Key, m.Value, m.MaxEntries = nil, nil, uint32(entries)
		created, err := ebpf.NewMap(m)
		if err != nil {
			return fmt.Errorf("create %s: %w", name, err)
		}
		s.maps[ownPrefix+name] = created
	}
	if err := s.fillProbeMaps(traps, steps, slots); err != nil {
		return err
	}
	for _, t := range traps {
		if name := s.prober.program(t); to.Programs[name] == nil {
			to.Programs[name] = s.probeProgram(spec, name)
		}
	}
	return nil
}

func (s *Session) fillProbeMaps(traps []*trap, steps []fetch.Step, slots int) error {
	rows, err := mmapArray[probeSite](s, ownPrefix+probeMapSites, len(traps))
	if err != nil {
		return err
	}
	for i, t := range traps {
		rows[i] = t.row
	}
	fetches, err := mmapArray[fetch.Step](s, ownPrefix+probeMapFetches, len(steps)+1)
	if err != nil {
		return err
	}
	copy(fetches, steps)
	s.prober.slots, err = mmapArray[probeSlot](s, ownPrefix+probeMapSlots, slots)
	return err
}

// probeProgram returns a program that refers to the session's maps.
func (s *Session) probeProgram(spec *ebpf.CollectionSpec, name string) *ebpf.ProgramSpec {
	var p *ebpf.ProgramSpec
	if name == atUprobes {
		p = spec.Programs[probeProgAtUprobe].Copy()
		p.AttachType = ebpf.AttachTraceUprobeMulti
	} else {
		p = spec.Programs[name].Copy()
	}
	for i, ins := range p.Instructions {
		if own := ownPrefix + ins.Reference(); ins.IsLoadFromMap() && s.maps[own] != nil {
			p.Instructions[i] = ins.WithReference(own)
		}
	}
	return p
}
