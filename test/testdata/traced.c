/* Programs whose hardware trace is known. They ask the test PMU of test/vm/pmu for it. */
#include "test.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

enum patience { HASTY, PATIENT, INSISTENT };

/* Adds that many units to the trace, each with the tag and the next number. */
static void emit(unsigned tag, unsigned count, enum patience patience)
{
	static unsigned next, last_tag;
	static int fd;

	if (!fd)
		fd = OK(open("/proc/emit_trace", O_WRONLY));
	if (tag != last_tag)
		next = 0, last_tag = tag;
	char request[64];
	OK(write(fd, request, snprintf(request, sizeof(request), "%u %u %u %u", tag, next, count, patience)));
	next += count;
}

static void pin(void)
{
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	OK(sched_setaffinity(0, sizeof(first), &first));
}

/* emit TAG COUNT */
SCENARIO(emit)
{
	emit(atoi(args[0]), atoi(args[1]), PATIENT);
}

/* switched TAG COUNT: as emit, after it has given its one CPU to a child. */
SCENARIO(switched)
{
	pin();
	reap(spawn());
	scenario_emit();
}

/* steps UID TAG COUNT...: emits a COUNT at each step, on the first CPU. A negative one does not wait for room. */
SCENARIO(steps)
{
	pin();
	OK(setuid(atoi(args[0])));
	say("ready");
	for (int step = 1; args[step + 1]; step++) {
		int count = atoi(args[step + 1]);

		await();
		emit(atoi(args[1]), abs(count), count < 0 ? HASTY : INSISTENT);
		say("done%d", step);
	}
	await();
}

/* setid UID: at its step, runs a brief program with another effective user, as a set-id file would. */
SCENARIO(setid)
{
	OK(setresuid(atoi(args[0]), 0, 0));
	say("ready");
	await();
	emit(1, 5, PATIENT);
	OK(execlp("traced", "traced", "emit", "2", "5", NULL));
}

/* Two processes take turns on one CPU, and emit one unit in each. */
static void take_turns(void (*in_child)(void), unsigned (*tag)(void))
{
	int there[2], back[2];
	char byte = 0;

	pin();
	OK(pipe(there));
	OK(pipe(back));
	pid_t child = spawn({
		in_child();
		for (int i = 0; i < 20; i++) {
			OK(read(there[0], &byte, 1));
			emit(tag(), 1, PATIENT);
			OK(write(back[1], &byte, 1));
		}
	});
	for (int i = 0; i < 20; i++) {
		emit(tag(), 1, PATIENT);
		OK(write(there[1], &byte, 1));
		OK(read(back[0], &byte, 1));
	}
	reap(child);
}

static void nothing(void)
{
}

static unsigned own_pid(void)
{
	return getpid();
}

/* family: the tags are the pids. */
SCENARIO(family)
{
	take_turns(nothing, own_pid);
}

static void become_user(void)
{
	emit(0, 1, PATIENT);
	OK(setuid(1002));
	emit(1002, 1, PATIENT);
}

/* users: the tags are the uids. The child changes its user between two units, without leaving the CPU. */
SCENARIO(users)
{
	take_turns(become_user, getuid);
}

/* Returns how many bytes ten units leave in the area of a CPU's event. */
static long traced_bytes(int enable_first)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = atoi(args[0]), .disabled = 1 };
	long page = getpagesize();
	int fd = OK(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0));

	if (enable_first)
		OK(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
	struct perf_event_mmap_page *control = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(control != MAP_FAILED);
	control->aux_offset = control->aux_size = 2 * page;
	void *area = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 2 * page);
	CHECK(area != MAP_FAILED);
	if (!enable_first)
		OK(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
	emit(1, 10, HASTY);
	OK(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0));
	long bytes = control->aux_head;
	OK(munmap(area, 2 * page));
	OK(munmap(control, 2 * page));
	OK(close(fd));
	return bytes;
}

/* orders PMU-TYPE */
SCENARIO(orders)
{
	pin();
	say("enabled first: %ld", traced_bytes(1));
	say("mapped first: %ld", traced_bytes(0));
}
