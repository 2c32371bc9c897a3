package filter

import (
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"sysreel/internal/host/priority"
)

// Owners tells whose task each CPU runs, for the filters on uid and gid that are
// evaluated outside the kernel: a sample has no room for those.
//
// It writes a notice to a PERF_COUNT_SW_BPF_OUTPUT event of the CPU whenever the
// answer changes, which it checks at each switch of tasks and each return from a
// syscall. The notice's raw data is two words, each a gid above a uid: that of the
// thread which wrote it, and that of any other until the next notice.
type Owners struct {
	outputs  *ebpf.Map
	onReturn *ebpf.Program
	held     []io.Closer
}

// WatchOwners attaches to raw tracepoints, where no other tracer is affected.
func (k *Kernel) WatchOwners() (*Owners, error) {
	o := &Owners{}
	if err := o.attach(k); err != nil {
		o.Close()
		return nil, fmt.Errorf("watch the users of tasks: %w", err)
	}
	return o, nil
}

func (o *Owners) attach(k *Kernel) error {
	cred, credErr := k.offsetOf("task_struct.cred")
	uid, uidErr := k.offsetOf("cred.uid")
	gid, gidErr := k.offsetOf("cred.gid")
	err := errors.Join(credErr, uidErr, gidErr)
	if err != nil {
		return err
	}
	if o.outputs, err = ebpf.NewMap(&ebpf.MapSpec{Name: "sysreel_notices", Type: ebpf.PerfEventArray}); err != nil {
		return err
	}
	o.held = append(o.held, o.outputs)
	last, err := ebpf.NewMap(&ebpf.MapSpec{Name: "sysreel_owners", Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: 16, MaxEntries: 1})
	if err != nil {
		return err
	}
	o.held = append(o.held, last)

	for _, hook := range []string{"sched_switch", "sys_exit"} {
		var a assembler
		a.emit(
			asm.Mov.Reg(asm.R6, asm.R1),
			asm.FnGetCurrentUidGid.Call(),
			asm.StoreMem(asm.RFP, noticeAt, asm.R0, asm.DWord), asm.StoreMem(asm.RFP, noticeAt+8, asm.R0, asm.DWord),
		)
		if hook == "sched_switch" {
			const next = 2 * 8 // its third argument
			a.emit(asm.LoadMem(asm.R3, asm.R6, next, asm.DWord))
			a.readKernel(scratch, cred, 8)
			for i, offset := range []int32{uid, gid} {
				a.emit(asm.LoadMem(asm.R3, asm.RFP, scratch, asm.DWord))
				a.readKernel(noticeAt+8+4*int16(i), offset, 4)
			}
		}
		a.notify(last, o.outputs)
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "sysreel_owner", Type: ebpf.RawTracepoint, Instructions: a.code, License: license})
		if err != nil {
			return err
		}
		o.held, o.onReturn = append(o.held, program), program
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: hook, Program: program})
		if err != nil {
			return err
		}
		o.held = append(o.held, attached)
	}
	return nil
}

// noticeAt is where on its stack a program makes a notice.
const noticeAt = -16

// notify writes the notice unless it is the one in last. That is kept inverted,
// so that zeros stand for none, as at first and after a notice that was lost.
func (a *assembler) notify(last, outputs *ebpf.Map) {
	a.emit(
		asm.StoreImm(asm.RFP, scratch, 0, asm.Word),
		asm.LoadMapPtr(asm.R1, last.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, int32(scratch)),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "done"),
		asm.Mov.Reg(asm.R7, asm.R0),

		asm.LoadMem(asm.R8, asm.RFP, noticeAt, asm.DWord), asm.Xor.Imm(asm.R8, -1),
		asm.LoadMem(asm.R9, asm.RFP, noticeAt+8, asm.DWord), asm.Xor.Imm(asm.R9, -1),
		asm.LoadMem(asm.R1, asm.R7, 0, asm.DWord), asm.JNE.Reg(asm.R1, asm.R8, "write"),
		asm.LoadMem(asm.R1, asm.R7, 8, asm.DWord), asm.JEq.Reg(asm.R1, asm.R9, "done"),

		asm.Mov.Reg(asm.R1, asm.R6).WithSymbol("write"),
		asm.LoadMapPtr(asm.R2, outputs.FD()),
		asm.LoadImm(asm.R3, unix.BPF_F_CURRENT_CPU, asm.DWord),
		asm.Mov.Reg(asm.R4, asm.RFP), asm.Add.Imm(asm.R4, noticeAt),
		asm.Mov.Imm(asm.R5, 16),
		asm.FnPerfEventOutput.Call(),
		asm.JEq.Imm(asm.R0, 0, "keep"),
		asm.Mov.Imm(asm.R8, 0), asm.Mov.Imm(asm.R9, 0),

		asm.StoreMem(asm.R7, 0, asm.R8, asm.DWord).WithSymbol("keep"), asm.StoreMem(asm.R7, 8, asm.R9, asm.DWord),
		asm.Mov.Imm(asm.R0, 0).WithSymbol("done"), asm.Return(),
	)
}

// WriteTo sends a CPU's notices to an event that is enabled, and has the first
// one written.
func (o *Owners) WriteTo(cpu, event int) error {
	err := priority.ForMaps(func() error { return o.outputs.Put(uint32(cpu), uint32(event)) })
	if err == nil {
		_, err = o.onReturn.Run(&ebpf.RunOptions{CPU: uint32(cpu), Flags: unix.BPF_F_TEST_RUN_ON_CPU})
	}
	if err != nil {
		return fmt.Errorf("watch the users of CPU %d: %w", cpu, err)
	}
	return nil
}

// Close detaches.
func (o *Owners) Close() {
	for _, c := range o.held {
		_ = c.Close()
	}
}
