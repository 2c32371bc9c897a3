package decode

import "sysreel/internal/abi"

var (
	capability          = enum(ulong, abi.Capabilities)
	dumpMode            = enum(ulong, abi.DumpModes)
	secureBits          = flags(ulong, abi.SecureBits)
	speculationFeature  = enum(ulong, abi.SpeculationFeatures)
	speculationControls = flags(ulong, abi.SpeculationControls)

	// The kernel takes 15 bytes of a thread's name, with or without a NUL.
	threadName = cstring(0, func(*Options) int { return 15 })
	// mustBeZero is an argument that the option does not use but checks.
	mustBeZero = hex(ulong)
)

// optionArgs names the arguments that follow an option.
func optionArgs(kinds ...*kind) args {
	a := make(args, len(kinds))
	for i, k := range kinds {
		a[i] = field{argNames[i], k}
	}
	return a
}

// reservedArgs are arguments that must be 0. They are shown if any is not.
func reservedArgs(names string) args { return each(mustBeZero.showIf(anySet(names)), names) }

func rarePrctlCases() []*record {
	one := func(plain, k *kind) args { return args{refined("arg2", plain, k)} }
	zero, givenInt := mustBeZero, out(i32)
	noArgs := refinedArgs(zero, zero, zero, zero)
	only := func(k *kind) args { return refinedArgs(k, zero, zero, zero) }
	counter, unaligned, endian := enum(u32, abi.TimestampCounterModes), flags(u32, abi.UnalignedModes), enum(u32, abi.EndianModes)
	policy, keys, tagging := enum(ulong, abi.MachineCheckPolicies), flags(ulong, abi.PointerKeys), flags(ulong, abi.TaggedAddressFlags)
	writeExecute, shadowStack := flags(ulong, abi.WriteExecuteFlags), flags(ulong, abi.ShadowStackStatus)
	coreArgs := func(last *kind) args {
		return refinedArgs(enum(u32, abi.CoreSchedulingOps), i32, enum(u32, abi.CoreSchedulingScopes), last)
	}
	return []*record{
		is("PR_SET_TIMING", one(ulong, enum(ulong, abi.TimingModes))),
		is("PR_SET_TSC", one(u32, counter)),
		is("PR_GET_TSC", one(givenInt, out(counter))),
		is("PR_SET_UNALIGN", one(rawArg, unaligned)),
		is("PR_GET_UNALIGN", one(givenInt, out(unaligned))),
		is("PR_SET_ENDIAN", one(rawArg, endian)),
		is("PR_GET_ENDIAN", one(givenInt, out(endian))),
		is("PR_MCE_KILL", refinedArgs(enum(ulong, abi.MachineCheckOps), rawArg, zero, zero)).on("arg2", abi.MachineCheckOps,
			is("PR_MCE_KILL_SET", refinedArgs(rawArg, policy, zero, zero)[1:])),
		is("PR_MCE_KILL_GET", noArgs).explained(i32, "", policy),
		is("PR_PAC_RESET_KEYS", only(keys)),
		is("PR_PAC_SET_ENABLED_KEYS", refinedArgs(keys, keys, zero, zero)),
		is("PR_PAC_GET_ENABLED_KEYS", noArgs).explained(hex(u32), "", keys).ifNonzero(),
		is("PR_SET_TAGGED_ADDR_CTRL", only(tagging)),
		is("PR_GET_TAGGED_ADDR_CTRL", noArgs).explained(hex(u32), "", tagging).ifNonzero(),
		is("PR_SET_SYSCALL_USER_DISPATCH", refinedArgs(enum(ulong, abi.DispatchModes), rawArg, rawArg, ptr)),
		is("PR_SCHED_CORE", coreArgs(ptr)).on("arg2", abi.CoreSchedulingOps, is("PR_SCHED_CORE_GET", coreArgs(out(hex(u64)))[1:])),
		is("PR_SET_MDWE", only(writeExecute)),
		is("PR_GET_MDWE", noArgs).explained(hex(u32), "", writeExecute).ifNonzero(),
		is("PR_GET_AUXV", refinedArgs(out(array(structure(fields{{"a_type", ulong}, {"a_val", rawArg}}), byResult.atMost("arg3").inBytes())), ulong, zero, zero)),
		is("PR_SET_SHADOW_STACK_STATUS PR_LOCK_SHADOW_STACK_STATUS", only(shadowStack)),
		is("PR_GET_SHADOW_STACK_STATUS", only(out(shadowStack))),
		is("PR_TIMER_CREATE_RESTORE_IDS", only(enum(ulong, abi.TimerRestoreOps))),
		is("PR_RSEQ_SLICE_EXTENSION", refinedArgs(enum(ulong, abi.SliceExtensionOps), rawArg, zero, zero)),
	}
}

