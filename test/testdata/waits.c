/* Programs whose wall time has known causes. Each says what rows its account must have. */
#include "test.h"

#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <time.h>

#define WAIT_MS 30

static void nap(int ms)
{
	OK(syscall(SYS_nanosleep, &(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL));
}

static __attribute__((noinline)) void burn(int ms)
{
	for (struct timespec t = {}; t.tv_sec * 1000 + t.tv_nsec / 1000000 < ms; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t))
		for (volatile int i = 0; i < 200000; i++);
}

/* Returns when a thread has been blocked in a call for WAIT_MS. */
static void let_wait(pid_t tid, long number)
{
	await_blocked(tid, number);
	nap(WAIT_MS);
}

static struct sockaddr_in bound(int fd)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	OK(bind(fd, (void *)&address, size));
	OK(getsockname(fd, (void *)&address, &size));
	return address;
}

/* Connects two sockets, and returns the port of the second. */
static int connect_pair(int fds[2])
{
	int listener = OK(socket(AF_INET, SOCK_STREAM, 0));
	struct sockaddr_in address = bound(listener);

	OK(listen(listener, 1));
	fds[0] = OK(socket(AF_INET, SOCK_STREAM, 0));
	OK(connect(fds[0], (void *)&address, sizeof(address)));
	fds[1] = OK(accept(listener, NULL, NULL));
	return ntohs(address.sin_port);
}

/* Starts a process that writes a byte to fd once we have been blocked in that call for a while. */
static pid_t answer(int fd, long number)
{
	pid_t self = getpid();

	return spawn(let_wait(self, number); OK(write(fd, "x", 1)));
}

static int word;
static pid_t unlocker;

static void *unlock(void *unused)
{
	unlocker = gettid();
	let_wait(getpid(), SYS_futex);
	OK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
	return unused;
}

static __attribute__((noinline)) void get_cached(void)
{
	pthread_t thread = start_thread(unlock, NULL);

	OK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL));
	expect("call=futex object=%p wakers.0.tid=%d", &word, unlocker);
	join(thread);
}

static void read_pipe(void)
{
	struct stat st;
	int fds[2];
	char byte;

	OK(pipe(fds));
	OK(fstat(fds[0], &st));
	pid_t child = answer(fds[1], SYS_read);
	OK(read(fds[0], &byte, 1));
	expect("call=read object=pipe:[%lu] wakers.0.pid=%d count=1", (unsigned long)st.st_ino, child);
	reap(child);
}

static void open_fifo(void)
{
	pid_t self = getpid();

	OK(mkfifo("fifo", 0600));
	pid_t child = spawn(let_wait(self, SYS_openat); OK(open("fifo", O_WRONLY)));
	OK(syscall(SYS_openat, AT_FDCWD, "fifo", O_RDONLY));
	expect("call=openat object=fifo wakers.0.pid=%d", child);
	reap(child);
}

/* Each of the three calls watches a socket, and an eventfd that never becomes ready. */
static void watch_sockets(void)
{
	int quiet = OK(eventfd(0, 0)), epoll = OK(epoll_create1(0)), fds[2], port;
	struct epoll_event event = { .events = EPOLLIN };
	fd_set set;
	pid_t child;
	char byte;

	port = connect_pair(fds);
	child = answer(fds[1], SYS_ppoll);
	OK(syscall(SYS_ppoll, (struct pollfd[]){ { quiet, POLLIN, 0 }, { fds[0], POLLIN, 0 } }, 2, NULL, NULL, 0));
	OK(read(fds[0], &byte, 1));
	expect("call=ppoll object=\"TCP 127.0.0.1:%d\" fd=%d wakers.0.pid=%d", port, fds[0], child);
	say("peer 127.0.0.1:%d", port);
	reap(child);

	port = connect_pair(fds);
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, quiet, &event));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[0], &event));
	child = answer(fds[1], SYS_epoll_pwait);
	OK(syscall(SYS_epoll_pwait, epoll, &event, 1, -1, NULL, 0));
	expect("call=epoll_pwait object=\"TCP 127.0.0.1:%d\" wakers.0.pid=%d", port, child);
	say("peer 127.0.0.1:%d", port);
	reap(child);

	port = connect_pair(fds);
	FD_ZERO(&set);
	FD_SET(quiet, &set);
	FD_SET(fds[1], &set);
	child = answer(fds[0], SYS_pselect6);
	OK(syscall(SYS_pselect6, fds[1] + 1, &set, NULL, NULL, NULL, NULL));
	expect("call=pselect6 object=\"TCP 127.0.0.1 -> 127.0.0.1:%d\" wakers.0.pid=%d", port, child);
	reap(child);
}

