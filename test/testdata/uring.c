/* io_uring, through its bare syscalls. */
#include "test.h"

#include <linux/io_uring.h>
#include <poll.h>

static struct io_uring_params params;
static struct io_uring_sqe *entries;
static char *rings;
static int ring;

#define FIELD(offset) ((_Atomic unsigned *)(rings + params.offset))

static void *map(size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void setup(unsigned flags)
{
	params.flags = flags;
	params.sq_thread_idle = 1;
	ring = OK(syscall(SYS_io_uring_setup, 8, &params));
	rings = map(params.sq_off.array + params.sq_entries * sizeof(unsigned), IORING_OFF_SQ_RING);
	entries = map(params.sq_entries * sizeof(*entries), IORING_OFF_SQES);
}

static void submit(struct io_uring_sqe entry)
{
	unsigned index = *FIELD(sq_off.tail) % params.sq_entries;

	entries[index] = entry;
	FIELD(sq_off.array)[index] = index;
	++*FIELD(sq_off.tail);
	OK(syscall(SYS_io_uring_enter, ring, 1, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0));
}

static int complete(void)
{
	struct io_uring_cqe *completions = (void *)(rings + params.cq_off.cqes);

	while (*FIELD(cq_off.head) == *FIELD(cq_off.tail))
		OK(TEMP_FAILURE_RETRY(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0)));
	int result = completions[*FIELD(cq_off.head) % params.cq_entries].res;
	++*FIELD(cq_off.head);
	return result;
}

#define SUBMIT(op, ...) submit((struct io_uring_sqe){ .opcode = IORING_OP_##op, __VA_ARGS__ })
#define RUN(...) (SUBMIT(__VA_ARGS__), complete())

static void use_file(void)
{
	char bytes[77];

	close(create("file", "contents"));
	int fd = OK(RUN(OPENAT, .fd = AT_FDCWD, .addr = (uintptr_t)"file"));
	expect("type=io_uring name=openat args.filename=file ret=%d pid=%d", fd, getpid());
	CHECK(RUN(READ, .fd = fd, .addr = (uintptr_t)bytes, .len = sizeof(bytes)) == 8);
	expect("type=io_uring name=read args.fd=%d fds.%d.path=%s/file ret=8", fd, fd, cwd());
	CHECK(RUN(OPENAT, .fd = AT_FDCWD, .addr = (uintptr_t)"missing") == -ENOENT);
	expect("type=io_uring name=openat args.filename=missing ret=-1 errno=ENOENT");
	OK(RUN(CLOSE, .fd = fd));
	expect("type=io_uring name=close args.fd=%d ret=0", fd);
}

SCENARIO(plain)
{
	setup(0);
	use_file();
}

/* A multishot result names no request, only the user_data that the NOP had too. */
SCENARIO(multishot)
{
	int ends[2];

	setup(0);
	OK(pipe(ends));
	SUBMIT(POLL_ADD, .fd = ends[0], .poll32_events = POLLIN, .len = IORING_POLL_ADD_MULTI);
	OK(RUN(NOP));
	OK(write(ends[1], "", 1));
	int result = OK(complete());
	expect("type=io_uring name=poll_add args.fd=%d ret=%d", ends[0], result);
}

SCENARIO(sqpoll)
{
	setup(IORING_SETUP_SQPOLL);
	use_file();
}

/* The kernel's polling thread is there before the test's step. */
SCENARIO(held_sqpoll)
{
	setup(IORING_SETUP_SQPOLL);
	say("ready");
	await();
	use_file();
}

/* Two operations with the same user_data complete in the other order. */
SCENARIO(overtaking)
{
	struct __kernel_timespec delay = { 0, 20 * 1000 * 1000 };
	char bytes[77];
	int ends[2];

	setup(0);
	OK(pipe(ends));
	SUBMIT(READ, .fd = ends[0], .addr = (uintptr_t)bytes, .len = sizeof(bytes));
	CHECK(RUN(TIMEOUT, .addr = (uintptr_t)&delay, .len = 1) == -ETIME);
	expect("type=io_uring name=timeout errno=ETIME");
	OK(write(ends[1], "abc", 3));
	CHECK(complete() == 3);
	expect("type=io_uring name=read args.fd=%d ret=3", ends[0]);
}

/* A worker thread of the kernel's carries the operation out. */
SCENARIO(worker)
{
	int fd = create("file", "");

	setup(0);
	CHECK(RUN(WRITE, .flags = IOSQE_ASYNC, .fd = fd, .addr = (uintptr_t)"data", .len = 4) == 4);
	expect("type=io_uring name=write args.fd=%d ret=4 tid=%d", fd, getpid());
}

/* nops COUNT */
SCENARIO(nops)
{
	setup(0);
	say("ready");
	await();
	for (int i = atoi(args[0]); i > 0; i--)
		OK(RUN(NOP));
	say("done");
}
