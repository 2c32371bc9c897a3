/* Arguments that are hard to capture or to print. */
#include "test.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/utsname.h>
#include <time.h>

static char *map(size_t size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* Copies data to where an unmapped page follows it. */
static char *at_edge(const void *data, size_t size)
{
	size_t page = getpagesize();
	char *end = map(2 * page, MAP_PRIVATE | MAP_ANONYMOUS, -1) + page;

	OK(mprotect(end, page, PROT_NONE));
	return memcpy(end - size, data, size);
}

SCENARIO(common)
{
	int fd = OK(syscall(SYS_openat, AT_FDCWD, "file", O_WRONLY | O_CREAT | O_CLOEXEC, 0640));

	expect("openat args.filename=file args.flags~O_WRONLY args.flags~O_CREAT args.flags~O_CLOEXEC ret=%d !errno", fd);
	OK(write(fd, "one\ntwo", 7));
	expect("write args.fd=%d args.buf=\"one\\ntwo\" args.count=7 ret=7", fd);
	syscall(SYS_openat, AT_FDCWD, "missing", O_RDONLY);
	expect("openat args.filename=missing args.flags=[\"O_RDONLY\"] ret=-1 errno=ENOENT");
	OK(syscall(SYS_nanosleep, &(struct timespec){ 0, 1234 }, NULL));
	expect("nanosleep args.rqtp={\"tv_sec\":0,\"tv_nsec\":1234} ret=0");
	char *memory = map(12345, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	expect("args.len=12345 args.prot=[\"PROT_READ\",\"PROT_WRITE\"] args.flags~MAP_PRIVATE args.flags~MAP_ANONYMOUS args.fd=-1 ret=%lu",
	       (unsigned long)memory);
	syscall(999, 1, 2, 3, 4, 5, 6);
	expect("syscall_999 ret=-1 errno=ENOSYS");
}

/* Values and layouts that are not the same in every ABI. */
SCENARIO(layouts)
{
	OK(syscall(SYS_openat, AT_FDCWD, ".", O_DIRECTORY));
	expect("openat args.filename=. args.flags=[\"O_RDONLY\",\"O_DIRECTORY\"]");
	syscall(SYS_openat, AT_FDCWD, "direct", O_DIRECT);
	expect("openat args.filename=direct args.flags=[\"O_RDONLY\",\"O_DIRECT\"]");
	syscall(SYS_openat, AT_FDCWD, "link", O_NOFOLLOW);
	expect("openat args.filename=link args.flags=[\"O_RDONLY\",\"O_NOFOLLOW\"]");

	struct stat status;
	int fd = create("sized", "eleven long");
	OK(fchown(fd, 12, 34));
	OK(link("sized", "other"));
#ifdef SYS_newfstatat
	OK(syscall(SYS_newfstatat, AT_FDCWD, "sized", &status, 0));
#else
	struct stat64 wide;
	OK(syscall(SYS_fstatat64, AT_FDCWD, "sized", &wide, 0));
	status.st_ino = wide.st_ino;
#endif
	expect("args.filename=sized args.statbuf.st_size=11 args.statbuf.st_nlink=2 args.statbuf.st_uid=12 args.statbuf.st_gid=34 args.statbuf.st_ino=%lu",
	       (unsigned long)status.st_ino);

	/* Packed on x86 alone, which shows in the second element. */
	struct epoll_event events[2];
	int epoll = OK(epoll_create1(0)), ends[2];
	OK(pipe(ends));
	expect("args.fildes=[%d,%d] ret=0", ends[0], ends[1]);
	OK(write(ends[1], "x", 1));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){ EPOLLIN, { .u64 = 0x100000002 } }));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){ EPOLLOUT, { .u64 = 0x300000004 } }));
	CHECK(epoll_pwait(epoll, events, 2, 0, NULL) == 2);
	expect("epoll_pwait args.events.0.events=[\"EPOLLIN\"] args.events.1.events=[\"EPOLLOUT\"] args.events.1.data.u64=%llu", 0x300000004ULL);

	struct sigaction action = { .sa_handler = SIG_IGN, .sa_flags = SA_RESTART };
	sigaddset(&action.sa_mask, SIGTERM);
	OK(sigaction(SIGUSR2, &action, NULL));
	expect("rt_sigaction args.sig=SIGUSR2 args.act.sa_flags~SA_RESTART args.act.sa_mask=[\"SIGTERM\"]");

	struct utsname names;
	OK(uname(&names));
	expect("uname args.name.release=\"%s\" args.name.machine=%s", names.release, names.machine);

	/* The order of clone's arguments. */
	pid_t id, child = OK(syscall(SYS_clone, CLONE_PARENT_SETTID | SIGCHLD, 0, &id, 0, 0));
	if (!child)
		_exit(0);
	reap(child);
	expect("clone tid=%d args.clone_flags~CLONE_PARENT_SETTID ret=%d", getpid(), child);
}