/* The timer's interrupt lands on a busy process, which has woken nobody. */
static void time_out(void)
{
	int server = OK(socket(AF_INET, SOCK_DGRAM, 0)), fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct sockaddr_in address = bound(server);
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	OK(sched_setaffinity(0, sizeof(here), &here));
	pid_t busy = spawn(burn(60000));
	OK(connect(fd, (void *)&address, sizeof(address)));
	CHECK(syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN, 0 }, 1, &(struct timespec){ 0, 2 * WAIT_MS * 1000000 }, NULL, 0) == 0);
	expect("call=ppoll object=\"UDP 127.0.0.1:%d\" wakers=[] !interrupt_ns", ntohs(address.sin_port));
	OK(kill(busy, SIGKILL));
	OK(waitpid(busy, NULL, 0));
}

static void await_stop(pid_t pid)
{
	char path[64], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	for (; state != 'T'; nap(1)) {
		FILE *file = fopen(path, "r");

		CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
		fclose(file);
	}
}

static void be_stopped(void)
{
	pid_t self = getpid(), child = spawn(await_stop(self); nap(WAIT_MS); OK(kill(self, SIGCONT)));

	OK(kill(self, SIGSTOP));
	expect("cause=stopped call=null wakers.0.pid=%d", child);
	reap(child);
}

/* Another process supplies the page. */
static void fault(void)
{
	long size = getpagesize();
	volatile char *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_range range = { (uintptr_t)page, size };
	int fd = OK(syscall(SYS_userfaultfd, 0));
	struct uffd_msg message;

	OK(ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	OK(ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){ .range = range, .mode = UFFDIO_REGISTER_MODE_MISSING }));
	pid_t self = getpid(), child = spawn(OK(read(fd, &message, sizeof(message))); let_wait(self, -1);
					     OK(ioctl(fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ .range = range })));
	CHECK(!*page);
	expect("cause=page_fault call=null");
	reap(child);
}

SCENARIO(causes)
{
	say("pid %d", getpid());
	get_cached();
	read_pipe();
	open_fifo();
	watch_sockets();
	be_stopped();
	fault();
	time_out();
}

/* Says how long the kernel has seen it run. */
SCENARIO(compute)
{
	struct timespec t;

	burn(atoi(args[0]));
	OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t));
	say("ran %lld", t.tv_sec * 1000000000LL + t.tv_nsec);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	OK(sched_setaffinity(0, sizeof(here), &here));
}

/* Three processes share one CPU, and start together. */
SCENARIO(starve)
{
	pid_t children[3];

	stay_on_this_cpu();
	for (int i = 0; i < 3; i++)
		children[i] = spawn(burn(100));
	for (int i = 0; i < 3; i++)
		reap(children[i]);
}

SCENARIO(profile)
{
	get_cached();
	burn(150);
}

static void *work_never(void *unused)
{
	for (;;)
		syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
	return unused;
}

/* The main thread reads its input, and four workers have nothing to do. */
SCENARIO(pool)
{
	for (int i = 0; i < 4; i++)
		start_thread(work_never, NULL);
	say("ready");
	await();
	say("served");
	await();
}

/* Two processes hand a byte to and fro. */
SCENARIO(pingpong)
{
	int there[2], back[2], n = atoi(args[0]);
	char byte;

	OK(pipe(there));
	OK(pipe(back));
	pid_t child = spawn(for (int i = 0; i < n; i++) { OK(read(there[0], &byte, 1)); OK(write(back[1], &byte, 1)); });
	say("ready");
	await();
	for (int i = 0; i < n; i++) {
		OK(write(there[1], "x", 1));
		OK(read(back[0], &byte, 1));
	}
	say("done");
	await();
	reap(child);
}

SCENARIO(job)
{
	nap(WAIT_MS);
	if (args[1])
		let_wait(getppid(), atoi(args[1]));
}

static pid_t start_job(const char *name, const char *after)
{
	return spawn(OK(execl("/proc/self/exe", "waits", "job", name, after, NULL)));
}

/* A build of two stages. In each, the job that decides ends only after the other. */
SCENARIO(build)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", SYS_waitid);
	for (int stage = 0; stage < 2; stage++) {
		pid_t quick = start_job("quick", NULL), slow = start_job(stage ? "link" : "compile", number);
		int pidfd = OK(syscall(SYS_pidfd_open, quick, 0));

		/* The slow job waits for our waitid, which comes after the end of the quick one. */
		while (poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) == 0)
			nap(2);
		OK(syscall(SYS_waitid, P_PID, slow, NULL, WEXITED, NULL));
	}
}
