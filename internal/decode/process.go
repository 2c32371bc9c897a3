package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

// Bits of clone's flags.
const (
	cloneSignal     = 0xff
	clonePidfd      = 0x1000
	cloneSetTLS     = 0x80000
	cloneParentTID  = 0x100000
	cloneChildTID   = 0x200000 | 0x1000000
	cloneIntoCgroup = 0x200000000
)

var (
	cloneFlags = flags(u64, abi.CloneFlags)

	cloneArguments = args{
		{"newsp", ptr.labeledAs("child_stack")},
		// The kernel takes only the lower half of the register.
		{"clone_flags", u32.shownBy(showCloneFlags).labeledAs("flags")},
		{"parent_tidptr", either("clone_flags", clonePidfd, out(fd), out(i32)).
			ifSet("clone_flags", clonePidfd|cloneParentTID).labeledAs("parent_tid").with(func(k *kind) { k.groups = 0 })},
		{"tls", ptr.except(abi.I386, in(userDesc)).ifSet("clone_flags", cloneSetTLS).labeled()},
		{"child_tidptr", ptr.ifSet("clone_flags", cloneChildTID).labeled()},
	}

	choosesIDs = anySet("set_tid set_tid_size")
	pointer64  = ptr.storedAs(alignedU64)
	cloneGiven = extensible(structure(fields{
		{"flags", cloneFlags}, {"pidfd", pointer64.ifSet("flags", clonePidfd)},
		{"child_tid", pointer64.ifSet("flags", cloneChildTID)}, {"parent_tid", pointer64.ifSet("flags", cloneParentTID)},
		{"exit_signal", signal.storedAs(u64)}, {"stack", pointer64}, {"stack_size", hex(u64)},
		{"tls", ptr.except(abi.I386, follow(userDesc)).storedAs(alignedU64).ifSet("flags", cloneSetTLS)},
		{"set_tid", either("set_tid_size", anyBit, follow(array(i32, by("set_tid_size"))), ptr).storedAs(u64).showIf(choosesIDs)},
		{"set_tid_size", u64.showIf(choosesIDs)},
		{"cgroup", fd.storedAs(u64).ifSet("flags", cloneIntoCgroup)},
	}), by("size"))
	// cloneFilled is the same struct, with only the pointers through which the kernel
	// writes.
	cloneFilled = structure(fields{
		{"flags", u64.hidden()}, {"pidfd", out(fd).storedAs(u64).ifSet("flags", clonePidfd)}, {"", pad(8)},
		{"parent_tid", out(i32).storedAs(u64).ifSet("flags", cloneParentTID)},
	})
	cloneArgs = in(cloneGiven).shownBy(showCloneArgs).capturedBy(func(p *planner, at place) {
		if p.exit {
			p.deref(cloneFilled, at, false)
		} else {
			p.deref(cloneGiven, at, true)
		}
	}).with(func(k *kind) { k.written, k.wrote, k.waits = true, cloneWrote, cloneWrites })
)

func showCloneFlags(d *Decoder, v datum) {
	d.names = d.names[:0]
	rest := cloneBits(d, v.n&^cloneSignal)
	if name := abi.SignalName(int32(v.n & cloneSignal)); name != "" {
		d.names = append(d.names, value.Name{Full: name})
	} else {
		rest |= v.n & cloneSignal
	}
	d.w.Flags(d.names, rest)
}

var cloneBits = anyOf(abi.CloneFlags)

func cloneWrote(d *Decoder) bool { return d.succeeded() && cloneWrites(d) }

func cloneWrites(d *Decoder) bool {
	return word(bytesAt(&d.call.In, d.get("uargs"), 8))&(clonePidfd|cloneParentTID) != 0
}

func showCloneArgs(d *Decoder, v datum) {
	switch entry := &d.call.In; {
	case !cloneWrote(d):
		d.showUnchanged(cloneGiven, v.n)
	case d.part == Written:
		d.showAt(entry, cloneFilled, v.n)
	default:
		d.w.BeginChange()
		d.showAt(entry, cloneGiven, v.n)
		d.w.Changed()
		d.showAt(entry, cloneFilled, v.n)
		d.w.EndChange()
	}
}

