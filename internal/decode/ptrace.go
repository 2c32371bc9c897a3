package decode

import "sysreel/internal/abi"

func traced(addr, data *kind) args { return args{{"pid", i32}, {"addr", addr}, {"data", data}} }

var ptraceCalls = []*row{
	sys("ptrace", append(args{{"request", enum(ulong, abi.PtraceRequests)}}, traced(ptr, ptr)...)).on("request", abi.PtraceRequests,
		is("PTRACE_TRACEME", nil),
		is("PTRACE_ATTACH PTRACE_KILL PTRACE_INTERRUPT PTRACE_LISTEN", args{{"pid", i32}}),
		is("PTRACE_PEEKTEXT PTRACE_PEEKDATA PTRACE_PEEKUSR", traced(ptr, out(hex(ulong)))),
		is("PTRACE_POKETEXT PTRACE_POKEDATA PTRACE_POKEUSR", traced(ptr, hex(ulong))),
		is("PTRACE_CONT PTRACE_SYSCALL PTRACE_SINGLESTEP PTRACE_SYSEMU PTRACE_SYSEMU_SINGLESTEP PTRACE_SINGLEBLOCK", traced(ptr, longSignal)),
		is("PTRACE_DETACH", traced(ptr, signal)),
		is("PTRACE_SEIZE PTRACE_SETOPTIONS", traced(ptr, flags(ulong, abi.PtraceOptions))),
		is("PTRACE_GETEVENTMSG", traced(ptr, out(ulong))),
		is("PTRACE_GETSIGINFO", traced(ptr, out(siginfo))),
		is("PTRACE_SETSIGINFO", traced(ptr, in(siginfo))),
		is("PTRACE_GETSIGMASK", traced(ulong, signalMask(out, "addr"))),
		is("PTRACE_SETSIGMASK", traced(ulong, signalMask(in, "addr"))),
	).also(registerCases),
}
