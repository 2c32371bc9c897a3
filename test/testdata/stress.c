/* Heavy and long loads, of known numbers of calls. */
#include "test.h"
#include <sys/socket.h>
#include <time.h>

static void repeat(long count)
{
	while (count--)
		syscall(SYS_getppid);
}

static pthread_barrier_t all;

static void *work(void *unused)
{
	pthread_barrier_wait(&all);
	repeat(atol(args[1]));
	pthread_barrier_wait(&all);
	return unused;
}

/* threads THREADS CALLS: at the test's step each calls getppid so often, while all are alive. */
SCENARIO(threads)
{
	int count = atoi(args[0]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	CHECK(pthread_attr_setstacksize(&small, 128 << 10) == 0);
	CHECK(pthread_barrier_init(&all, NULL, count + 1) == 0);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], &small, work, NULL) == 0);
	say("ready");
	await();
	work(NULL);
	for (int i = 0; i < count; i++)
		join(threads[i]);
}

/* processes PROCESSES: eight at a time, each runs this program anew to call getppid once. */
SCENARIO(processes)
{
	int count = atoi(args[0]), overlap = 8;

	for (int i = 0; i < count + overlap; i++) {
		if (i < count)
			spawn(OK(execl("/proc/self/exe", "stress", "once", NULL)));
		if (i >= overlap)
			reap(-1);
	}
}

SCENARIO(once)
{
	repeat(1);
}

/*
 * steady ROUNDS: at each step so many rounds of 10 ms. Each has a new process
 * that names a new file and calls getppid 200 times. Ends with its input.
 */
SCENARIO(steady)
{
	char byte, name[32];
	long files = 0;

	say("ready");
	for (int phase = 1; OK(read(0, &byte, 1)); phase++) {
		struct timespec next;

		OK(clock_gettime(CLOCK_MONOTONIC, &next));
		for (int i = atoi(args[0]); i > 0; i--) {
			snprintf(name, sizeof(name), "file-%ld", files++);
			reap(spawn(create(name, "text"); OK(unlink(name)); repeat(200)));
			next.tv_nsec += 10000000;
			next.tv_sec += next.tv_nsec / 1000000000;
			next.tv_nsec %= 1000000000;
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
		}
		say("phase %d", phase);
	}
}

/* Any call that is interrupted, cut short or changed ends the server. */
static void *serve(void *socket)
{
	for (long request;;) {
		CHECK(read((long)socket, &request, sizeof(request)) == sizeof(request));
		CHECK(write((long)socket, &request, sizeof(request)) == sizeof(request));
	}
}

/* A place for probes. */
static __attribute__((noinline)) void number(long count)
{
	syscall(SYS_lseek, -1, count, SEEK_SET);
}

/* Numbers every 64th request with an lseek, whose offsets count up. */
static void *ask(void *socket)
{
	for (long request = 0, reply;; request++) {
		CHECK(write((long)socket, &request, sizeof(request)) == sizeof(request));
		CHECK(read((long)socket, &reply, sizeof(reply)) == sizeof(reply) && reply == request);
		if (request % 64 == 0)
			number(request / 64);
	}
}

/*
 * server CALLS: serves itself flat out. At each step it waits until no breakpoint
 * is in number(), and calls getppid so often. Ends with its input.
 */
SCENARIO(server)
{
	const volatile char *code = (const volatile char *)number;
	char byte, first = *code;
	int pair[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	start_thread(serve, (void *)(long)pair[0]);
	start_thread(ask, (void *)(long)pair[1]);
	say("ready");
	for (int step = 1; OK(read(0, &byte, 1)); step++) {
		while (*code != first)
			sched_yield();
		repeat(atol(args[0]));
		say("step %d", step);
	}
}