SCENARIO(untouched)
{
	int fd = create("page", "path-on-a-cold-page");

	syscall(SYS_openat, AT_FDCWD, map(4096, MAP_PRIVATE, fd), O_RDONLY);
	expect("openat args.filename=path-on-a-cold-page errno=ENOENT");
	OK(pwrite(fd, map(4096, MAP_PRIVATE, fd), 4, 100));
	expect("pwrite64 args.buf=path ret=4");
}

/* Memory that is out of reach at the entry, and holds the kernel's answer at the exit. */
SCENARIO(overwritten)
{
	int from = create("from", "four"), to = create("to", "");
	char *offset = map(4096, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	OK(syscall(SYS_sendfile, to, from, offset, 4));
	expect("sendfile args.offset.in={\"unreadable\":%lu} args.offset.out=4 ret=4", (unsigned long)offset);
}

/* Blocks until a writer comes, with a path that is out of reach at the entry. */
SCENARIO(cold_fifo)
{
	OK(mkfifo("fifo", 0600));
	OK(syscall(SYS_openat, AT_FDCWD, map(4096, MAP_PRIVATE, create("page", "fifo")), O_RDONLY));
}

SCENARIO(exec_at)
{
	OK(syscall(SYS_execveat, AT_FDCWD, "/proc/self/exe", (char *[]){ "arguments", "nothing", NULL }, NULL, 0));
}

SCENARIO(edges)
{
	syscall(SYS_chdir, 0x1230);
	expect("chdir args.filename={\"unreadable\":%d} errno=EFAULT", 0x1230);
	syscall(SYS_chdir, NULL);
	expect("chdir args.filename=null errno=EFAULT");
	mark("");
	expect("chdir args.filename=\"\" errno=ENOENT");
	mark(at_edge("edge", 5));
	expect("chdir args.filename=edge errno=ENOENT");
	syscall(SYS_unlinkat, AT_FDCWD, at_edge("unended", 7), 0);
	OK(write(create("file", ""), at_edge("last bytes", 10), 10));
	expect("write args.buf=\"last bytes\" ret=10");
}

/* long SIZE: a path and a buffer of that size. */
SCENARIO(long)
{
	size_t size = atol(args[0]);
	char *text = memset(calloc(size + 1, 1), 'a', size);

	mark(text);
	create("file", text);
}

/* 5,000 arguments, of which the fourth is empty and the sixth has 100 kB. */
SCENARIO(huge_argv)
{
	static char *argv[5001] = { "arguments", "nothing", "before", "", "after" };

	argv[5] = memset(calloc(100001, 1), 'a', 100000);
	for (int i = 6; i < 5000; i++)
		argv[i] = "x";
	OK(execv("/proc/self/exe", argv));
}

SCENARIO(nothing)
{
}

SCENARIO(hostile)
{
	static const char name[] = "a\033[2J\n\377z";
	char byte;

	OK(prctl(PR_SET_NAME, name));
	OK(read(create(name, name), &byte, 1));
}

/* The low half of a syscall's last argument, which makes the filter refuse it. */
#define REFUSE 0x5eca

static void answer_with(unsigned action)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, REFUSE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
}

/* Makes a call that the filter refuses, and leaves no REFUSE in a register. */
static void refused(long number, long first, long rest)
{
	syscall(number, first, rest, rest, rest, rest, REFUSE);
	syscall(SYS_getppid, 0, 0, 0, 0, 0, 0);
}

SCENARIO(seccomp)
{
	answer_with(SECCOMP_RET_ERRNO | EPERM);
	expect_mark("before");
	refused(SYS_chdir, (long)"/refused", 0);
	expect("chdir args.filename=/refused ret=-1 errno=EPERM duration_ns=null");
	expect_mark("after");
}

static jmp_buf after_trap;

/* Returning would take a sigreturn, with REFUSE still in its register. */
static void escape(int signal)
{
	longjmp(after_trap, signal);
}

/* The kernel leaves the call's number, or its first argument, where the result would be. */
SCENARIO(trapped)
{
	char path[] = "trapped";

	handle(SIGSYS, escape, 0);
	answer_with(SECCOMP_RET_TRAP);
	if (!setjmp(after_trap))
		refused(SYS_openat, AT_FDCWD, (long)path);
	syscall(SYS_getppid, 0, 0, 0, 0, 0, 0);
	expect("openat args.filename=trapped ret=null !ret_fd");
	expect("type=signal");
}

/* Asks for every syscall, with arguments of all zeros and of all ones. None is carried out. */
SCENARIO(every_number)
{
	answer_with(SECCOMP_RET_ERRNO | EDOM);
	for (long number = 0; number < 600; number++) {
#ifdef __x86_64__
		/* uretprobe and uprobe pass any filter, and may kill a caller that is no probe. */
		if (number == 335 || number == 336) {
			OK(waitpid(spawn(prctl(PR_SET_DUMPABLE, 0); refused(number, 0, 0)), NULL, 0));
			continue;
		}
#endif
		refused(number, 0, 0);
		refused(number, -1, -1);
	}
}