var prctlCalls = []*row{
	sys("prctl", append(args{{"option", enum(u32, abi.PrctlOptions)}}, each(hex(ulong), "arg2 arg3 arg4 arg5")...)).on("option", abi.PrctlOptions,
		is("PR_SET_NAME", optionArgs(threadName)),
		is("PR_GET_NAME", optionArgs(out(chars(16)))),
		is("PR_SET_PDEATHSIG", optionArgs(longSignal)),
		is("PR_GET_PDEATHSIG", optionArgs(out(signal))),
		is("PR_SET_DUMPABLE", optionArgs(dumpMode)),
		is("PR_GET_DUMPABLE", nil).explained(i32, "", dumpMode),
		is("PR_GET_KEEPCAPS PR_GET_SECCOMP PR_GET_TIMERSLACK PR_GET_TIMING PR_TASK_PERF_EVENTS_DISABLE PR_TASK_PERF_EVENTS_ENABLE", nil),
		is("PR_SET_KEEPCAPS PR_SET_TIMERSLACK PR_SET_CHILD_SUBREAPER", optionArgs(ulong)),
		is("PR_GET_CHILD_SUBREAPER PR_GET_FPEMU PR_GET_FPEXC", optionArgs(out(i32))),
		is("PR_SET_FPEMU PR_SET_FPEXC PR_SET_FP_MODE PR_SVE_SET_VL PR_SME_SET_VL", optionArgs(hex(ulong))),
		is("PR_GET_FP_MODE PR_SVE_GET_VL PR_SME_GET_VL", nil),
		is("PR_FUTEX_HASH", optionArgs(ulong, ulong, hex(ulong))).on("arg2", nil, is("2", nil)), // PR_FUTEX_HASH_GET_SLOTS
		is("PR_GET_TID_ADDRESS", optionArgs(out(ptr))),
		is("PR_SET_NO_NEW_PRIVS PR_SET_THP_DISABLE PR_SET_IO_FLUSHER PR_SET_MEMORY_MERGE", optionArgs(ulong, hex(ulong), mustBeZero, mustBeZero)),
		is("PR_SET_PTRACER", optionArgs(special(i32, abi.Ptracers))),

		is("PR_CAPBSET_READ PR_CAPBSET_DROP", optionArgs(capability)),
		is("PR_CAP_AMBIENT", optionArgs(enum(ulong, abi.AmbientOps), capability, mustBeZero, mustBeZero)).on("arg2", abi.AmbientOps,
			is("PR_CAP_AMBIENT_CLEAR_ALL", each(mustBeZero, "arg3 arg4 arg5"))),
		is("PR_SET_SECUREBITS", optionArgs(secureBits)),
		is("PR_GET_SECUREBITS", nil).explained(hex(u32), "", secureBits).ifNonzero(),
		is("PR_SET_SECCOMP", optionArgs(enum(ulong, abi.SeccompModes))).on("arg2", abi.SeccompModes,
			is("SECCOMP_MODE_FILTER", args{{"arg3", in(seccompProgram)}})),
		is("PR_GET_SPECULATION_CTRL", append(optionArgs(speculationFeature), reservedArgs("arg3 arg4 arg5")...)).
			explained(hex(u32), "", speculationControls),
		is("PR_SET_SPECULATION_CTRL", append(optionArgs(speculationFeature, speculationControls), reservedArgs("arg4 arg5")...)),

		is("PR_SET_VMA", optionArgs(enum(ulong, abi.VMAAttributes), ptr, ulong, hex(ulong))).on("arg2", abi.VMAAttributes,
			is("PR_SET_VMA_ANON_NAME", args{{"arg3", ptr}, {"arg4", ulong}, {"arg5", label}})),
		is("PR_SET_MM", optionArgs(enum(u32, abi.MemoryMapFields), hex(ulong), hex(ulong), mustBeZero)).on("arg2", abi.MemoryMapFields,
			is("PR_SET_MM_EXE_FILE", args{{"arg3", fd}, {"arg4", mustBeZero}, {"arg5", mustBeZero}}),
			is("PR_SET_MM_MAP", args{{"arg3", typedOfSize("prctl_mm_map", by("arg4"))}, {"arg4", ulong}, {"arg5", mustBeZero}})),
	).also(rarePrctlCases).in(groupCreds),

	sys("arch_prctl", args{{"option", enum(u32, abi.ArchPrctlOptions)}, {"arg2", hex(ulong)}}).on("option", abi.ArchPrctlOptions,
		is("ARCH_GET_FS ARCH_GET_GS", optionArgs(out(ptr))),
		is("ARCH_GET_CPUID ARCH_FORCE_TAGGED_SVA", nil),
		is("ARCH_GET_XCOMP_SUPP ARCH_GET_XCOMP_PERM ARCH_GET_XCOMP_GUEST_PERM ARCH_GET_UNTAG_MASK ARCH_SHSTK_STATUS", optionArgs(out(hex(u64)))),
		is("ARCH_GET_MAX_TAG_BITS", optionArgs(out(ulong))),
	),
}