var (
	waitOptions = flags(u32, abi.WaitOptions)
	waitIDType  = enum(u32, abi.WaitIDTypes)
	waitStatus  = outIfPositive(u32.shownBy(showWaitStatus))
	ptraceEvent = enum(u32, abi.PtraceEvents)

	rusage = structure(append(fields{{"ru_utime", timeval}, {"ru_stime", timeval}}, each(long.verbose(),
		"ru_maxrss ru_ixrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap ru_inblock ru_oublock "+
			"ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw")...))
)

// waitedUsage is written only if waitid found a child, which under WNOHANG only its siginfo tells.
var waitedUsage = outWhen(rusage, func(d *Decoder) bool {
	const noHang = 1
	return d.get("options")&noHang == 0 || word(bytesAt(&d.call.Out, d.get("infop"), 4)) != 0
})

func showWaitStatus(d *Decoder, v datum) {
	const continued, stopped, core = 0xffff, 0x7f, 0x80
	w, low, high := d.w, v.n&0x7f, v.n>>8&0xff
	w.BeginStruct(value.WaitStatus)
	switch {
	case v.n == continued:
		w.Field("continued")
		w.Bool(true)
	case low == 0:
		w.Field("exited")
		w.Uint(high)
	case low == stopped:
		w.Field("stopped")
		w.Signal(int32(high))
		if event := v.n >> 16; event != 0 {
			w.Field("event")
			ptraceEvent.show(d, datum{n: event, b: v.b})
		}
	default:
		w.Field("signaled")
		w.Signal(int32(low))
		w.Field("core_dumped")
		w.Bool(v.n&core != 0)
	}
	w.EndStruct(false)
}

var (
	resource = enum(u32, abi.Rlimits)
	rlimit   = rlimitOf(ulong)
	rlimit64 = rlimitOf(u64)
)

func rlimitOf(k *kind) *kind {
	return structure(each(k.shownBy(func(d *Decoder, v datum) {
		switch {
		case v.n != ones(len(v.b)):
			d.w.Limit(v.n)
		case len(v.b) == 4 && d.w.Brief():
			d.w.Enum(value.Name{Full: "RLIM_INFINITY"})
		default:
			d.w.Limit(anyBit)
		}
	}), "rlim_cur rlim_max"))
}

const userDescSize = 16

var userDesc = octets(userDescSize).shownBy(func(d *Decoder, v datum) {
	d.w.BeginStruct(value.Plain)
	d.w.Field("entry_number")
	showInt(d, datumOf(v.b[:4]))
	d.w.Field("base_addr")
	d.w.Hex(word(v.b[4:8]))
	d.w.Field("limit")
	d.w.Hex(word(v.b[8:12]))
	bits := word(v.b[12:16])
	for _, f := range [...]struct {
		name  string
		width int
	}{{"seg_32bit", 1}, {"contents", 2}, {"read_exec_only", 1}, {"limit_in_pages", 1}, {"seg_not_present", 1}, {"useable", 1}} {
		d.w.Field(f.name)
		d.w.Uint(bits & (1<<f.width - 1))
		bits >>= f.width
	}
	d.w.EndStruct(false)
})

// reportEntry shows the entry that set_thread_area used.
func reportEntry(d *Decoder) {
	if b := bytesAt(&d.call.Out, d.get("u_info"), 4); len(b) == 4 {
		d.w.Label("entry_number=")
		showInt(d, datumOf(b))
	}
}

