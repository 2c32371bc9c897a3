/*
 * Calls with bad and oversized values, for comparison with strace on the terms of
 * oracle.c. Each scenario also expects, in JSON, the values that strace leaves out.
 */
#include "test.h"

#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <termios.h>

#define HIGH (1ULL << 32)
/* A register's upper half, on an ABI that has one. */
#define UPPER ((unsigned long)HIGH)
#define LEFTOVER 0x5a5a5a5aL

static uint64_t room[1024];

/* Fills the room with zeros, but for one word. */
static void *words(int at, uint64_t value)
{
	memset(room, 0, sizeof(room));
	room[at] = value;
	return room;
}

static void *stale(void) { return memset(room, 'x', sizeof(room)); }

SCENARIO(files)
{
	int fd = create("file", "text");

	syscall(SYS_openat2, AT_FDCWD, "file", words(1, HIGH), 24);
	expect("openat2 args.how.mode=4294967296 errno=EINVAL");
	syscall(SYS_openat2, AT_FDCWD, "file", words(3, 0x77), 32);
	expect("openat2 args.how.tail.first=24 args.how.tail.bytes.base64=\"dw==\" errno=E2BIG");
	syscall(SYS_openat2, AT_FDCWD, "file", words(500, 0x7700), 4096);
	expect("openat2 args.how.tail.first=4001 args.how.tail.last=4001 errno=E2BIG");
	syscall(SYS_openat2, AT_FDCWD, "missing", words(0, 0), 64);
	expect("openat2 args.filename=missing !args.how.tail !args.how.cut");

	fcntl(fd, F_SETSIG, -1);
	syscall(SYS_fcntl, fd, F_SETOWN, 0L);
	syscall(SYS_fcntl, fd, F_GETOWN, LEFTOVER);
	syscall(SYS_fcntl, fd, F_GETLK, &(struct flock){ .l_type = 9 });
	expect("fcntl args.cmd=F_GETLK args.arg.l_type=9 errno=EINVAL");
	fcntl64(fd, F_OFD_SETLK, &(struct flock64){ .l_type = F_RDLCK, .l_pid = 7 });
	expect("args.cmd=F_OFD_SETLK args.arg.l_pid=7 errno=EINVAL");
	readv(fd, &(struct iovec){ room, -1 }, 1);
	expect("readv args.vec.0.iov_len=%lu errno=EINVAL", -1UL);
	aio_context_t context = 5;
	syscall(SYS_io_setup, 1, &context);
	expect("io_setup args.ctxp=5");
	syscall(SYS_io_submit, 1L, -1L, stale());
	syscall(SYS_pselect6, -1, stale(), NULL, NULL, NULL, NULL);

	int terminal = OK(open("/dev/ptmx", O_RDWR | O_NOCTTY));
	ioctl(terminal, TCFLSH, UPPER | TCIOFLUSH);
	ioctl(terminal, TCXONC, UPPER | TCOON);
}

SCENARIO(mounts)
{
	mount("none", "missing", "tmpfs", MS_MGC_VAL, "size=1m");
	expect("mount args.type=tmpfs args.data=\"size=1m\"");
	mount("none", "missing", "tmpfs", MS_MGC_VAL | MS_BIND, "size=1m");
	mount("none", "missing", "tmpfs", MS_REMOUNT | MS_MOVE, "size=2m");
	expect("mount args.data=\"size=2m\"");
	words(0, MOUNT_ATTR_IDMAP);
	room[2] = MS_PRIVATE;
	room[3] = HIGH | 1;
	syscall(SYS_mount_setattr, AT_FDCWD, "missing", 0, room, 32);
	expect("mount_setattr args.uattr.userns_fd=4294967297 errno=EINVAL");
	room[4] = 1;
	syscall(SYS_mount_setattr, AT_FDCWD, "missing", 0, room, 40);
	expect("mount_setattr args.uattr.tail.first=32 errno=E2BIG");
	syscall(SYS_quotactl, 0x80000300, "missing", LEFTOVER, LEFTOVER);
	expect("quotactl args.cmd~Q_QUOTAOFF !args.id !args.addr");
	syscall(SYS_syslog, 10, LEFTOVER, LEFTOVER);
	expect("syslog !args.buf !args.len");
	syscall(SYS_nfsservctl, 1L, 2L, 3L, LEFTOVER);
	expect("nfsservctl args.arg2=3 !args.arg3");
}

