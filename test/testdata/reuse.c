/* Tasks that have one id in turn. It needs a PID namespace of its own. */
#include "test.h"

#define REUSED 500

static void reuse_id(void)
{
	int fd = OK(open("/proc/sys/kernel/ns_last_pid", O_WRONLY));

	CHECK(dprintf(fd, "%d", REUSED - 1) > 0);
	OK(close(fd));
}

/* Every task has the same name, so only its number of calls tells it from the others. */
static void *call(void *times)
{
	if (gettid() != REUSED) {
		say("taken");
		exit(0);
	}
	for (long n = (long)times; n--;)
		CHECK(getpgid(-1) == -1);
	return NULL;
}

SCENARIO(processes)
{
	for (long times = 3; times <= 5; times += 2) {
		reuse_id();
		reap(spawn(call((void *)times)));
	}
}

SCENARIO(threads)
{
	for (long times = 3; times <= 5; times += 2) {
		reuse_id();
		join(start_thread(call, (void *)times));
		while (!syscall(SYS_tgkill, getpid(), REUSED, 0))
			sched_yield();
	}
}
