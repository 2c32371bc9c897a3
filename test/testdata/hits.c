/* Functions to probe. This program keeps its symbols and its debug information. */
#include "test.h"

#include <linux/seccomp.h>

#define PROBED __attribute__((noinline, used))
/* Keeps a value, and the call that has it, from being optimised away. */
#define USE(x) __asm__ volatile("" : : "r"(x) : "memory")

PROBED int parse(const char *expr, int depth)
{
	USE(expr);
	return -depth;
}

static void *parse_often(void *count)
{
	for (long i = 0; i < (long)count; i++)
		USE(parse("often", i));
	return NULL;
}

SCENARIO(twelve)
{
	parse_often((void *)12);
}

enum colour { RED, GREEN, BLUE = -7 };

struct shape {
	const char *name;
	enum colour colour;
	double area;
	int small : 5;
	short corners[3];
	struct shape *next;
};

PROBED void draw(struct shape *shape, enum colour colour, unsigned char alpha)
{
	USE(shape);
	USE(colour);
	USE(alpha);
}

SCENARIO(values)
{
	/* Across two pages that nothing has touched. */
	long page = getpagesize();
	int fd = create("text", "");
	char *text;

	OK(pwrite(fd, "untouched", 10, page - 4));
	text = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE, fd, 0);
	CHECK(text != MAP_FAILED);
	OK(unlink("text"));

	mark("before");
	USE(parse(text + page - 4, 0));
	USE(parse(NULL, 1));
	USE(parse((char *)8192, 2));
	USE(parse("\033[2J\n", 3));
	draw(&(struct shape){ "box", BLUE, 1.5, -3, { 1, 2, 3 }, NULL }, GREEN, 200);
	mark("after");
}

PROBED long descend(long n)
{
	long below = n ? descend(n - 1) : 0;

	USE(below);
	return below + 1;
}

SCENARIO(deep)
{
	CHECK(descend(99) == 100);
}

static void *descend_often(void *count)
{
	for (long i = 0; i < (long)count; i++)
		USE(descend(1));
	return NULL;
}

/* storm THREADS CALLS: each thread enters descend so often, between two steps. */
SCENARIO(storm)
{
	int threads = atoi(args[0]);
	pthread_t thread[threads];

	say("ready");
	await();
	for (int i = 0; i < threads; i++)
		thread[i] = start_thread(descend_often, (void *)(atol(args[1]) / 2));
	for (int i = 0; i < threads; i++)
		join(thread[i]);
	say("done");
	await();
}

/* A thread and a child. The child goes on until the test has seen it. */
SCENARIO(family)
{
	USE(parse("parent", 0));
	join(start_thread(parse_often, (void *)3));
	reap(spawn(OK(fcntl(0, F_SETFL, O_NONBLOCK)); char byte; do USE(parse("child", 0)); while (usleep(1000), read(0, &byte, 1) < 0)));
}

SCENARIO(strict)
{
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	USE(parse("confined", 5));
	syscall(SYS_exit, 0);
}

/* A USDT probe, as sys/sdt.h would make it. */
__attribute__((section(".probes"), used)) volatile unsigned short hits_tick_semaphore;

#if __SIZEOF_POINTER__ == 8
#define ADDRESS ".8byte"
#else
#define ADDRESS ".4byte"
#endif

static PROBED void tick(long n)
{
	__asm__ volatile("990: nop\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"
			 ".balign 4\n"
			 ".4byte 992f-991f, 994f-993f, 3\n"
			 "991: .asciz \"stapsdt\"\n"
			 "992: .balign 4\n"
			 "993: " ADDRESS " 990b, _.stapsdt.base, hits_tick_semaphore\n"
			 ".asciz \"hits\", \"tick\", \"-8@%0\"\n"
			 "994: .balign 4\n"
			 ".popsection\n"
			 ".pushsection .stapsdt.base, \"aR\", \"progbits\"\n"
			 "_.stapsdt.base: .space 1\n"
			 ".popsection"
			 :
			 : "r"(n));
}

/* At each step it says what the semaphore is and what code parse starts with. */
SCENARIO(watched)
{
	for (long step = 0;; step++) {
		if (hits_tick_semaphore)
			tick(step);
		USE(parse("watched", step));
		say("%s%.0ld semaphore=%d code=%x", step ? "step" : "ready", step, hits_tick_semaphore, *(volatile unsigned *)parse);
		await();
	}
}

SCENARIO(ticks)
{
	for (long i = 0; i < 5; i++) {
		if (hits_tick_semaphore)
			tick(i);
	}
}

PROBED void nap(int ms)
{
	if (ms)
		usleep(1000 * ms);
	USE(ms);
}

SCENARIO(naps)
{
	nap(0);
	nap(60);
}

SCENARIO(allocate)
{
	USE(malloc(123457));
}
