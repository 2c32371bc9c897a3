/*
 * Programs that hang, for `sysreel stuck`. A scenario is the first process of a PID
 * namespace: it starts the jam, waits until that has set, and runs its arguments with
 * the jam's id after them. Threads are named for their parts.
 */
#include "test.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/socket.h>

/* Threads that are about to block for good, or to watch others do so. */
static struct {
	int count;
	pid_t tids[256];
	pthread_barrier_t barrier;
	pthread_mutex_t mutex;
} *shared;

static void name(const char *text)
{
	OK(prctl(PR_SET_NAME, text));
}

/* Says that the thread's next sleep is its last. */
static void last(const char *text)
{
	char self[64] = "";

	name(text);
	/* In a nested PID namespace, gettid would not give the id that this /proc has. */
	OK(readlink("/proc/thread-self", self, sizeof(self) - 1));
	pid_t tid = atoi(strrchr(self, '/') + 1);
	__atomic_store_n(&shared->tids[__atomic_fetch_add(&shared->count, 1, __ATOMIC_SEQ_CST)], tid, __ATOMIC_SEQ_CST);
}

static void meet(void)
{
	pthread_barrier_wait(&shared->barrier);
}

static void prepare(void)
{
	pthread_barrierattr_t across;

	CHECK(getpid() == 1);
	OK(mount("proc", "/proc", "proc", 0, NULL));
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shared != MAP_FAILED);
	pthread_barrierattr_init(&across);
	pthread_barrierattr_setpshared(&across, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &across, 2);
}

static int proc_has(pid_t tid, const char *file, const char *text)
{
	char path[64], content[4096] = "";

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);
	int fd = OK(open(path, O_RDONLY));
	OK(read(fd, content, sizeof(content) - 1));
	close(fd);
	return strstr(content, text) != NULL;
}

static void examine(pid_t pid, int threads)
{
	char id[16], *argv[16];
	int n = 0;

	for (int i = 0; i < threads; i++) {
		pid_t tid;

		/* Reading the syscall waits until the thread has left its CPU. */
		while (!(tid = __atomic_load_n(&shared->tids[i], __ATOMIC_SEQ_CST)) ||
		       !proc_has(tid, "status", "State:\tS") || proc_has(tid, "syscall", "running"))
			usleep(1000);
	}
	snprintf(id, sizeof(id), "%d", pid);
	for (; args[n]; n++)
		argv[n] = args[n];
	argv[n++] = id;
	argv[n] = NULL;
	reap(spawn(OK(execvp(argv[0], argv))));
}

static int file(const char *path)
{
	return OK(open(path, O_RDWR | O_CREAT, 0600));
}

static void cross_flocks(const char *who, const char *held, const char *wanted)
{
	int first = file(held), second = file(wanted);

	/* As flock(1) does for a script: the process that takes the lock ends. */
	reap(spawn(OK(flock(first, LOCK_EX))));
	meet();
	last(who);
	flock(second, LOCK_EX);
}

static void lock_range(int fd, int command, short type, off_t start, off_t len)
{
	OK(fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = start, .l_len = len }));
}

static void *idle(void *text)
{
	last(text);
	pause();
	return NULL;
}

static void flocks(void)
{
	if (!OK(fork()))
		cross_flocks("flock-b", "b", "a");
	cross_flocks("flock-a", "a", "b");
}

/* The kernel refuses a cycle of POSIX locks alone, so one side waits for its child. */
static void posix(void)
{
	int fd = file("ranges");

	spawn(lock_range(fd, F_SETLK, F_WRLCK, 100, 10); meet(); idle("elsewhere"));
	meet();
	lock_range(fd, F_SETLK, F_WRLCK, 0, 10);
	pid_t child = spawn(last("posix-child"); lock_range(fd, F_SETLKW, F_RDLCK, 5, 10));
	last("posix-parent");
	reap(child);
}

static void flood(int fd)
{
	static char block[1 << 16];

	for (;;)
		OK(write(fd, block, sizeof(block)));
}

/* Each write is more than a pipe holds, so it never ends. */
static void fill(int fd)
{
	static char block[1 << 21];

	last("writer");
	OK(write(fd, block, sizeof(block)));
}

/* The parent waits before it reads, and the child has more to say than a pipe holds. */
static void full_pipe(void)
{
	int ends[2];

	OK(pipe(ends));
	pid_t child = spawn(close(ends[0]); last("pipe-child"); flood(ends[1]));
	close(ends[1]);
	last("pipe-parent");
	reap(child);
}

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_barrier_t both;

static void *take_both(void *first)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both);
	last(first == &left ? "left" : "right");
	pthread_mutex_lock(first == &left ? &right : &left);
	return NULL;
}

static void *queue_up(void *unused)
{
	last("queued");
	pthread_mutex_lock(&left);
	return unused;
}

static void mutexes(void)
{
	pthread_barrier_init(&both, NULL, 3);
	pthread_t first = start_thread(take_both, &left);
	start_thread(take_both, &right);
	pthread_barrier_wait(&both);
	for (int i = 0; i < 3; i++)
		start_thread(queue_up, NULL);
	last("joiner");
	join(first);
}

static void listen_to(int fd, const char *who)
{
	char byte;

	last(who);
	OK(read(fd, &byte, 1));
}

static void unix_pair(void)
{
	int ends[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	spawn(close(ends[0]); listen_to(ends[1], "unix-b"));
	close(ends[1]);
	listen_to(ends[0], "unix-a");
}

static int dial(const struct sockaddr_in *to)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0));

	OK(connect(fd, (const struct sockaddr *)to, sizeof(*to)));
	return fd;
}

