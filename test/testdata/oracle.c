/*
 * The calls of each family, for comparison with strace. Every run makes the same
 * calls with the same values, and none is newer than Debian 12's strace.
 */
#include "test.h"

#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

static char room[4096];

SCENARIO(files)
{
	struct iovec given[] = { { "one", 3 }, { "\0\1\377\"\\\n", 6 } }, taken[] = { { room, 2 }, { room + 2, 99 } };
	struct stat st;
	int ends[2];

	umask(022);
	int fd = create("file", "a text that is longer than the limit of strace");
	writev(fd, given, 2);
	lseek(fd, -5, SEEK_CUR);
	readv(fd, taken, 2);
	preadv2(fd, taken, 2, 1, 0);
	pwritev2(fd, given, 2, 64, RWF_DSYNC);
	pread(fd, room, 8, 3);
	write(fd, (void *)1, 5);
	read(99, room, 1);
	ftruncate(fd, 100);
	posix_fadvise(fd, 0, 10, POSIX_FADV_SEQUENTIAL);
	fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 10);
	sync_file_range(fd, 0, 10, SYNC_FILE_RANGE_WRITE);
	flock(fd, LOCK_EX | LOCK_NB);
	fstat(fd, &st);
	stat("/dev/null", &st);
	statx(AT_FDCWD, "file", AT_SYMLINK_NOFOLLOW, STATX_MODE | STATX_SIZE, (void *)room);
	fchmod(fd, 04750);
	fchown(fd, -1, 7);
	futimens(fd, (struct timespec[]){ { 1700000000, 5 }, { 0, UTIME_OMIT } });
	fsetxattr(fd, "user.key", "value", 5, XATTR_CREATE);
	getxattr("file", "user.key", room, 99);
	listxattr("file", room, 99);
	removexattr("file", "user.key");

	fcntl(fd, F_GETFL);
	fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK);
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	fcntl(fd, F_GETFD);
	fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK, .l_start = 1, .l_len = 2 });
	fcntl(fd, F_GETLK, &(struct flock){ .l_type = F_RDLCK });
	close(fcntl(fd, F_DUPFD_CLOEXEC, 10));
	dup3(fd, 20, O_CLOEXEC);
	dup3(fd, 21, 0x40000000);
	dup2(1000, 20);
	close_range(20, ~0U, 0);

	pipe2(ends, O_CLOEXEC);
	fcntl(ends[0], F_GETPIPE_SZ);
	int other = create("other", "text");
	sendfile(ends[1], other, &(off_t){ 4 }, 4);
	sendfile(ends[1], other, &(off_t){ 0 }, 4);
	vmsplice(ends[1], given, 1, SPLICE_F_NONBLOCK);
	splice(ends[0], NULL, other, &(off64_t){ 2 }, 3, SPLICE_F_MOVE);
	copy_file_range(other, &(off64_t){ 0 }, other, &(off64_t){ 10 }, 3, 0);

	mkdir("dir", 0750);
	int dir = open("dir", O_RDONLY | O_DIRECTORY);
	symlinkat("../file", dir, "link");
	readlink("dir/link", room, 99);
	linkat(AT_FDCWD, "file", dir, "a <name>", AT_SYMLINK_FOLLOW);
	syscall(SYS_openat2, dir, "a <name>", &(struct open_how){ .flags = O_RDWR, .resolve = RESOLVE_BENEATH }, 24);
	mknodat(dir, "fifo", S_IFIFO | 0600, 0);
	mknodat(dir, "missing/null", S_IFCHR | 0600, makedev(1, 3));
	renameat2(dir, "fifo", dir, "link", RENAME_NOREPLACE);
	faccessat(dir, "link", R_OK | W_OK, AT_EACCESS);
	syscall(SYS_getdents64, dir, room, sizeof(room));
	unlinkat(AT_FDCWD, "dir", AT_REMOVEDIR);
	unlinkat(dir, "fifo", 0x40000000);
	inotify_add_watch(inotify_init1(IN_CLOEXEC), "dir", IN_CREATE | IN_DELETE);
	unlink("other");
	fsync(other);
	fchdir(dir);
	cwd();
}

