/* Processes for stuck to choose among, to sample and to follow. The test gives them a PID namespace. */
#include "test.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>

static void name(const char *text)
{
	OK(prctl(PR_SET_NAME, text));
}

static volatile int *spinning;

static __attribute__((noinline)) void spin(void)
{
	for (;;)
		*spinning = 1;
}

static pid_t reader(const char *who, int fd, int other)
{
	char byte;

	return spawn(name(who); close(other); OK(read(fd, &byte, 1)));
}

/* Two processes on a socket: the first polls, as libpq does, and the second reads. */
static void converse(const char *poller, const char *peer, int timeout)
{
	int fds[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	await_blocked(reader(peer, fds[1], fds[0]), SYS_read);
	struct pollfd watched = { fds[0], POLLIN, 0 };
	struct timespec limit = { timeout, 0 };
	await_blocked(spawn(name(poller); close(fds[1]); ppoll(&watched, 1, timeout ? &limit : NULL, NULL)), SYS_ppoll);
	close(fds[0]);
	close(fds[1]);
}

static pid_t worker;

static void *work(void *result)
{
	name("worker");
	__atomic_store_n(&worker, gettid(), __ATOMIC_SEQ_CST);
	await();
	return result;
}

SCENARIO(all)
{
	static int words[2];

	spinning = mmap(NULL, sizeof(*spinning), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(spinning != MAP_FAILED);
	converse("client", "server", 0);
	converse("impatient", "patient", 3600);
	await_blocked(spawn(name("futex-a"); syscall(SYS_futex, &words[0], FUTEX_WAIT, 0, NULL)), SYS_futex);
	await_blocked(spawn(name("futex-b"); OK(setuid(4242)); syscall(SYS_futex, &words[1], FUTEX_WAIT, 0, NULL); pause()), SYS_futex);
	spawn(name("spinner"); spin());
	pthread_t thread = start_thread(work, NULL);
	while (!*spinning || !__atomic_load_n(&worker, __ATOMIC_SEQ_CST))
		sched_yield();
	say("ready");
	join(thread);
}
