/* From its trap on, every instruction of this program is unwound from. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, disable_tail_calls))

volatile int counter = 1;

FRAME static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

FRAME static void handler(int signal) { counter += signal + getppid(); }

FRAME static void realigned(void)
{
	_Alignas(128) volatile char buffer[128];
	struct timespec now;

	buffer[counter] = clock_gettime(CLOCK_MONOTONIC, &now);
	kill(getpid(), SIGUSR1);
	counter = buffer[1] + 1;
}

FRAME static void growing(int n)
{
	int *numbers = alloca(n * sizeof(int));

	memset(numbers, 0, n * sizeof(int));
	qsort(numbers, n, sizeof(int), compare);
	realigned();
}

FRAME static _Noreturn void last(void)
{
	raise(SIGTRAP);
	growing(counter + 2);
	_exit(0);
}

/* Its return address lies past its end. */
FRAME static void outer(void) { last(); }

int main(void)
{
	signal(SIGUSR1, handler);
	outer();
}
