/* Programs whose samples are known: how many, where, and whose. */
#include "test.h"

#include <time.h>

#define KEEP __attribute__((noinline))

/* Where touch maps its pages, above any heap and below all else. */
#define ARENA 0x60000000UL

static volatile unsigned long sink;

KEEP static void inner(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

KEEP static void outer(long milliseconds)
{
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		inner();
	sink++;
}

/* Faults once on each of that many pages, from ARENA on. */
KEEP static void touch(long pages)
{
	long size = pages * getpagesize();
	volatile char *arena = mmap((void *)ARENA, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	CHECK(arena == (char *)ARENA);
	madvise((void *)arena, size, MADV_NOHUGEPAGE);
	for (long at = 0; at < size; at += getpagesize())
		arena[at] = 1;
	OK(munmap((void *)arena, size));
}

/* Touches pages and asks for the parent, that many times each. */
static void work(long count)
{
	touch(count);
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
}

static void hold(void)
{
	say("ready");
	await();
}

/* spin MILLISECONDS */
SCENARIO(spin)
{
	outer(atol(args[0]));
}

static void *spin_when_told(void *unused)
{
	OK(prctl(PR_SET_NAME, "worker"));
	hold();
	outer(atol(args[0]));
	return unused;
}

/* held_spin MILLISECONDS: in a thread that is there before the recording. */
SCENARIO(held_spin)
{
	join(start_thread(spin_when_told, NULL));
}

/* work COUNT */
SCENARIO(work)
{
	work(atol(args[0]));
}

/* steps COUNT: works at each step. */
SCENARIO(steps)
{
	hold();
	for (int step = 1;; step++) {
		work(atol(args[0]));
		say("done%d", step);
		await();
	}
}

/* users: as root it works 1 time, as user 1001 20 times, and as 1002 300 times. */
SCENARIO(users)
{
	work(1);
	reap(spawn({
		OK(setgid(77));
		OK(setuid(1001));
		work(10);
		reap(spawn(work(10)));
	}));
	reap(spawn({
		OK(setuid(1002));
		for (int i = 0; i < 30; i++) {
			work(10);
			usleep(1);
		}
	}));
}
