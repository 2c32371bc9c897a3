/*
 * A program to profile: two threads and a child spend CPU time in known
 * functions, in libc, in the vDSO and in the kernel.
 */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef WITHOUT_VDSO
#include <sys/syscall.h>
#define clock_gettime(clock, time) syscall(SYS_clock_gettime, clock, time)
#endif

#define FUNCTION __attribute__((noinline))

static volatile unsigned long sink = SEED;

FUNCTION void spin(int rounds)
{
	for (volatile int i = 0; i < rounds; i++)
		sink++;
}

FUNCTION void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin(200000);
}

FUNCTION void ask_kernel(void)
{
	for (int i = 0; i < 200; i++)
		getppid();
}

/* It ends by CPU time, so that the number of samples is about the same on any machine. */
FUNCTION void *work(void *unused)
{
	for (struct timespec used = {}; !used.tv_sec && used.tv_nsec < 60000000;) {
		spin(100000);
		descend(3);
		ask_kernel();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	if (!fork())
		_exit(!!work(NULL));
	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	return wait(NULL) < 0;
}
