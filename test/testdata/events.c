/* Known tracepoints and page faults. */
#include "test.h"

#include <sys/resource.h>

/* Hits signal:signal_generate, and expects that under the caller's ids. */
static __attribute__((noinline)) void *raise_one(void *number)
{
	int sig = (intptr_t)number;

	say("caller %lu", (unsigned long)__builtin_return_address(0));
	signal(sig, SIG_IGN);
	OK(syscall(SYS_tgkill, getpid(), gettid(), sig));
	expect("type=event name=signal:signal_generate args.sig=%d args.code=%d args.pid=%d pid=%d tid=%d comm=events",
	       sig, SI_TKILL, gettid(), getpid(), gettid());
	return NULL;
}

/* A tracepoint between two calls, in a thread and in a child. */
SCENARIO(signals)
{
	expect_mark("before");
	raise_one((void *)SIGUSR1);
	expect_mark("after");
	join(start_thread(raise_one, (void *)SIGUSR2));
	reap(spawn(raise_one((void *)SIGURG)));
}

SCENARIO(opens)
{
	close(OK(open(".", O_RDONLY)));
	close(create("new", ""));
}

static __attribute__((noinline)) void touch(volatile char *page)
{
	(void)*page;
}

static void touch_pages(void)
{
	size_t page = getpagesize();
	int fd = create("data", "x");
	char *program = realpath("/proc/self/exe", NULL);

	char *file = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, 0);
	char *fresh = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(file != MAP_FAILED && fresh != MAP_FAILED);
	touch(file + 5);
	expect("type=fault data.address=%lu major=false data.object=%s/data data.object_offset=5 code.object=%s",
	       (unsigned long)file + 5, cwd(), program);

	pid_t child = spawn(touch(fresh + page));
	expect("type=fault data.address=%lu major=false data.object=//anon code.object=%s pid=%d",
	       (unsigned long)fresh + page, program, child);
	reap(child);
}

SCENARIO(faults)
{
	touch_pages();
}

SCENARIO(held_faults)
{
	say("ready");
	await();
	touch_pages();
}

/* Tries for a major fault, and says how many the kernel counted for that. */
SCENARIO(major)
{
	int fd = create("data", "x");
	struct rusage before, after;

	OK(fsync(fd));
	CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
	char *file = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	OK(getrusage(RUSAGE_SELF, &before));
	touch(file);
	OK(getrusage(RUSAGE_SELF, &after));
	say("major %ld", after.ru_majflt - before.ru_majflt);
}

static volatile int going;

static void *call_once(void *counted)
{
	if (counted)
		syscall(SYS_getppid);
	return NULL;
}

static void *breed(void *count)
{
	for (;;) {
		intptr_t counted = going;

		join(start_thread(call_once, (void *)counted));
		if (counted && !--*(int *)count)
			break;
	}
	return NULL;
}

/*
 * breeders THREADS CALLS: each thread starts one short-lived thread after another.
 * From the test's step on, CALLS of those call getppid.
 */
SCENARIO(breeders)
{
	int n = atoi(args[0]), counts[n];
	pthread_t threads[n];

	for (int i = 0; i < n; i++) {
		counts[i] = atoi(args[1]);
		threads[i] = start_thread(breed, &counts[i]);
	}
	say("ready");
	await();
	going = 1;
	for (int i = 0; i < n; i++)
		join(threads[i]);
}

static pthread_barrier_t start;

static void *wait_and_breed(void *unused)
{
	pthread_barrier_wait(&start);
	syscall(SYS_getppid);
	join(start_thread(call_once, "counted"));
	return unused;
}

/* crowd THREADS: at the test's step each thread calls getppid, and starts one that does. */
SCENARIO(crowd)
{
	int n = atoi(args[0]);
	pthread_t threads[n];

	pthread_barrier_init(&start, NULL, n + 1);
	for (int i = 0; i < n; i++)
		threads[i] = start_thread(wait_and_breed, NULL);
	say("ready");
	await();
	pthread_barrier_wait(&start);
	for (int i = 0; i < n; i++)
		join(threads[i]);
}

/* Runs until it is killed or its input ends. */
SCENARIO(spin)
{
	char byte;

	OK(fcntl(0, F_SETFL, O_NONBLOCK));
	while (read(0, &byte, 1))
		for (volatile int i = 0; i < 1000000; i++)
			;
}