SCENARIO(memory)
{
	memcpy(room, (uint64_t[]){ 1, 0xff }, 16);
	syscall(SYS_set_mempolicy, 99, room, 65);
	expect("set_mempolicy args.nmask.0=0 !args.nmask.1");
	syscall(SYS_mbind, 1L, 0L, 99L, words(0, 0xf), 3L, 0);
	expect("mbind args.nmask.1=1 !args.nmask.2");
#ifndef __i386__
	int fd = create("file", "text");
	syscall(SYS_mmap, NULL, 4096L, (long)PROT_READ, HIGH | MAP_SHARED_VALIDATE, (long)fd, 0L);
	expect("mmap args.flags~\"0x100000000\" errno=EOPNOTSUPP");
#endif
}

SCENARIO(process)
{
	syscall(SYS_clone3, words(4, HIGH | SIGCHLD), 64);
	expect("clone3 args.uargs.in.exit_signal=4294967313 errno=EINVAL");
	words(0, CLONE_INTO_CGROUP);
	room[10] = HIGH;
	syscall(SYS_clone3, room, 88);
	expect("clone3 args.uargs.in.cgroup=4294967296 errno=EINVAL");
	syscall(SYS_clone3, words(8, 4096), 80);
	expect("clone3 args.uargs.in.set_tid=4096 args.uargs.in.set_tid_size=0 errno=EINVAL");
	syscall(SYS_clone3, words(30, 1), 248);
	expect("clone3 args.uargs.in.tail.first=240 errno=E2BIG");

	prctl(PR_SET_PDEATHSIG, UPPER | 99);
	expect("prctl args.arg2=%lu errno=EINVAL", UPPER | 99);
	prctl(PR_SET_DUMPABLE, UPPER | 9);
	expect("prctl args.option=PR_SET_DUMPABLE args.arg2=%lu errno=EINVAL", UPPER | 9);
	prctl(PR_SET_SECUREBITS, UPPER | 1 << 30);
	prctl(PR_GET_ENDIAN, room, LEFTOVER, LEFTOVER, LEFTOVER);
	expect("prctl args.option=PR_GET_ENDIAN !args.arg3");
	prctl(PR_GET_FP_MODE, LEFTOVER, LEFTOVER, LEFTOVER, LEFTOVER);
	prctl(PR_GET_SPECULATION_CTRL, 0L, 0L, 7L, 0L);
	expect("prctl args.option=PR_GET_SPECULATION_CTRL args.arg4=7 errno=EINVAL");

	words(0, 48);
	room[1] = 1 << 30;
	room[6] = -1;
	syscall(SYS_sched_setattr, 0, room, 0);
	expect("sched_setattr args.uattr.size=48 !args.uattr.sched_util_min !args.uattr.cut errno=EINVAL");
	words(0, 72);
	room[8] = 1;
	syscall(SYS_sched_setattr, 0, room, 0);
	expect("sched_setattr args.uattr.size=72 args.uattr.tail.first=64 errno=E2BIG");
	words(0, 512 * HIGH);
	room[63] = 1;
	syscall(SYS_perf_event_open, room, 0, -1, -1, 0L);
	expect("perf_event_open args.attr_uptr.tail.first=504 errno=E2BIG");
	syscall(SYS_bpf, 2, words(100, 1), 808);
	expect("bpf args.uattr.tail.first=800");
	syscall(SYS_io_uring_setup, 1, words(4, 1));
	expect("io_uring_setup args.params.resv.1=1");
	syscall(SYS_futex_waitv, &(struct futex_waitv){ .flags = FUTEX_32, .__reserved = 3 }, 1, 0, NULL, 0);
	expect("futex_waitv args.waiters.0.__reserved=3 errno=EINVAL");
	syscall(SYS_setgroups, -1, stale());
	expect("setgroups args.grouplist=%lu errno=EINVAL", (unsigned long)room);
}

SCENARIO(signals)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	raise(SIGUSR1);
	syscall(SYS_rt_sigpending, stale(), 2);
	expect("rt_sigpending args.uset.0=SIGUSR1 !args.uset.1");
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, stale(), NULL, 128);
	expect("rt_sigprocmask args.nset=%lu errno=EINVAL", (unsigned long)room);
	syscall(SYS_rt_sigsuspend, stale(), 2);
	syscall(SYS_signalfd4, -1, stale(), 16, 0);
	syscall(SYS_rt_sigqueueinfo, getpid(), 99, words(1, (uint32_t)SI_QUEUE));
	expect("rt_sigqueueinfo args.uinfo.si_code=SI_QUEUE errno=EINVAL");
}

