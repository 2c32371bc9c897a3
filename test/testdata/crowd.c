/*
 * Crowds of processes and threads, which make known numbers of calls. Each
 * scenario says that it is ready, and starts at the test's step.
 */
#include "test.h"

#include <linux/io_uring.h>
#include <sys/resource.h>

static void await_start(void)
{
	say("ready %d", getpid());
	await();
}

/* Runs work in args[0] processes on one CPU, where they keep preempting each other. */
static void on_one_cpu(void (*work)(long count))
{
	pthread_barrier_t *all = mmap(NULL, sizeof(*all), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	int processes = atoi(args[0]);
	cpu_set_t one = {};

	CHECK(all != MAP_FAILED);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	CHECK(pthread_barrier_init(all, &shared, processes) == 0);
	await_start();
	CPU_SET(OK(sched_getcpu()), &one);
	OK(sched_setaffinity(0, sizeof(one), &one));
	for (int i = 0; i < processes; i++)
		spawn(pthread_barrier_wait(all); work(atol(args[1])));
	for (int i = 0; i < processes; i++)
		reap(-1);
	say("done");
}

static void call(long count)
{
	while (count--) {
		syscall(SYS_getppid);
		CHECK(syscall(SYS_close, -1) == -1);
	}
}

/* calls PROCESSES COUNT: each calls getppid, which never fails, and close, which always does. */
SCENARIO(calls)
{
	on_one_cpu(call);
}

static int file;

static void seek(long count)
{
	for (long offset = 1; offset <= count; offset++) {
		call(1);
		CHECK(syscall(SYS_lseek, file, offset, SEEK_SET) == offset);
	}
}

/* seeks PROCESSES COUNT: the same, and an lseek whose result tells which call it belongs to. */
SCENARIO(seeks)
{
	file = create("file", "");
	on_one_cpu(seek);
}

static void ignore(int signal)
{
	(void)signal;
}

static void breed(long count)
{
	/*
	 * A child has the pages of the stack, but not yet those of constants. Absent arguments are
	 * read through a hook that has no safe kind, and are marked unreadable if that is skipped.
	 */
	char path[] = "/proc/self/exe", name[] = "crowd", scenario[] = "child";

	while (count--) {
		int status;
		pid_t child = spawn(OK(execl(path, name, scenario, args[2], NULL)));

		OK(waitpid(child, &status, 0));
		CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
	}
}

/* children PROCESSES COUNT SIGNALS: each starts so many children, one after the other. */
SCENARIO(children)
{
	on_one_cpu(breed);
}

/* child SIGNALS: takes SIGUSR1 so often, calls getppid and exits with 7. */
SCENARIO(child)
{
	handle(SIGUSR1, ignore, 0);
	for (int i = atoi(args[0]); i > 0; i--)
		OK(raise(SIGUSR1));
	syscall(SYS_getppid);
	_exit(7);
}

/* A new ring's entries are zero, so every index in it submits the first entry, which is a NOP. */
static void submit_nops(long count)
{
	struct io_uring_params params = {};
	int ring = OK(syscall(SYS_io_uring_setup, 8, &params));
	char *rings = mmap(NULL, params.sq_off.array, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);

	CHECK(rings != MAP_FAILED);
	while (count--) {
		++*(_Atomic unsigned *)(rings + params.sq_off.tail);
		CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
		++*(_Atomic unsigned *)(rings + params.cq_off.head);
	}
}

/* nops PROCESSES COUNT: each runs so many io_uring operations, one in each call. */
SCENARIO(nops)
{
	on_one_cpu(submit_nops);
}

static pthread_barrier_t runnable;

static void *compute_and_read(void *unused)
{
	char bytes[64];

	pthread_barrier_wait(&runnable);
	for (long i = atol(args[1]), turns = atol(args[2]); i > 0; i--) {
		for (volatile long turn = 0; turn < turns; turn++)
			;
		OK(pread(file, bytes, sizeof(bytes), 0));
	}
	return unused;
}

/* threads THREADS CALLS TURNS: all are runnable at once, and spin so many turns before each pread64. */
SCENARIO(threads)
{
	int count = atoi(args[0]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	file = OK(open("/dev/zero", O_RDONLY));
	pthread_attr_init(&small);
	CHECK(pthread_attr_setstacksize(&small, 128 << 10) == 0);
	CHECK(pthread_barrier_init(&runnable, NULL, count) == 0);
	await_start();
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], &small, compute_and_read, NULL) == 0);
	for (int i = 0; i < count; i++)
		join(threads[i]);
}

/* disk CALLS SIZE: writes text with pwrite64, and waits for the disk after every 64 calls. */
SCENARIO(disk)
{
	size_t size = atol(args[1]);
	char *text = memset(malloc(size), 'a', size);

	file = OK(open("file", O_WRONLY | O_CREAT | O_EXCL, 0600));
	await_start();
	for (long i = 0; i < atol(args[0]); i++) {
		CHECK(pwrite(file, text, size, i % 64 * size) == (ssize_t)size);
		if (i % 64 == 63)
			OK(fdatasync(file));
	}
}

/* Prints how the process is scheduled. */
SCENARIO(priority)
{
	struct sched_param param;
	cpu_set_t cpus;

	await_start();
	OK(sched_getparam(0, &param));
	OK(sched_getaffinity(0, sizeof(cpus), &cpus));
	say("scheduling policy %d, priority %d, nice %d, timer slack %d, CPUs %d", sched_getscheduler(0), param.sched_priority,
	    getpriority(PRIO_PROCESS, 0), prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0), CPU_COUNT(&cpus));
}
