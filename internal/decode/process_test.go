package decode_test

import (
	"slices"
	"strings"
	"testing"

	"sysreel/internal/abi"
)

func TestProcesses(t *testing.T) {
	const thread = `clone(child_stack=0x1000, flags=CLONE_VM|CLONE_SETTLS|CLONE_PARENT_SETTID|CLONE_CHILD_CLEARTID, parent_tid=[9], tls=0x2000, child_tidptr=0x3000) = 9`
	many := append(slices.Repeat(mem{"a"}, 40), 0)
	straceFormat.check(t, []example{
		{every, "execve", of("/bin/x", mem{"x", "", strings.Repeat("y", 33), 0}, mem{"A=1", "B=2", 0}), 0,
			`execve("/bin/x", ["x", "", "` + strings.Repeat("y", 32) + `"...], ADDR /* 2 vars */) = 0`},
		{every, "execve", of("/bin/x", many, 0), 0, `execve("/bin/x", [` + strings.Repeat(`"a", `, 32) + `...], NULL) = 0`},
		{every, "clone", of(17, 0, 0, 0, 0), 9, `clone(child_stack=NULL, flags=SIGCHLD) = 9`},
		{amd64, "clone", of(0x380100, 0x1000, wrote{int32(9)}, 0x3000, 0x2000), 9, thread},
		{[]abi.ID{abi.I386, abi.ARM64}, "clone", of(0x380100, 0x1000, wrote{int32(9)}, 0x2000, 0x3000), 9, thread},
		{every, "clone3", of(mem{[]int64{0x4100, 0, 0, 0, 17, 0x1000, 0x9000, 0}}, 64), 9,
			`clone3({flags=CLONE_VM|CLONE_VFORK, exit_signal=SIGCHLD, stack=0x1000, stack_size=0x9000}, 64) = 9`},
		{every, "clone3", of(mem{int64(0x1000), wide{wrote{int32(5)}}, [9]int64{}}, 88), 9,
			`clone3({flags=CLONE_PIDFD, pidfd=ADDR, exit_signal=0, stack=NULL, stack_size=0} => {pidfd=[5</f5>]}, 88) = 9`},
		{every, "wait4", of(-1, wrote{int32(0x300)}, 0, 0), 9, `wait4(-1, [{WIFEXITED(s) && WEXITSTATUS(s) == 3}], 0, NULL) = 9`},
		{every, "wait4", of(-1, wrote{int32(0x8b)}, 0, 0), 9, `wait4(-1, [{WIFSIGNALED(s) && WTERMSIG(s) == SIGSEGV && WCOREDUMP(s)}], 0, NULL) = 9`},
		{every, "wait4", of(9, wrote{int32(0x4057f)}, 0, 0), 9, `wait4(9, [{WIFSTOPPED(s) && WSTOPSIG(s) == SIGTRAP}|PTRACE_EVENT_EXEC<<16], 0, NULL) = 9`},
		{every, "wait4", of(-1, mem{int32(0)}, 1, 0), 0, `wait4(-1, ADDR, WNOHANG, NULL) = 0`},
		{every, "prlimit64", of(0, 3, 0, wrote{[]int64{8 << 20, -1}}), 0, `prlimit64(0, RLIMIT_STACK, NULL, {rlim_cur=8192*1024, rlim_max=RLIM64_INFINITY}) = 0`},
		{every, "getrusage", of(-1, append(wrote{1, 2, 3, 4}, slices.Repeat(of(0), 14)...)), 0,
			`getrusage(RUSAGE_CHILDREN, {ru_utime={tv_sec=1, tv_usec=2}, ru_stime={tv_sec=3, tv_usec=4}, ...}) = 0`},
		{every, "ptrace", of(7, 9, 0, 15), 0, `ptrace(PTRACE_CONT, 9, NULL, SIGTERM) = 0`},
		{every, "sched_getaffinity", of(0, 128, wrote{int64(0x103)}), 8, `sched_getaffinity(0, 128, [0 1 8]) = 8`},
		{every, "sched_getscheduler", of(0), 1, `sched_getscheduler(0) = 1 (SCHED_FIFO)`},
		{every, "setresuid", of(-1, 1000, -1), 0, `setresuid(-1, 1000, -1) = 0`},
		{i386, "getgroups", of(9, wrote{[]int16{4, 24}}), 2, `getgroups(9, [4, 24]) = 2`},
		{i386, "getgroups32", of(9, wrote{[]int32{4, 70000}}), 2, `getgroups32(9, [4, 70000]) = 2`},
		{every, "capset", of(mem{[]int32{0x20080522, 0}}, mem{[]int32{1, 0, 0, 0, 1 << 7, 0}}), 0,
			`capset({version=_LINUX_CAPABILITY_VERSION_3, pid=0}, {effective=1<<CAP_CHOWN, permitted=1<<CAP_BPF, inheritable=0}) = 0`},
	})

	whole := textFormat
	whole.options.Env = true
	whole.check(t, []example{
		{every, "execve", of("/x", many, mem{"A=1", 0}), 0, `execve(filename: "/x", argv: [` + strings.Repeat(`"a", `, 39) + `"a"], envp: ["A=1"]) = 0`},
	})
}

