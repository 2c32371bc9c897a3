package decode

import (
	"slices"
	"sync"

	"sysreel/internal/abi"
)

// registerLayouts are the structs of ptrace's register sets.
type registerLayouts struct{ amd64, i386, arm64, fxsave, fpsimd *kind }

var registerSets = sync.OnceValue(func() registerLayouts {
	x16, x32, x64 := hex(u16), hex(u32), hex(u64)
	return registerLayouts{
		amd64: structure(each(x64, "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base gs_base ds es fs gs")),
		i386:  structure(each(x32, "ebx ecx edx esi edi ebp eax xds xes xfs xgs orig_eax eip xcs eflags esp xss")),
		arm64: structure(append(fields{{"regs", inline(x64, 31)}}, each(x64, "sp pc pstate")...)),
		fxsave: structure(slices.Concat(each(x16, "cwd swd ftw fop"), each(x64, "rip rdp"), each(x32, "mxcsr mxcr_mask"),
			fields{{"st_space", inline(x32, 32)}, {"xmm_space", inline(x32, 64)}, {"padding", inline(x32, 24)}})),
		fpsimd: structure(fields{{"vregs", inline(octets(16), 32)}, {"fpsr", x32}, {"fpcr", x32}, {"", pad(8)}}),
	}
})

// registerLayout returns the struct of a register set of that size, or nil. The layout is that
// of the tracee, of which only the size tells. So a set that the tracer's buffer may have cut
// has none, unless it has the size of the tracer's own.
func (d *Decoder) registerLayout(size uint64) *kind {
	const general, floating = 1, 2
	sets, arm := registerSets(), d.abi == abi.ARM64
	given := bytesAt(&d.call.In, d.get("data"), memoryRange.size(d.abi))
	hadRoom := word(given[len(given)/2:]) > size
	switch set := uint32(d.get("addr")); {
	case set == general && arm && size == 272:
		return sets.arm64
	case set == floating && arm && size == 528:
		return sets.fpsimd
	case arm:
	case set == general && size == 216:
		return sets.amd64
	case set == general && size == 68 && (hadRoom || d.abi == abi.I386):
		return sets.i386
	case set == floating && size == 512:
		return sets.fxsave
	}
	return nil
}

// registerCases are ptrace's requests that move registers and other structs.
func registerCases() []*record {
	const largestLayout = 528
	contents := blob(by("iov_len"), largestLayout, func(d *Decoder, v datum) {
		if k := d.registerLayout(v.size); k != nil {
			k.show(d, v)
		} else {
			d.showBytes(v)
		}
	})
	vector := structure(fields{{"iov_base", follow(contents)}, {"iov_len", ulong}})
	set := refined("addr", rawArg, enum(u32, abi.RegisterSets))
	data := func(plain, k *kind) *kind { return refined("data", plain, k).kind }

	// These requests use the layout of the tracer, whatever the tracee is.
	sets := registerSets()
	general := sets.amd64.except(abi.I386, sets.i386)
	floating := sets.fxsave.except(abi.I386, structure(append(each(hex(u32), "cwd swd twd fip fcs foo fos"), field{"st_space", inline(hex(u32), 20)})))

	call := fields{{"nr", u64}, {"args", inline(hex(u64), 6)}}
	stop := func(labels, name string, f fields) *record {
		return is(labels, fields{{"", pad(3)}, {"arch", enum(u32, abi.SignalArches)}, {"instruction_pointer", hex(u64)}, {"stack_pointer", hex(u64)}, {name, structure(f).packed()}})
	}
	syscallInfo := union(fields{{"op", enum(u8, abi.SyscallStops)}}, "op", abi.SyscallStops,
		stop("PTRACE_SYSCALL_INFO_NONE", "", nil),
		stop("PTRACE_SYSCALL_INFO_ENTRY", "entry", call),
		stop("PTRACE_SYSCALL_INFO_EXIT", "exit", fields{{"rval", i64}, {"is_error", u8}}),
		stop("PTRACE_SYSCALL_INFO_SECCOMP", "seccomp", slices.Concat(call, fields{{"ret_data", u32}})))
	rseq := structure(fields{{"rseq_abi_pointer", pointer64}, {"rseq_abi_size", u32}, {"signature", hex(u32)}, {"flags", hex(u32)}})
	peeked := structure(fields{{"off", u64}, {"flags", flags(u32, abi.PeekFlags)}, {"nr", i32}})
	filled := func(k *kind) *kind { return data(ptr, out(sized(k, byResult.atMost("addr")))) }

	return []*record{
		is("PTRACE_GETREGSET", traced(set.kind, data(inout(memoryRange), answered(memoryRange, vector)))),
		is("PTRACE_SETREGSET", traced(set.kind, data(in(memoryRange), in(vector)))),
		is("PTRACE_GETREGS", traced(ptr, data(ptr, out(general)))),
		is("PTRACE_SETREGS", traced(ptr, data(ptr, in(general)))),
		is("PTRACE_GETFPREGS", traced(ptr, data(ptr, out(floating)))),
		is("PTRACE_SETFPREGS", traced(ptr, data(ptr, in(floating)))),
		is("PTRACE_GET_SYSCALL_INFO", traced(ulong, filled(syscallInfo))),
		is("PTRACE_GET_RSEQ_CONFIGURATION", traced(refined("addr", ptr, ulong).kind, filled(rseq))),
		is("PTRACE_PEEKSIGINFO", traced(refined("addr", ptr, in(peeked)).kind, data(ptr, out(array(siginfo, byResult))))),
	}
}
