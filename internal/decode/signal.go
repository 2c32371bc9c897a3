package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

func showSignalSet(d *Decoder, v datum) { d.w.SignalSet(v.n) }

const saRestorer = 0x04000000

var (
	// sigset is the kernel's sigset_t.
	sigset    = octets(8).shownBy(showSignalSet)
	oldSigset = octets(4).shownBy(showSignalSet)
	// longSignal is a signal for which the kernel checks the whole register.
	longSignal = signal.storedAs(ulong)
	maskHow    = enum(u32, abi.SigprocmaskHow)

	saHandler = field{"sa_handler", special(ptr, abi.SignalHandlers)}
	saRest    = fields{{"sa_flags", flags(ulong, abi.SigactionFlags)}, {"sa_restorer", ptr.ifSet("sa_flags", saRestorer)}}

	sigaction    = structure(slices.Concat(fields{saHandler}, saRest, fields{{"sa_mask", sigset}})).printedAs("sa_handler sa_mask")
	oldSigaction = structure(slices.Concat(fields{saHandler, {"sa_mask", oldSigset}}, saRest))
	signalStack  = structure(fields{{"ss_sp", ptr}, {"ss_flags", flags(u32, abi.SigaltstackFlags)}, {"ss_size", ulong}})
)

const sigsetSize = 8

// signalMask points, as pointerTo does, to a sigset_t whose size the named value
// gives. The kernel refuses any size but its own, and does not touch the set then.
func signalMask(pointerTo func(*kind) *kind, size string) *kind {
	return pointerTo(sigset).ifLength(by(size), sigsetSize, sigsetSize)
}

var givenMask = signalMask(in, "sigsetsize")

// pendingSignals may be shorter than a sigset_t.
var pendingSignals = out(sized(sigset, by("sigsetsize")).shownBy(func(d *Decoder, v datum) {
	var set [sigsetSize]byte
	copy(set[:], v.b)
	d.w.SignalSet(le.Uint64(set[:]))
})).ifLength(by("sigsetsize"), 1, sigsetSize)

// A maskPlace says how far above the stack pointer of a returning handler the two halves of
// the saved mask lie.
type maskPlace func(abi.ID) (low, high uint64)

// rtFrameMask is the place of uc_sigmask. On i386 three arguments and a siginfo_t come before
// the ucontext, and on arm64 a siginfo_t.
func rtFrameMask(id abi.ID) (low, high uint64) {
	low = [abi.Count]uint64{abi.AMD64: 296, abi.I386: 248, abi.ARM64: 168}[id]
	return low, low + 4
}

// oldFrameMask is the place of i386's oldmask and extramask.
func oldFrameMask(abi.ID) (low, high uint64) { return 80, 712 }

// signalFrame is the stack pointer, shown as the mask that the kernel restores. It is 0 in a
// recording that lacks it.
func signalFrame(where maskPlace) *kind {
	return ptr.showIf(func(d *Decoder) bool { return d.get("frame") != 0 }).capturedBy(func(p *planner, at place) {
		if low, high := where(p.abi); p.live {
			half := p.Temp()
			for _, offset := range []uint64{low, high} {
				p.Do(plan.Move, half, at.reg.Plus(offset))
				p.Copy(half, plan.Imm(4), 4)
			}
		}
	}).shownBy(func(d *Decoder, v datum) {
		lowAt, highAt := where(d.abi)
		low, high := bytesAt(d.mem, v.n+lowAt, 4), bytesAt(d.mem, v.n+highAt, 4)
		if len(low) < 4 || len(high) < 4 {
			d.w.Unreadable(v.n)
			return
		}
		d.w.BeginStruct(value.Plain)
		d.w.Field("mask")
		d.w.SignalSet(word(low) | word(high)<<32)
		d.w.EndStruct(false)
	})
}

func sigtimedwait(name string, time *kind) *row {
	return sys(name, args{{"uthese", givenMask}, {"uinfo", out(siginfo)}, {"uts", in(time)}, {"sigsetsize", ulong}}).
		remarks(func(d *Decoder) string { return abi.SignalName(int32(d.call.Ret)) })
}

var signalCalls = slices.Concat(inGroup(groupSignal|groupProcess, []*row{
	sys("kill", args{{"pid", i32}, {"sig", signal}}),
	sys("tkill", args{{"pid", i32}, {"sig", signal}}),
	sys("tgkill", args{{"tgid", i32}, {"pid", i32}, {"sig", signal}}),
	sys("rt_sigqueueinfo", args{{"pid", i32}, {"sig", signal}, {"uinfo", in(siginfo)}}),
	sys("rt_tgsigqueueinfo", args{{"tgid", i32}, {"pid", i32}, {"sig", signal}, {"uinfo", in(siginfo)}}),
	sys("pidfd_send_signal", args{{"pidfd", fd}, {"sig", signal}, {"info", in(siginfo)}, {"flags", flags(u32, abi.PidfdSignalFlags)}}),
}), inGroup(groupSignal, []*row{
	sys("pause", nil),
	sys("rt_sigreturn", args{{"frame", signalFrame(rtFrameMask)}}).flagged(plan.Stack),
	sys("sigreturn", args{{"frame", signalFrame(oldFrameMask)}}).flagged(plan.Stack),
	sys("rt_sigaction", args{{"sig", signal}, {"act", in(sigaction)}, {"oact", out(sigaction)}, {"sigsetsize", ulong}}),
	sys("rt_sigprocmask", args{{"how", maskHow}, {"nset", givenMask}, {"oset", signalMask(out, "sigsetsize")}, {"sigsetsize", ulong}}),
	sys("rt_sigpending", args{{"uset", pendingSignals}, {"sigsetsize", ulong}}),
	sys("rt_sigsuspend", args{{"unewset", givenMask}, {"sigsetsize", ulong}}),
	sigtimedwait("rt_sigtimedwait", timespec),
	sigtimedwait("rt_sigtimedwait_time64", timespec64),
	sys("sigaltstack", args{{"uss", in(signalStack)}, {"uoss", out(signalStack)}}),
	sys("signalfd", args{{"ufd", fd}, {"user_mask", signalMask(in, "sizemask")}, {"sizemask", ulong}}).returns(fd),
	sys("signalfd4", args{{"ufd", fd}, {"user_mask", signalMask(in, "sizemask")}, {"sizemask", ulong}, {"flags", flags(u32, abi.SignalfdFlags)}}).returns(fd),

	sys("signal", args{{"sig", signal}, {"handler", saHandler.kind}}).returns(address).namedBy(abi.SignalHandlers),
	sys("sigaction", args{{"sig", signal}, {"act", in(oldSigaction)}, {"oact", out(oldSigaction)}}),
	sys("sigprocmask", args{{"how", maskHow}, {"nset", in(oldSigset)}, {"oset", out(oldSigset)}}),
	sys("sigpending", args{{"uset", out(oldSigset)}}),
	sys("sigsuspend", args{{"mask", oldSigset}}).registers(2),
	sys("sgetmask", nil).returns(hex(u32)),
	sys("ssetmask", args{{"newmask", oldSigset}}).returns(hex(u32)),
}), []*row{sys("restart_syscall", nil).flagged(plan.Restarts)})
