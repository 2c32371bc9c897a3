/* The ways in which an optimising compiler has a function end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

volatile int sink;

KEPT __attribute__((cold)) void complain(int n) { sink = n; }

KEPT int rarely(int n)
{
	if (n == 2) {
		complain(n);
		return -sink;
	}
	return 10 * n;
}

/* A table of jumps, in a function with no frame. */
KEPT int choose(int n)
{
	switch (n) {
	case 0: return sink + 1;
	case 1: sink = 7; return 21;
	case 2: sink += 3; return 22;
	case 3: sink ^= 5; return 23;
	case 4: sink *= 9; return 24;
	case 5: sink -= 2; return 25;
	}
	return -1;
}

KEPT int maybe_relay(int n) { return n & 1 ? rarely(n + 1) : n; }

/* The loop starts at the first instruction. */
KEPT void drain(volatile int *left) { while (--*left) {} }

KEPT void *whence(void) { return __builtin_return_address(0); }

KEPT int labels(int n)
{
	static void *const steps[] = { &&more, &&done };
more:
	sink++;
	goto *steps[--n <= 0];
done:
	return 77;
}

/* Only its tail call is at risk, and a cancellation comes before that. */
KEPT int wait_then_parse(const char *text)
{
	if (!text)
		pause();
	return rand_r((unsigned *)&sink);
}

static void release(void *unused) { puts("released"); }

static void *waiter(void *unused)
{
	pthread_cleanup_push(release, NULL);
	pthread_cancel(pthread_self());
	sink = wait_then_parse(NULL);
	pthread_cleanup_pop(0);
	return NULL;
}

KEPT void leave(int status) { exit(status); }

int main(int argc, char **argv)
{
	volatile int left = 5;
	pthread_t thread;

	for (int i = argc; i < 4; i++) {
		sink = rarely(i);
		sink = choose(i);
		sink = maybe_relay(i);
	}
	drain(&left);
	sink = labels(argc + 3);
	pthread_create(&thread, NULL, waiter, NULL);
	pthread_join(thread, NULL);
	sink = wait_then_parse(argv[0]);
	leave((unsigned long)((char *)whence() - (char *)main) > 4096);
}
