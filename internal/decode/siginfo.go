package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// Signals and codes that decide the layout of a siginfo_t. They are the same on
// every ABI.
const (
	sigILL, sigTRAP, sigBUS, sigFPE, sigSEGV = 4, 5, 7, 8, 11
	sigCHLD, sigIO, sigSYS                   = 17, 29, 31

	siUser, siKernel, siTimer, siSigio, siTkill = 0, 0x80, -2, -5, -6

	childExited = 1
)

var signalCodes = map[uint64]*abi.Set{
	sigILL: abi.IllCodes, sigTRAP: abi.TrapCodes, sigBUS: abi.BusCodes, sigFPE: abi.FpeCodes,
	sigSEGV: abi.SegvCodes, sigCHLD: abi.ChildCodes, sigIO: abi.PollCodes, sigSYS: abi.SysCodes,
}

func showSignalCode(d *Decoder, v datum) {
	name, ok := d.constant(abi.SiCodes, v.n, ones(4))
	if set := signalCodes[d.get("si_signo")]; !ok && set != nil {
		name, ok = d.constant(set, v.n, ones(4))
	}
	if ok {
		d.w.Enum(name)
	} else {
		d.w.Hex(v.n)
	}
}

func showErrno(d *Decoder, v datum) {
	if name, _ := abi.Errno(int(v.signed())); name != "" {
		d.w.Enum(value.Name{Full: name})
	} else {
		showInt(d, v)
	}
}

// siginfoWith is a siginfo_t with one member of its union.
func siginfoWith(member ...fields) *kind {
	return structure(append(fields{
		{"si_signo", signal}, {"si_errno", i32.shownBy(showErrno).unlessZero("si_errno")}, {"si_code", u32.shownBy(showSignalCode)},
		{"", pad(4).except(abi.I386, absent)},
	}, slices.Concat(member...)...)).printedAs("si_signo si_code")
}

var (
	siSender = fields{{"si_pid", i32}, {"si_uid", owner}}
	siStatus = fields{{"si_status", i32.shownBy(func(d *Decoder, v datum) {
		if d.get("si_code") == childExited {
			showInt(d, v)
		} else {
			signal.show(d, v)
		}
	})}}
	// siValue is a sigval: an int and a pointer in the same place.
	siValue = fields{{"si_int", ulong.shownBy(func(d *Decoder, v datum) {
		d.w.Int(int64(int32(v.n)))
		d.w.Field("si_ptr")
		d.w.Pointer(v.n)
	})}}

	siginfoBare   = siginfoWith()
	siginfoKill   = siginfoWith(siSender)
	siginfoQueued = siginfoWith(siSender, siValue)
	siginfoTimer  = siginfoWith(fields{{"si_timerid", hex(u32)}, {"si_overrun", i32}}, siValue)
	siginfoChild  = siginfoWith(siSender, siStatus, each(ulong, "si_utime si_stime"))
	siginfoFault  = siginfoWith(fields{{"si_addr", ptr}})
	siginfoPoll   = siginfoWith(fields{{"si_band", long}, {"si_fd", i32}})
	siginfoSys    = siginfoWith(fields{{"si_call_addr", ptr}, {"si_syscall", i32}, {"si_arch", enum(u32, abi.SignalArches)}})
	siginfoWaited = siginfoWith(siSender, siStatus)

	siginfo = siginfoBy(siginfoMember)
	// waitid leaves the times as they were, though strace shows them.
	waitInfo = siginfoBy(func(d *Decoder, _, _ int32) *kind {
		if d.w.Brief() {
			return siginfoChild
		}
		return siginfoWaited
	})
)

func siginfoBy(member func(d *Decoder, number, code int32) *kind) *kind {
	return octets(event.SiginfoSize).shownBy(func(d *Decoder, v datum) {
		// rt_sigqueueinfo ignores si_signo, and may refuse the si_code.
		if short := len(v.b) < 12; short || isZero(v.b[:12]) || le.Uint32(v.b) == 0 && d.w.Brief() {
			d.w.BeginStruct(value.Plain)
			d.w.EndStruct(short)
			return
		}
		v.size = event.SiginfoSize
		member(d, int32(le.Uint32(v.b)), int32(le.Uint32(v.b[8:]))).show(d, v)
	})
}

func siginfoMember(_ *Decoder, number, code int32) *kind {
	switch {
	case code == siUser, code == siTkill:
		return siginfoKill
	case code == siTimer:
		return siginfoTimer
	case code == siSigio:
		return siginfoPoll
	case code < 0:
		return siginfoQueued
	}
	switch number {
	case sigILL, sigTRAP, sigBUS, sigFPE, sigSEGV:
		return siginfoFault
	}
	switch {
	case code == siKernel:
		return siginfoBare
	case number == sigCHLD:
		return siginfoChild
	case number == sigSYS:
		return siginfoSys
	default:
		// F_SETSIG sends any signal with the codes of SIGIO.
		return siginfoPoll
	}
}