SCENARIO(messages)
{
	struct iovec text = { "datagram", 8 }, space = { room, 4 };
	struct mmsghdr sent[] = { { { .msg_iov = &text, .msg_iovlen = 1 }, 0 }, { { .msg_iov = &text, .msg_iovlen = 1 }, 0 } };
	struct mmsghdr taken[] = { { { room + 16, 0, &space, 1, room + 64, 32, 0 }, 0 }, { { room + 32, 4, &space, 1, NULL, 0, 0 }, 0 } };
	int ends[2];

	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	bind(ends[0], (void *)&(struct sockaddr_un){ AF_UNIX, "name" }, 7);
	sendmmsg(ends[0], sent, 2, 0);
	recvmmsg(ends[1], taken, 2, 0, NULL);
	expect("args.mmsg.0.msg_hdr.msg_namelen=7 args.mmsg.0.msg_hdr.given_namelen=0 args.mmsg.0.msg_hdr.given_controllen=32 "
	       "args.mmsg.1.msg_hdr.given_namelen=4 ret=2");
	taken->msg_hdr.msg_namelen = -1;
	recvmmsg(ends[1], taken, 1, 0, NULL);
	expect("args.mmsg.0.msg_hdr.msg_namelen=-1 errno=EINVAL");
	recvmsg(ends[1], &taken->msg_hdr, 0);
	recvmsg(ends[1], &(struct msghdr){ .msg_iov = &space, .msg_iovlen = 5000 }, 0);
	expect("recvmsg args.msg.msg_iovlen=5000 errno=EMSGSIZE");
	connect(ends[0], stale(), -1);
	expect("connect args.uservaddr=%lu errno=EINVAL", (unsigned long)room);
}

SCENARIO(options)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	for (socklen_t size = 0; size <= 6; size += 2) {
		getsockopt(fd, SOL_SOCKET, SO_LINGER, stale(), &(socklen_t){ size });
		getsockopt(fd, SOL_SOCKET, SO_ERROR, stale(), &(socklen_t){ size });
	}
	expect("getsockopt args.optval.l_onoff=0 args.optval.l_linger.base64=\"AAA=\" args.optlen.out=6");
	setsockopt(fd, SOL_SOCKET, SO_LINGER, stale(), -1);
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, stale(), -1);
	expect("setsockopt args.optname=SO_KEEPALIVE args.optval=%lu errno=EINVAL", (unsigned long)room);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, stale(), 2);
	expect("setsockopt args.optval.l_onoff.base64=\"eHg=\" errno=EINVAL");
}

/* strace misstates these, or does not know them. */
SCENARIO(beyond_strace)
{
	OK(setpgid(0, 0));
	int fd = create("file", "text");
	OK(fcntl(fd, F_SETOWN, -getpid()));
	syscall(SYS_fcntl, fd, F_GETOWN);
	expect("fcntl args.cmd=F_GETOWN ret=%d !errno", -getpid());
#ifndef __aarch64__
	syscall(SYS_modify_ldt, 99, NULL, 0L);
	expect("modify_ldt ret=-1 errno=ENOSYS");
#endif

	pid_t child = spawn(pause());
	syscall(SYS_waitid, P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOHANG, stale());
	expect("waitid args.ru=%lu ret=0", (unsigned long)room);
	kill(child, SIGKILL);

	struct sockaddr_in here = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int self = socket(AF_INET, SOCK_STREAM, 0);
	OK(bind(self, (void *)&here, sizeof(here)));
	OK(getsockname(self, (void *)&here, &(socklen_t){ sizeof(here) }));
	OK(connect(self, (void *)&here, sizeof(here)));
	OK(write(self, "ping", 4));
	recvfrom(self, stale(), 4, MSG_TRUNC, NULL, NULL);
	expect("recvfrom args.ubuf=%lu ret=4", (unsigned long)room);

	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_IMM, 1), BPF_STMT(BPF_RET | BPF_K, 77) };
	int udp = socket(AF_INET, SOCK_DGRAM, 0);
	OK(setsockopt(udp, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ 2, code }, sizeof(struct sock_fprog)));
	getsockopt(udp, SOL_SOCKET, SO_GET_FILTER, stale(), &(socklen_t){ 4 });
	expect("getsockopt args.optval.1.k=77 args.optlen.out=2");

#ifdef __i386__
	OK(syscall(SYS_setresuid32, -2, -2, -2));
	syscall(SYS_getuid32);
	expect("getuid32 ret=4294967294 !errno");
#endif
}
