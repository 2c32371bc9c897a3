/* Descriptors that another thread changes during a call. */
#include "test.h"

static int ends[2];
static _Atomic pid_t reader;

static void *read_one(void *unused)
{
	char byte;

	reader = gettid();
	CHECK(syscall(SYS_read, ends[0], &byte, 1) == 1);
	return unused;
}

/* during_a_read puts other in the place of a descriptor that a thread is reading, or closes that. */
static void during_a_read(int other)
{
	pthread_t thread;
	int kept;

	OK(pipe(ends));
	kept = OK(dup(ends[0]));
	reader = 0;
	thread = start_thread(read_one, NULL);
	while (!reader)
		sched_yield();
	await_blocked(reader, SYS_read);
	OK(other < 0 ? close(ends[0]) : dup3(other, ends[0], 0));
	OK(write(ends[1], "x", 1));
	join(thread);
	OK(close(kept));
}

SCENARIO(replaced)
{
	during_a_read(create("other", ""));
	expect("read tid=%d ret=1 fds.%d.type=pipe fds.%d.replaced=true", reader, ends[0], ends[0]);
}

/* The read worked, so it can have used no other file. */
SCENARIO(closed)
{
	during_a_read(-1);
	expect("read tid=%d ret=1 fds.%d.type=pipe !fds.%d.replaced", reader, ends[0], ends[0]);
}