func TestMemory(t *testing.T) {
	straceFormat.check(t, []example{
		{bits64, "mmap", of(0, 8192, 3, 0x22, -1, 0), 0x5000, `mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x5000`},
		{i386, "mmap2", of(0, 8192, 0, 1, 3, 2), -0x9000000, `mmap2(NULL, 8192, PROT_NONE, MAP_SHARED, 3</f3>, 0x2000) = 0xf7000000`},
		{i386, "mmap", of(mem{0, 1, 1, 2, 3, 0}), 0x5000, `mmap(NULL, 1, PROT_READ, MAP_PRIVATE, 3</f3>, 0) = 0x5000`},
		{every, "mremap", of(0x5000, 1, 2, 1, 0x9000), 0x6000, `mremap(0x5000, 1, 2, MREMAP_MAYMOVE) = 0x6000`},
		{every, "madvise", of(0x5000, 1, 0x33), 0, `madvise(0x5000, 1, 0x33 /* MADV_??? */) = 0`},
		{bits64, "set_mempolicy", of(2, mem{int64(5)}, 64), 0, `set_mempolicy(MPOL_BIND, [0x5], 64) = 0`},
	})
}

func TestSignals(t *testing.T) {
	info := func(number, code int32, member ...any) wrote {
		return slices.Concat(wrote{number, int32(0), code, gap(4)}, member, wrote{[128]byte{}})
	}
	taken := func(info wrote, want string) example {
		return example{every, "ptrace", of(0x4202, 9, 0, info), 0, `ptrace(PTRACE_GETSIGINFO, 9, NULL, ` + want + `) = 0`}
	}
	sender := []int32{9, 1000}
	straceFormat.check(t, []example{
		{every, "rt_sigaction", of(2, mem{0x1000, 0x14000000, 0x2000, int64(4)}, wrote{1, 0, 0, int64(0)}, 8), 0,
			`rt_sigaction(SIGINT, {sa_handler=0x1000, sa_mask=[QUIT], sa_flags=SA_RESTORER|SA_RESTART, sa_restorer=0x2000}, {sa_handler=SIG_IGN, sa_mask=[], sa_flags=0}, 8) = 0`},
		{every, "rt_sigprocmask", of(0, mem{int64(-1)}, wrote{int64(1 << 16)}, 8), 0, `rt_sigprocmask(SIG_BLOCK, ~[], [CHLD], 8) = 0`},
		{i386, "sigsuspend", of(0, 0, 2), 0, `sigsuspend([INT]) = 0`},
		{every, "rt_sigtimedwait", of(mem{int64(512)}, info(10, -6, sender), 0, 8), 10,
			`rt_sigtimedwait([USR1], {si_signo=SIGUSR1, si_code=SI_TKILL, si_pid=9, si_uid=1000}, NULL, 8) = 10 (SIGUSR1)`},
		{every, "waitid", of(3, 5, info(0, 0), 5, 0), 0, `waitid(P_PIDFD, 5</f5>, {}, WNOHANG|WEXITED, NULL) = 0`},
		taken(info(14, 0x80), `{si_signo=SIGALRM, si_code=SI_KERNEL}`),
		taken(info(11, 1, 0x10), `{si_signo=SIGSEGV, si_code=SEGV_MAPERR, si_addr=0x10}`),
		taken(info(10, -1, sender, 3), `{si_signo=SIGUSR1, si_code=SI_QUEUE, si_pid=9, si_uid=1000, si_int=3, si_ptr=0x3}`),
		taken(info(17, 2, sender, int32(9)), `{si_signo=SIGCHLD, si_code=CLD_KILLED, si_pid=9, si_uid=1000, si_status=SIGKILL, si_utime=0, si_stime=0}`),
		taken(info(29, 1, 65, int32(3)), `{si_signo=SIGIO, si_code=POLL_IN, si_band=65, si_fd=3}`),
	})
}