SCENARIO(memory)
{
	size_t page = getpagesize();
	char *map = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	map[page] = 1;
	mincore(map, 3 * page, (void *)room);
	mprotect(map, page, PROT_NONE);
	mprotect(map, page, 0x1000);
	madvise(map, page, MADV_DONTNEED);
	madvise(map, page, 999);
	msync(map, page, MS_SYNC | MS_INVALIDATE);
	mlock2(map + page, page, MLOCK_ONFAULT);
	munlockall();
	mremap(map + page, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, map);
	munmap(map, 4 * page);
	mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | 21 << MAP_HUGE_SHIFT, -1, 0);
	memfd_create("huge", MFD_HUGETLB | 1 << MAP_HUGE_SHIFT);
	int fd = memfd_create("memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK);
	fcntl(fd, F_GET_SEALS);
	mmap(NULL, page, PROT_READ, MAP_SHARED | MAP_NORESERVE, fd, 2 * page);
	process_vm_readv(getpid(), &(struct iovec){ room, 4 }, 1, &(struct iovec){ "text", 4 }, 1, 0);
	sbrk(page);
#ifdef __i386__
	syscall(SYS_mmap, (long[]){ 0, page, PROT_READ, MAP_SHARED, fd, page });
#endif
}

SCENARIO(process)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { 1 << CAP_KILL, 1 << CAP_CHOWN | 1 << CAP_KILL, 0 } };
	struct rlimit limit = { 8 << 20, RLIM_INFINITY };
	uid_t ids[3];
	int word = 1;

	getrlimit(RLIMIT_CPU, (void *)room);
	setrlimit(RLIMIT_FSIZE, &limit);
	syscall(SYS_setrlimit, RLIMIT_FSIZE, &limit);
	prlimit(0, RLIMIT_FSIZE, NULL, &limit);
	uname((void *)room);
	getrandom(room, 4, GRND_NONBLOCK);
	getresuid(ids, ids + 1, ids + 2);
	setresgid(-1, 5, -1);
	syscall(SYS_setgroups, 0, NULL);
	getgroups(3, ids);
	setpriority(PRIO_PROCESS, 0, 1);
	sched_getscheduler(0);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	sched_getaffinity(0, sizeof(cpu_set_t), (void *)room);
	sched_yield();
	syscall(SYS_ioprio_set, 1, 0, 2 << 13 | 4);
	syscall(SYS_ioprio_get, 1, 0);
	syscall(SYS_capget, &(struct __user_cap_header_struct){ 0 }, NULL);
	syscall(SYS_personality, 0xffffffff);
	prctl(PR_SET_NAME, "renamed");
	prctl(PR_GET_NAME, room);
	prctl(PR_GET_PDEATHSIG, room);
	prctl(PR_GET_DUMPABLE);
	prctl(PR_CAPBSET_READ, CAP_KILL);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	unshare(CLONE_FS | CLONE_FILES);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){ 1, 2 });
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
	syscall(SYS_futex, &word, FUTEX_WAKE, 1);
	syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE, 1, 2, room, 1);
	syscall(SYS_capset, &header, sets);
	syscall(SYS_capget, &header, sets);
	execve("missing", (char *[]){ "missing", "an argument that is longer than the limit", NULL }, (char *[]){ "A=1", NULL });
	syscall(999, 1L, 2L, 3L, 4L, 5L, 6L);
}

static int thread_known;

/* It outlasts its creator's call, since its end clears the id that this call has written. */
static void *name_thread(void *name)
{
	while (!__atomic_load_n(&thread_known, __ATOMIC_ACQUIRE))
		;
	prctl(PR_SET_NAME, name);
	return NULL;
}