/* The server takes one client and then does nothing. */
static void tcp(void)
{
	struct sockaddr_in at = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = OK(socket(AF_INET, SOCK_STREAM, 0));

	OK(bind(server, (struct sockaddr *)&at, sizeof(at)));
	OK(getsockname(server, (struct sockaddr *)&at, &(socklen_t){ sizeof(at) }));
	OK(listen(server, 4));
	spawn(close(server); listen_to(dial(&at), "tcp-client"));
	int client = OK(accept(server, NULL, NULL));
	spawn(close(server); close(client);
	      struct pollfd watched = { dial(&at), POLLIN, 0 };
	      last("tcp-poller"); poll(&watched, 1, -1));
	idle("tcp-server");
}

/* Every kind at once, since a start of sysreel is dear under emulation. */
SCENARIO(all)
{
	prepare();
	examine(spawn(
		/* These two share the barrier, so one goes after the other. */
		spawn(flocks());
		while (__atomic_load_n(&shared->count, __ATOMIC_SEQ_CST) < 2)
			usleep(1000);
		spawn(posix());
		spawn(full_pipe());
		spawn(mutexes());
		spawn(unix_pair());
		spawn(tcp());
		idle("root")), 19);
}

/* The parent waits for any child, and more of them than a report names all write to it. */
SCENARIO(crowd)
{
	prepare();
	examine(spawn(
		int ends[2];

		OK(pipe(ends));
		for (int i = 0; i < 70; i++)
			spawn(close(ends[0]); fill(ends[1]));
		close(ends[1]);
		last("parent");
		wait(NULL)), 71);
}

/* The other half of the cycle is no descendant. */
SCENARIO(strangers)
{
	prepare();
	spawn(cross_flocks("stranger", "b", "a"));
	examine(spawn(cross_flocks("asked", "a", "b")), 2);
}

static void *lock_apart(void *text)
{
	OK(unshare(CLONE_FILES));
	OK(flock(file("a"), LOCK_EX));
	meet();
	return idle(text);
}

/* The holder's descriptor is in a table that only one of its threads has. */
SCENARIO(unshared)
{
	prepare();
	spawn(start_thread(lock_apart, "keeper"); idle("holder"));
	examine(spawn(meet(); int fd = file("a"); last("asked"); flock(fd, LOCK_EX)), 3);
}

/* Each process has a thread that is not part of the cycle. */
SCENARIO(threaded)
{
	prepare();
	spawn(start_thread(idle, "spare"); cross_flocks("stranger", "b", "a"));
	examine(spawn(start_thread(idle, "spare"); cross_flocks("asked", "a", "b")), 4);
}

/* The jam has ids of its own, as in a container. */
SCENARIO(nested)
{
	prepare();
	examine(spawn(OK(unshare(CLONE_NEWPID)); pid_t child = spawn(reap(spawn(mutexes()))); last("outer"); reap(child)), 7);
}

static void *take_in_time(void *unused)
{
	pthread_mutex_lock(&right);
	pthread_barrier_wait(&both);
	last("timed");
	pthread_mutex_timedlock(&left, &(struct timespec){ .tv_sec = time(NULL) + 3600 });
	return unused;
}

static void *await_condition(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	last("condition");
	pthread_cond_wait(&condition, &mutex);
	return unused;
}

static void watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = OK(epoll_create1(0));

	OK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	last("epoll");
	/* It fails with EINTR after any stop or signal. */
	epoll_wait(set, &event, 1, -1);
	say("disturbed");
}

/* Waits that look like deadlocks and are none. */
SCENARIO(innocent)
{
	prepare();
	examine(spawn(
		int ends[2], pair[2];

		/* As with make's tokens: the reader holds the other end, but so does another. */
		OK(pipe(ends));
		spawn(listen_to(ends[0], "tokens"));
		close(ends[0]);
		OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
		spawn(close(pair[0]); close(ends[1]); watch(pair[1]));
		close(pair[1]);
		pthread_barrier_init(&both, NULL, 2);
		start_thread(take_both, &left);
		start_thread(take_in_time, NULL);
		start_thread(await_condition, NULL);
		idle("root")), 6);
}

static void share_mutex(int protocol, int robustness)
{
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setprotocol(&kind, protocol);
	pthread_mutexattr_setrobust(&kind, robustness);
	pthread_mutex_init(&shared->mutex, &kind);
	pthread_mutex_lock(&shared->mutex);
	pid_t child = spawn(last("waiter"); pthread_mutex_lock(&shared->mutex));
	last("owner");
	reap(child);
}

SCENARIO(shared)
{
	prepare();
	examine(spawn(share_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED)), 2);
}

SCENARIO(robust)
{
	prepare();
	examine(spawn(share_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST)), 2);
}

SCENARIO(inheriting)
{
	prepare();
	examine(spawn(share_mutex(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED)), 2);
}

/* The holder of a lock has been stopped, as by Ctrl-Z. */
SCENARIO(stopped)
{
	prepare();
	pid_t holder = spawn(OK(flock(file("a"), LOCK_EX)); name("holder"); raise(SIGSTOP));

	OK(waitpid(holder, NULL, WUNTRACED));
	examine(spawn(int fd = file("a"); last("waiter"); flock(fd, LOCK_EX)), 1);
	CHECK(proc_has(holder, "status", "State:\tT"));
}

/* A process locks one file twice, under names that try to write to the terminal. */
SCENARIO(hostile)
{
	prepare();
	examine(spawn(
		OK(flock(file("\033[2J\n\377"), LOCK_EX));
		int again = file("\033[2J\n\377");
		last("\033[31m\n\377");
		flock(again, LOCK_SH)), 1);
}
