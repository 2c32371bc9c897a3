/* Programs whose code comes and goes: mapped from one file or another, or generated. */
#include "test.h"

#include <sys/mount.h>

/* Where the code is put, and the pages that it faults on: the first for one label, the second for another. */
#define CODE ((void *)0x50000000UL)
#define PAGES ((volatile char *)0x60000000UL)
#define PAGE_STEP 0x10000

typedef void marker(const char *);

/* Has no address in it, so a copy runs anywhere. */
__attribute__((noinline, used, retain, section("movable"))) static void fault_and_mark(marker *call, const char *label, volatile char *page)
{
	*page = 1;
	call(label);
	*page = 2;
}

extern char __start_movable[], __stop_movable[];
#define MOVABLE_SIZE ((size_t)(__stop_movable - __start_movable))

/* Faults in the code at CODE, and marks from below it. */
static void run(const char *label, int page)
{
	OK((long)mmap((void *)PAGES, 2 * PAGE_STEP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	((__typeof__(fault_and_mark) *)CODE)(mark, label, PAGES + page * PAGE_STEP);
}

static void hold(const char *word)
{
	say("%s", word);
	await();
}

/* Maps the files A and B in turn at one address, far more often than a ring has room for. */
SCENARIO(swap)
{
	const char *names[] = { "A", "B" };
	int files[2];
	cpu_set_t cpus = {};

	for (int i = 0; i < 2; i++) {
		files[i] = create(names[i], "");
		OK(write(files[i], __start_movable, MOVABLE_SIZE));
	}
	CPU_SET(sched_getcpu(), &cpus);
	OK(sched_setaffinity(0, sizeof(cpus), &cpus));
	hold("ready");
	for (int i = 0; i < 8000; i++) {
		CHECK(mmap(CODE, MOVABLE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, files[i % 2], 0) == CODE);
		if (i % 201 == 0)
			run(names[i % 2], i % 2);
	}
	hold("swapped");
	run("last", 1);
	hold("done");
}

/* Moves its own code onto anonymous memory at the same address, as programs do to get huge pages. */
SCENARIO(remap)
{
	size_t size = getpagesize();
	char *text = (char *)((uintptr_t)__start_movable & -size);
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	volatile char byte;

	memcpy(copy, text, size);
	OK(mprotect(copy, size, PROT_READ | PROT_EXEC));
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
	/* The kernel reports no mremap, but it does report a change of protection. */
	OK(mprotect(text, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	fault_and_mark(mark, "remapped", &byte);
}

/* Lists one function and then another at the same address, with a /tmp and pids of its own. */
SCENARIO(jit)
{
	OK(unshare(CLONE_NEWNS | CLONE_NEWPID));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	OK(mount("tmpfs", "/tmp", "tmpfs", 0, NULL));
	reap(spawn({
		int map = create("/tmp/perf-1.map", "");

		hold("ready");
		CHECK(mmap(CODE, MOVABLE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == CODE);
		memcpy(CODE, __start_movable, MOVABLE_SIZE);
		__builtin___clear_cache(CODE, CODE + MOVABLE_SIZE);
		OK(dprintf(map, "%lx %zx first function\n", (long)CODE, MOVABLE_SIZE));
		run("first", 0);
		hold("compiled");
		OK(dprintf(map, "%lx %zx second\n", (long)CODE, MOVABLE_SIZE));
		run("second", 1);
		hold("recompiled");
	}));
}