func TestTime(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "clock_nanosleep", of(0, 0, mem{1, 2}, wrote{0, 5}), 0, `clock_nanosleep(CLOCK_REALTIME, 0, {tv_sec=1, tv_nsec=2}, ADDR) = 0`},
		{every, "nanosleep", of(mem{1, 2}, wrote{0, 5}), -516,
			`nanosleep({tv_sec=1, tv_nsec=2}, {tv_sec=0, tv_nsec=5}) = ? ERESTART_RESTARTBLOCK (Interrupted by signal)`},
		{i386, "clock_nanosleep_time64", of(1, 1, mem{int64(1 << 33), 2, -1}, 0), 0,
			`clock_nanosleep_time64(CLOCK_MONOTONIC, TIMER_ABSTIME, {tv_sec=8589934592, tv_nsec=2}, NULL) = 0`},
		{every, "timer_create", of(1, mem{5, []int32{10, 4, 9}, [64]byte{}}, wrote{int32(2)}), 0,
			`timer_create(CLOCK_MONOTONIC, {sigev_value={sival_int=5, sival_ptr=0x5}, sigev_signo=SIGUSR1, sigev_notify=SIGEV_THREAD_ID, sigev_notify_thread_id=9}, [2]) = 0`},
	})
}

func TestSystem(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "uname", of(wrote{raw("Linux"), [60]byte{}, raw("vm"), [323]byte{}}), 0, `uname({sysname="Linux", nodename="vm", ...}) = 0`},
		{every, "sysinfo", of(wrote{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}), 0,
			`sysinfo({uptime=1, loads=[2, 3, 4], totalram=5, freeram=6, sharedram=7, bufferram=8, totalswap=9, freeswap=10, procs=11, totalhigh=12, freehigh=13, mem_unit=14}) = 0`},
		{every, "getrandom", of(wrote{raw("ab")}, 2, 1), 2, `getrandom("\x61\x62", 2, GRND_NONBLOCK) = 2`},
		{every, "keyctl", of(11, -3, wrote{raw("abcdef")}, 2), 6, `keyctl(KEYCTL_READ, KEY_SPEC_SESSION_KEYRING, ADDR, 2) = 6`},
		{every, "io_uring_enter", of(3, 1, 0, 0x10, 0, 0), 1, `io_uring_enter(3, 1, 0, IORING_ENTER_REGISTERED_RING, NULL, 0) = 1`},
		{every, "io_uring_register", of(3, 2, mem{[]int32{4, -1}}, 2), 0, `io_uring_register(3</f3>, IORING_REGISTER_FILES, [4</f4>, -1], 2) = 0`},
	})
}