var processCalls = slices.Concat(inGroup(groupProcess, []*row{
	sys("fork", nil).flagged(plan.Forks),
	sys("vfork", nil).flagged(plan.Forks),
	sys("clone", cloneArguments).registers(1, 0, 2, 3, 4).flagged(plan.Forks),
	sys("clone", cloneArguments).registers(1, 0, 2, 4, 3).flagged(plan.Forks).only(abi.AMD64),
	sys("clone3", args{{"uargs", cloneArgs}, {"size", ulong}}).flagged(plan.Forks),
	sys("execve", args{{"filename", path}, {"argv", argv}, {"envp", envp}}).flagged(plan.Execs),
	sys("execveat", args{{"fd", dirFD}, {"filename", path}, {"argv", argv}, {"envp", envp}, {"flags", atFlags}}).flagged(plan.Execs),
	sys("exit", args{{"error_code", i32}}),
	sys("exit_group", args{{"error_code", i32}}),
	sys("waitpid", args{{"pid", i32}, {"stat_addr", waitStatus}, {"options", waitOptions}}),
	sys("wait4", args{{"upid", i32}, {"stat_addr", waitStatus}, {"options", waitOptions}, {"ru", outIfPositive(rusage)}}),
	sys("waitid", args{{"which", waitIDType}, {"upid", i32}, {"infop", out(waitInfo)}, {"options", waitOptions}, {"ru", waitedUsage}}).on("which", abi.WaitIDTypes,
		is("P_PIDFD", args{{"upid", fd}, {"infop", out(waitInfo)}, {"options", waitOptions}, {"ru", waitedUsage}}),
	),
}), inGroup(groupPure, alike("getpid getppid gettid getpgrp", nil)), alike("setsid rseq_slice_yield uprobe uretprobe", nil), []*row{
	sys("getpgid", args{{"pid", i32}}),
	sys("setpgid", args{{"pid", i32}, {"pgid", i32}}),
	sys("getsid", args{{"pid", i32}}),
	sys("pidfd_open", args{{"pid", i32}, {"flags", flags(u32, abi.PidfdFlags)}}).returns(fd),
	// fd belongs to another process, so it is not named.
	sys("pidfd_getfd", args{{"pidfd", fd}, {"fd", i32}, {"flags", hex(u32)}}).returns(fd),
	sys("kcmp", args{{"pid1", i32}, {"pid2", i32}, {"type", enum(u32, abi.KcmpTypes)}, {"idx1", hex(ulong)}, {"idx2", hex(ulong)}}).on("type", abi.KcmpTypes,
		is("KCMP_FILE", each(i32, "idx1 idx2")),
		is("KCMP_EPOLL_TFD", args{{"idx1", i32}, {"idx2", in(structure(each(u32, "efd tfd toff")))}}),
		is("KCMP_VM KCMP_FILES KCMP_FS KCMP_SIGHAND KCMP_IO KCMP_SYSVSEM", nil),
	),
	sys("unshare", args{{"unshare_flags", cloneFlags.storedAs(ulong)}}),
	sys("setns", args{{"fd", fd}, {"flags", cloneFlags.storedAs(u32)}}),
	sys("listns", args{
		{"req", in(extensible(structure(fields{
			{"size", u32}, {"spare", hex(u32).nonzero()}, {"ns_id", u64},
			{"ns_type", cloneFlags.storedAs(u32)}, {"spare2", hex(u32).nonzero()}, {"user_ns_id", u64},
		}), ownSize(0, 0)))},
		{"ns_ids", out(array(u64, byResult))}, {"nr_ns_ids", ulong}, {"flags", hex(u32)},
	}),
	sys("personality", args{{"personality", personality}}).explained(hex(u32), "", personalityBits),

	sys("set_tid_address", args{{"tidptr", ptr}}),
	sys("rseq", args{{"rseq", ptr}, {"rseq_len", hex(u32)}, {"flags", flags(u32, abi.RseqFlags)}, {"sig", hex(u32)}}),
	sys("set_thread_area", args{{"u_info", reported(userDesc)}}).reports(reportEntry),
	sys("get_thread_area", args{{"u_info", updated(userDesc)}}),
	sys("modify_ldt", args{{"func", i32}, {"ptr", ptr}, {"bytecount", ulong}}).on("func", nil,
		is("1 0x11", args{{"ptr", in(userDesc).ifLength(by("bytecount"), userDescSize, userDescSize)}, {"bytecount", ulong}}),
	).returns(i32).flagged(plan.IntResult),

	sys("getrusage", args{{"who", enum(i32, abi.RusageWho)}, {"ru", out(rusage)}}),
	sys("times", args{{"tbuf", out(structure(each(ulong, "tms_utime tms_stime tms_cutime tms_cstime")))}}),
	sys("setrlimit", args{{"resource", resource}, {"rlim", in(rlimit)}}),
	sys("prlimit64", args{{"pid", i32}, {"resource", resource}, {"new_rlim", in(rlimit64)}, {"old_rlim", out(rlimit64)}}),
}, alike("getrlimit ugetrlimit", args{{"resource", resource}, {"rlim", out(rlimit)}}))

// A personality with all bits set queries the current one and changes nothing.
var personality = u32.shownBy(func(d *Decoder, v datum) {
	if v.n == ones(4) {
		d.w.Flags(nil, v.n)
	} else {
		personalityBits.show(d, v)
	}
})

var personalityBits = bitfield(u32, oneOf(0xff, abi.Personalities), anyOf(abi.PersonalityFlags))
