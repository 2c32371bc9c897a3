/* Calls at the bottom of known stacks. Built with symbols and lines, and without frame pointers. */
#include "test.h"

#include <sys/uio.h>

#define FRAME __attribute__((noinline)) static

FRAME void inner(const char *label)
{
	CHECK(chdir(label) == -1); say("line %d", __LINE__);
}

FRAME void outer(const char *label)
{
	inner(label);
}

SCENARIO(plain)
{
	outer("plain");
}

/* Stays until the test has seen each call. */
SCENARIO(waiting)
{
	say("ready");
	await();
	outer("waiting");
	await();
}

FRAME void handler(int signal)
{
	(void)signal;
	outer("handler");
}

FRAME void interrupted(void)
{
	OK(raise(SIGUSR1));
}

SCENARIO(signal)
{
	handle(SIGUSR1, handler, strcmp(args[0], "siginfo") ? 0 : SA_SIGINFO);
	outer("started");
	await();
	interrupted();
}

FRAME void *worker(void *unused)
{
	outer("thread");
	return unused;
}

/* An Arm CPU before v8.1 faults on a new child's first use of each page, and a hook cannot take a fault. */
FRAME void touch_stack(void)
{
	for (volatile char *at = __builtin_frame_address(0); at < (char *)environ; at++)
		(void)*at;
}

FRAME void breed(void)
{
	pid_t child;

	join(start_thread(worker, NULL));
	reap(spawn(touch_stack(); outer("child")));
	if (!(child = vfork()))
		_exit(0);
	reap(child);
}

/* Its frame puts the child's stack on more than one page, wherever that starts. */
SCENARIO(family)
{
	volatile char room[1 << 12] = { 0 };

	breed();
	CHECK(!room[0]);
}

/* Asking for its frame's address gives a function a frame pointer. */
FRAME void framed(int depth)
{
	void *volatile frame = __builtin_frame_address(0);
	volatile char room[200] = { 0 };

	if (depth)
		framed(depth - 1);
	else
		CHECK(chdir("deep") == -1 && frame && !room[0]);
}

/* Nothing ever touches the pages in the middle of its frame. */
FRAME void hollow(void)
{
	char room[10 << 12];

	outer("hollow");
	__asm__ volatile("" : : "r"(room));
}

SCENARIO(hollow)
{
	hollow();
}

SCENARIO(deep)
{
	mark("shallow");
	framed(20);
}

/* Its buffers would fill any record. */
SCENARIO(bulky)
{
	static char data[1 << 16];
	struct iovec one = { memset(data, 'a', sizeof(data)), sizeof(data) }, all[] = { one, one, one, one };

	OK(writev(create("file", ""), all, 4));
}

FRAME void touch(volatile char *page)
{
	say("page %lu", (unsigned long)page);
	*page = 1;
}

SCENARIO(fault)
{
	char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	touch(page);
}
