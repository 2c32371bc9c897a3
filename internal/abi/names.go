package abi

// Syscalls returns the names of the ABI's syscalls, indexed by number, with ""
// in the gaps. The caller must not change them.
func (id ID) Syscalls() []string {
	switch id {
	case AMD64:
		return amd64Syscalls[:]
	case I386:
		return i386Syscalls[:]
	case ARM64:
		return arm64Syscalls[:]
	default:
		return nil
	}
}

// Syscall returns the name that unistd.h gives to a number, or "".
func (id ID) Syscall(nr int32) string {
	return at(id.Syscalls(), int(nr))
}

type errno struct{ name, message string }

// Errno returns the name of an error number and what glibc's strerror says of
// it, or two empty strings. All three ABIs number errors alike.
func Errno(n int) (name, message string) {
	e := at(errnos[:], n)
	if n >= firstKernelErrno {
		e = at(kernelErrnos[:], n-firstKernelErrno)
	}
	return e.name, e.message
}

const firstKernelErrno = 512

// kernelErrnos are those of the kernel's own linux/errno.h. A tracer sees the
// restart codes before signal handling replaces them; the others leak from
// drivers, and strerror does not know them.
var kernelErrnos = [...]errno{
	{"ERESTARTSYS", "To be restarted if SA_RESTART is set"},
	{"ERESTARTNOINTR", "To be restarted"},
	{"ERESTARTNOHAND", "To be restarted if no handler"},
	{"ENOIOCTLCMD", "Unknown error 515"},
	{"ERESTART_RESTARTBLOCK", "Interrupted by signal"},
	{"EPROBE_DEFER", "Unknown error 517"},
	{"EOPENSTALE", "Unknown error 518"},
	{"ENOPARAM", "Unknown error 519"},
	{},
	{"EBADHANDLE", "Unknown error 521"},
	{"ENOTSYNC", "Unknown error 522"},
	{"EBADCOOKIE", "Unknown error 523"},
	{"ENOTSUPP", "Unknown error 524"},
	{"ETOOSMALL", "Unknown error 525"},
	{"ESERVERFAULT", "Unknown error 526"},
	{"EBADTYPE", "Unknown error 527"},
	{"EJUKEBOX", "Unknown error 528"},
	{"EIOCBQUEUED", "Unknown error 529"},
	{"ERECALLCONFLICT", "Unknown error 530"},
	{"ENOGRACE", "Unknown error 531"},
}

// SignalName returns the name of a signal, or "". Real-time signals count from
// the kernel's SIGRTMIN, 32, not from the one that a C library shows.
func SignalName(n int32) string {
	return at(signals[:], int(n))
}

var signals = [...]string{
	1: "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE",
	"SIGKILL", "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT",
	"SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGXCPU",
	"SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO", "SIGPWR", "SIGSYS", "SIGRTMIN",
	"SIGRT_1", "SIGRT_2", "SIGRT_3", "SIGRT_4", "SIGRT_5", "SIGRT_6", "SIGRT_7", "SIGRT_8",
	"SIGRT_9", "SIGRT_10", "SIGRT_11", "SIGRT_12", "SIGRT_13", "SIGRT_14", "SIGRT_15", "SIGRT_16",
	"SIGRT_17", "SIGRT_18", "SIGRT_19", "SIGRT_20", "SIGRT_21", "SIGRT_22", "SIGRT_23", "SIGRT_24",
	"SIGRT_25", "SIGRT_26", "SIGRT_27", "SIGRT_28", "SIGRT_29", "SIGRT_30", "SIGRT_31", "SIGRT_32",
}

// at returns table[i], or the zero value if i is out of range.
func at[T any](table []T, i int) (v T) {
	if uint(i) < uint(len(table)) {
		v = table[i]
	}
	return v
}
