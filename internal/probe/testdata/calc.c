// What the tests of probes resolve and trace. They find lines by their comments.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

enum mode { FAST = 1, SLOW = -2 };

struct limits {
	short low, high;
	int steps[4];
};

struct job {
	const char *name;
	enum mode mode;
	unsigned urgent : 1, retries : 5;
	struct limits limits;
	char tag[8];
	union {
		long id;
		char *alias;
	};
	struct job *next;
};

struct pair {
	int left, right;
};

volatile long sink;
int total = 7;

OPAQUE int parse(const char *expr, int base)
{
	int length = strlen(expr);
	sink = length + base; // parsed
	return length;
}

int scan(const char *expr, int base) __attribute__((alias("parse")));

OPAQUE void run(struct job *job, bool wait, double share, long a, long b, long c, long d, long stacked)
{
	sink = job->limits.low + wait + share + a + b + c + d + stacked;
}

OPAQUE int sum(struct pair pair)
{
	return pair.left + pair.right;
}

static inline __attribute__((always_inline)) void note(long value)
{
	sink = value; // noted
}

// Without optimisation, the loop starts where the prologue ends.
OPAQUE void drain(int left)
{
	do
		sink = left;
	while (--left > 0);
}

OPAQUE long forget(long early)
{
	sink = early;
	sink = rand();
	return sink; // forgotten
}

OPAQUE static int twice_plain(int n) { return 2 * n; }
OPAQUE static int twice_shift(int n) { return n << 1; }
static void *choose_twice(void) { return total == 7 ? twice_shift : twice_plain; }
int twice(int n) __attribute__((ifunc("choose_twice")));

int main(int argc, char **argv)
{
	struct job second = {.name = "second"};
	struct job first = {"first", SLOW, 1, 19, {-3, 9, {10, 20, 30, 40}}, "tag", {77}, &second};
	for (int i = 0; i < 12; i++)
		parse("1+2", i);
	run(&first, true, 0.5, 1, 2, 3, 4, 55);
	sink = sum((struct pair){argc + 2, argc - 5});
	note(argc + 100);
	drain(argc + 4);
	note(argc + 200);
	forget(argc);
	sink = twice(21);
	free(*(void *volatile *)&(void *){malloc(4242)});
	return argv[argc] != NULL;
}
