package filter

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"sysreel/internal/host/priority"
)

// license lets a program call the helpers that read the kernel's memory.
const license = "Dual MIT/GPL"

// Program is a filter in the kernel. It runs for the samples of the perf events
// that it is attached to, and for no other user of the same counter.
type Program struct {
	program *ebpf.Program
	dropped *ebpf.Map
	next    *ebpf.Map // or nil
}

// Load compiles a filter that reads only Visible fields. The event must sample
// each of those that a sample can hold.
func (k *Kernel) Load(e *Expr) (*Program, error) { return k.LoadBefore(e, -1) }

// LoadBefore is Load for a program that hands the samples which it keeps to another, unless
// the descriptor of that is -1. An event can have only one program.
func (k *Kernel) LoadBefore(e *Expr, next int) (*Program, error) {
	dropped, err := ebpf.NewMap(&ebpf.MapSpec{Name: "sysreel_dropped", Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return nil, fmt.Errorf("load filter: %w", err)
	}
	var a assembler
	a.emit(asm.Mov.Reg(asm.R6, asm.R1))
	for f := range numFields {
		if e.Fields().Has(f) {
			k.fetch(&a, f)
		}
	}
	a.branch(e, "keep", "drop")
	a.emit(asm.Mov.Reg(asm.R1, asm.R6).WithSymbol("keep"))
	p := &Program{dropped: dropped}
	if next >= 0 {
		p.next, err = ebpf.NewMap(&ebpf.MapSpec{Name: "sysreel_next", Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: 1})
		if err == nil {
			err = priority.ForMaps(func() error { return p.next.Put(uint32(0), uint32(next)) })
		}
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("load filter: %w", err)
		}
		a.emit(asm.LoadMapPtr(asm.R2, p.next.FD()), asm.Mov.Imm(asm.R3, 0), asm.FnTailCall.Call())
	}
	a.emit(
		asm.Mov.Imm(asm.R0, 1), asm.Return(),

		asm.StoreImm(asm.RFP, scratch, 0, asm.Word).WithSymbol("drop"),
		asm.LoadMapPtr(asm.R1, dropped.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, int32(scratch)),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "done"),
		// The kernel never runs one such program inside another.
		asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord), asm.Add.Imm(asm.R1, 1), asm.StoreMem(asm.R0, 0, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R0, 0).WithSymbol("done"), asm.Return(),
	)
	p.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{Name: "sysreel_filter", Type: ebpf.PerfEvent, Instructions: a.code, License: license})
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("load filter: %w", err)
	}
	return p, nil
}

// fetch fills a field's slot. R6 has the context.
func (k *Kernel) fetch(a *assembler, f Field) {
	if offset, ok := k.inData[f]; ok {
		a.emit(asm.Mov.Reg(asm.R3, asm.R6))
		a.readKernel(scratch, k.data, 8)
		a.emit(asm.LoadMem(asm.R3, asm.RFP, scratch, asm.DWord))
		a.readKernel(slot(f), offset, 8)
		return
	}
	low, high := asm.Mov.Reg32(asm.R0, asm.R0), asm.RSh.Imm(asm.R0, 32)
	ip, period := contextOffsets()
	a.emit(map[Field]asm.Instructions{
		IP:     {asm.LoadMem(asm.R0, asm.R6, ip, asm.DWord)},
		Period: {asm.LoadMem(asm.R0, asm.R6, period, asm.DWord)},
		PID:    {asm.FnGetCurrentPidTgid.Call(), high},
		TID:    {asm.FnGetCurrentPidTgid.Call(), low},
		UID:    {asm.FnGetCurrentUidGid.Call(), low},
		GID:    {asm.FnGetCurrentUidGid.Call(), high},
		CPU:    {asm.FnGetSmpProcessorId.Call()},
		Cgroup: {asm.FnGetCurrentCgroupId.Call()},
	}[f]...)
	a.emit(asm.StoreMem(asm.RFP, slot(f), asm.R0, asm.DWord))
}

// FD returns the descriptor to pass to PERF_EVENT_IOC_SET_BPF.
func (p *Program) FD() int { return p.program.FD() }

// Dropped returns how many samples the filter has rejected. While the count is
// being read, the kernel drops this CPU's samples without running the program.
func (p *Program) Dropped() (sum uint64, err error) {
	var counts []uint64
	if err := priority.ForMaps(func() error { return p.dropped.Lookup(uint32(0), &counts) }); err != nil {
		return 0, fmt.Errorf("count filtered samples: %w", err)
	}
	for _, n := range counts {
		sum += n
	}
	return sum, nil
}

// Close unloads the program once no event has it.
func (p *Program) Close() {
	_ = p.program.Close()
	_ = p.next.Close()
	_ = p.dropped.Close()
}