/* SIGCHLD is blocked: though ignored, it would reach a process under ptrace. */
SCENARIO(children)
{
	sigset_t set;
	siginfo_t info;
	int status, pidfd;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	waitpid(spawn(_exit(3)), &status, 0);
	waitpid(spawn(raise(SIGTERM)), &status, __WALL);
	waitid(P_PID, spawn(execl("/bin/true", "true", NULL)), &info, WEXITED);
	struct clone_args how = { .flags = CLONE_PIDFD, .pidfd = (uintptr_t)&pidfd, .exit_signal = SIGCHLD };
	if (!OK(syscall(SYS_clone3, &how, sizeof(how))))
		_exit(0);
	wait(NULL);
	wait(NULL);

	/* To join would take a futex call or none, whichever thread is faster. */
	pthread_t thread = start_thread(name_thread, "thread");
	__atomic_store_n(&thread_known, 1, __ATOMIC_RELEASE);
	while (pthread_tryjoin_np(thread, NULL))
		;
}

static void ignore(int signal) { (void)signal; }

SCENARIO(signals)
{
	sigset_t set, old;
	siginfo_t info;

	handle(SIGUSR1, ignore, SA_RESTART | SA_SIGINFO);
	handle(SIGRTMIN + 1, ignore, SA_ONSTACK);
	handle(SIGPIPE, SIG_IGN, 0);
	sigaction(SIGUSR1, NULL, (void *)room);
	sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, (void *)room);
	kill(getpid(), SIGUSR1);
	kill(getpid(), 0);
	kill(getpid(), 99);

	sigfillset(&set);
	sigprocmask(SIG_SETMASK, &set, &old);
	raise(SIGUSR1);
	sigpending((void *)room);
	sigsuspend(&old);
	raise(SIGHUP);
	sigqueue(getpid(), SIGRTMIN + 1, (union sigval){ .sival_ptr = (void *)7 });
	sigwaitinfo(&set, &info);
	sigtimedwait(&set, &info, &(struct timespec){ 1, 0 });
	sigtimedwait(&set, &info, &(struct timespec){ 0, 0 });
	signalfd(-1, &set, SFD_CLOEXEC);
	sigprocmask(SIG_UNBLOCK, &set, NULL);

	handle(SIGSEGV, _exit, 0);
	*(volatile char *)8 = 0;
}

SCENARIO(time)
{
	struct itimerspec far = { { 1, 2 }, { 1000, 0 } };
	struct timespec brief = { 0, 1000 };
	timer_t timer;

	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, room);
	syscall(SYS_clock_gettime, 99, room);
	syscall(SYS_clock_getres, CLOCK_REALTIME, room);
	syscall(SYS_gettimeofday, room, NULL);
	syscall(SYS_nanosleep, &brief, room);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &brief, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 1, 2 }, { 1000, 0 } }, (void *)room);
	getitimer(ITIMER_REAL, (void *)room);
	alarm(1000);
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 }, &timer);
	timer_gettime(timer, (void *)room);
	timer_settime(timer, 0, &far, NULL);
	timer_delete(timer);
	int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK);
	timerfd_gettime(fd, (void *)room);
	timerfd_settime(fd, TFD_TIMER_ABSTIME, &far, (void *)room);
}

SCENARIO(poll)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u64 = 0x100000002 } };
	fd_set in, out;
	sigset_t set;
	int ends[2];

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	pipe(ends);
	struct pollfd wanted[] = { { ends[0], POLLIN | POLLPRI, 0 }, { ends[1], POLLOUT, 0 }, { -1, POLLIN, 0 }, { 99, 0, 0 } };
	poll(wanted, 1, 0);
	poll(wanted, 4, -1);
	ppoll(wanted, 2, &(struct timespec){ 0, 0 }, &set);
	FD_ZERO(&in);
	FD_SET(ends[0], &in);
	FD_SET(ends[1], &in);
	out = in;
	select(ends[1] + 1, &in, &out, NULL, NULL);
	pselect(ends[1] + 1, &out, NULL, NULL, &(struct timespec){ 0, 0 }, &set);

	int epoll = epoll_create1(EPOLL_CLOEXEC), counter = eventfd(1, EFD_SEMAPHORE);
	epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event);
	epoll_wait(epoll, (void *)room, 8, -1);
	epoll_pwait(epoll, (void *)room, 8, 0, &set);
	epoll_pwait2(epoll, (void *)room, 8, &(struct timespec){ 0, 0 }, NULL);
	epoll_ctl(epoll, EPOLL_CTL_DEL, counter, NULL);
}
