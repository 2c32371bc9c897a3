/* Functions to probe. This program keeps its symbols and its debug information. */
#include "test.h"

#include <linux/seccomp.h>
#include <setjmp.h>
#include <ucontext.h>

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

/* Each of these ends by jumping to the next function. */
#define TAIL __attribute__((musttail)) return

static jmp_buf escape;

PROBED long helper(long n)
{
	if (n < 0)
		longjmp(escape, 1);
	USE(n);
	return 2 * n;
}

PROBED long relay(long n)
{
	TAIL helper(n + 1);
}

PROBED long is_even(long n);

PROBED long is_odd(long n)
{
	if (!n)
		return 0;
	TAIL is_even(n - 1);
}

PROBED long is_even(long n)
{
	if (!n)
		return 1;
	TAIL is_odd(n - 1);
}

/* One call site and one frame serve all the calls. */
SCENARIO(tails)
{
	static long (*volatile const calls[])(long) = { relay, helper, relay, helper, relay, is_even };
	static const long arguments[] = { 1, 3, -5, 4, 9, 5 };

	for (volatile int i = 0; i < 6; i++) {
		if (!setjmp(escape))
			USE(calls[i](arguments[i]));
	}
}

/* Where dispatch ends cannot be known, so it gets the kernel's return probe. */
long (*volatile dispatched)(long);

PROBED long dispatch(long n)
{
	TAIL dispatched(n);
}

static long nest(long n)
{
	long below = n ? dispatch(n - 1) : 0;

	USE(below);
	return below + 1;
}

SCENARIO(nested)
{
	dispatched = nest;
	CHECK(dispatch(99) == 100);
}

static ucontext_t scheduler, fibers[2];

PROBED long await_turn(long who)
{
	OK(swapcontext(&fibers[who], &scheduler));
	USE(who);
	return 100 + who;
}

static void run_fiber(int who)
{
	for (int i = 0; i < 2; i++)
		CHECK(await_turn(who) == 100 + who);
}

static void *give_turns(void *unused)
{
	for (int i = 0; i < 2; i++)
		OK(swapcontext(&scheduler, &fibers[i]));
	return unused;
}

/* Each call returns on another thread than it began on. */
SCENARIO(fibers)
{
	static char stacks[2][1 << 16];

	for (int i = 0; i < 2; i++) {
		OK(getcontext(&fibers[i]));
		fibers[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(stacks[i]) };
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
	}
	give_turns(NULL);
	join(start_thread(give_turns, NULL));
	give_turns(NULL);
}

static char shared_stack[1 << 16];

static void run_once(int who)
{
	CHECK(await_turn(who) == 100 + who);
}

/* Two fibers take turns on one stack, and are copied away in between. */
SCENARIO(copied_fibers)
{
	static char copies[2][sizeof(shared_stack)];

	for (int i = 0; i < 2; i++) {
		OK(getcontext(&fibers[i]));
		fibers[i].uc_stack = (stack_t){ .ss_sp = shared_stack, .ss_size = sizeof(shared_stack) };
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], (void (*)(void))run_once, 1, i);
		OK(swapcontext(&scheduler, &fibers[i]));
		memcpy(copies[i], shared_stack, sizeof(shared_stack));
	}
	for (int i = 0; i < 2; i++) {
		memcpy(shared_stack, copies[i], sizeof(shared_stack));
		OK(swapcontext(&scheduler, &fibers[i]));
	}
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

static void *parse_at_each_step(void *unused)
{
	for (int step = 1;; step++) {
		await();
		USE(parse("orphaned", step));
		say("step%d", step);
	}
	return unused;
}

/* The main thread exits at the first step, and another carries on. */
SCENARIO(leaderless)
{
	say("ready");
	await();
	start_thread(parse_at_each_step, NULL);
	pthread_exit(NULL);
}

static void *run_again(void *unused)
{
	OK(execl("/proc/self/exe", "hits", "insistent", NULL));
	return unused;
}

/* It calls parse until the test has seen that. */
SCENARIO(insistent)
{
	char byte;

	OK(fcntl(0, F_SETFL, O_NONBLOCK));
	do
		USE(parse("insistent", 0));
	while (usleep(1000), read(0, &byte, 1) < 0);
}

SCENARIO(exec_from_thread)
{
	join(start_thread(run_again, NULL));
}

SCENARIO(strict)
{
	dispatched = helper;
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	USE(parse("confined", 5));
	USE(dispatch(4));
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

PROBED int fill(char *buffer, int room, size_t *filled)
{
	USE(buffer);
	USE(filled);
	if (room < 5)
		return -1;
	memcpy(buffer, "hello", 5);
	*filled = 4;
	USE(buffer);
	return 5;
}

SCENARIO(fills)
{
	char buffer[] = "..........";
	volatile int room = 2;
	size_t filled = 0;

	USE(fill(buffer, room, &filled));
	room = 8;
	USE(fill(buffer, room, &filled));
}
