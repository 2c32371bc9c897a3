/* Known numbers of calls. */
#include "test.h"

static void repeat(long number, long count)
{
	while (count--)
		syscall(number);
}

static void storm(void)
{
	int processes = atoi(args[0]);

	for (int i = 0; i < processes; i++)
		spawn(repeat(SYS_getppid, atol(args[1])));
	for (int i = 0; i < processes; i++)
		reap(-1);
	say("done");
}

/* storm PROCESSES CALLS: each process calls getppid so often. */
SCENARIO(storm)
{
	storm();
}

/* The same, between two steps of the test. */
SCENARIO(held_storm)
{
	say("ready");
	await();
	storm();
	await();
}

/* mixed CALLS: so many each of getppid and sched_yield, at the test's step. */
SCENARIO(mixed)
{
	say("ready %d", getpid());
	await();
	for (long i = atol(args[0]); i > 0; i--) {
		syscall(SYS_getppid);
		syscall(SYS_sched_yield);
	}
	say("done");
	await();
}

/* bulk CALLS SIZE: at each step so many pwrite64 calls of that size. Ends with its input. */
SCENARIO(bulk)
{
	int null = OK(open("/dev/null", O_WRONLY));
	size_t size = atol(args[1]);
	char *data = memset(malloc(size), 'a', size), byte;

	say("ready");
	for (int batch = 1; OK(read(0, &byte, 1)); batch++) {
		for (int i = atoi(args[0]); i > 0; i--)
			OK(pwrite(null, data, size, 0));
		say("batch %d", batch);
	}
}

static void pin(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	OK(sched_setaffinity(0, sizeof(set), &set));
}

/* pinned CPU CALLS: at the test's step, moves to that CPU and calls getppid. */
SCENARIO(pinned)
{
	say("ready");
	await();
	pin(atoi(args[0]));
	repeat(SYS_getppid, atol(args[1]));
}

/* Calls getppid on the CPU that it names, until it is killed or orphaned. */
SCENARIO(bystander)
{
	int cpu = sched_getcpu();
	pid_t parent = getppid();

	pin(cpu);
	say("cpu %d", cpu);
	while (getppid() == parent)
		;
}
