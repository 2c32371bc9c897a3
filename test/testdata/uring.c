/* io_uring, through its bare syscalls. */
#include "test.h"

#include <arpa/inet.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/uio.h>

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

/* With wait, the operation ends before the call does, so that every tracer sees them in that order. */
static void submit(struct io_uring_sqe entry, int wait)
{
	unsigned index = *FIELD(sq_off.tail) % params.sq_entries;

	entries[index] = entry;
	FIELD(sq_off.array)[index] = index;
	++*FIELD(sq_off.tail);
	OK(syscall(SYS_io_uring_enter, ring, 1, wait, IORING_ENTER_SQ_WAKEUP | (wait ? IORING_ENTER_GETEVENTS : 0), NULL, 0));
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

#define ENTRY(op, ...) ((struct io_uring_sqe){ .opcode = IORING_OP_##op, __VA_ARGS__ })
#define SUBMIT(...) submit(ENTRY(__VA_ARGS__), 0)
#define RUN(...) (submit(ENTRY(__VA_ARGS__), 1), complete())

static void use_file(void)
{
	char bytes[77];
	struct iovec vector = { bytes, sizeof(bytes) };

	close(create("file", "contents"));
	int fd = OK(RUN(OPENAT, .fd = AT_FDCWD, .addr = (uintptr_t)"file"));
	expect("type=io_uring name=openat args.filename=file ret=%d pid=%d", fd, getpid());
	CHECK(RUN(READ, .fd = fd, .addr = (uintptr_t)bytes, .len = sizeof(bytes)) == 8);
	expect("type=io_uring name=read args.fd=%d fds.%d.path=%s/file args.buf_decoded=contents ret=8", fd, fd, cwd());
	CHECK(RUN(READV, .flags = IOSQE_ASYNC, .fd = fd, .addr = (uintptr_t)&vector, .len = 1, .off = 3) == 5);
	if (sizeof(long) == 8) /* an i386 program's iovecs stay a pointer */
		expect("type=io_uring name=readv args.vec.0.iov_base_decoded=tents ret=5");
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

/* An execve waits for the kernel's workers to end. At an exit, any of the threads can be the last. */
SCENARIO(plain_then_exec)
{
	scenario_plain();
	OK(execlp("true", "true", NULL));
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
	expect("type=io_uring name=read args.fd=%d args.buf_decoded=abc ret=3", ends[0]);
}

/* A worker thread of the kernel's carries the operation out. */
SCENARIO(worker)
{
	int fd = create("file", "");

	setup(0);
	CHECK(RUN(WRITE, .flags = IOSQE_ASYNC, .fd = fd, .addr = (uintptr_t)"data", .len = 4) == 4);
	expect("type=io_uring name=write args.fd=%d ret=4 tid=%d", fd, getpid());
}

#define AT(pointer) .addr = (uintptr_t)(pointer)

/* Two clients of three speak. The port is the kernel's choice, so no bind gives it away. */
static void serve(void)
{
	struct sockaddr_in at = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = OK(socket(AF_INET, SOCK_STREAM, 0));
	char bytes[8];

	OK(bind(server, (struct sockaddr *)&at, sizeof(at)));
	OK(getsockname(server, (struct sockaddr *)&at, &(socklen_t){ sizeof(at) }));
	CHECK(RUN(CONNECT, .fd = OK(socket(AF_INET, SOCK_STREAM, 0)), AT(&at), .off = sizeof(at)) == -ECONNREFUSED);
	OK(listen(server, 4));
	for (int i = 0; i < 3; i++) {
		int client = OK(socket(AF_INET, SOCK_STREAM, 0));

		OK(RUN(CONNECT, .fd = client, AT(&at), .off = sizeof(at)));
		int served = OK(RUN(ACCEPT, .fd = server));
		if (i == 2)
			break;
		CHECK(RUN(SEND, .fd = client, AT("hello"), .len = 5) == 5);
		CHECK(RUN(RECV, .fd = served, AT(bytes), .len = 5, .msg_flags = MSG_PEEK | MSG_WAITALL) == 5);
		CHECK(RUN(RECV, .fd = served, AT(bytes), .len = 5) == 5);
	}
	int port = ntohs(at.sin_port);
	expect("type=peer address=\"127.0.0.1:%d\" connections=4 connected=3 connect_errnos.ECONNREFUSED=1 sent_bytes=10", port);
	expect("type=peer address=\"127.0.0.1\" listener=\"127.0.0.1:%d\" connections=2 connected=2 received_bytes=10", port);
	expect("type=peer !address listener=\"127.0.0.1:%d\" connections=1 connected=1", port);
}

/* Its expectations are rows of digests. */
SCENARIO(digested)
{
	char bytes[77];
	int ends[2], table[16];

	setup(0);
	close(create("file", "contents"));
	int fd = OK(RUN(OPENAT, .fd = AT_FDCWD, AT("file"), .open_flags = O_RDWR));
	CHECK(RUN(READ, .fd = fd, AT(bytes), .len = sizeof(bytes)) == 8);
	CHECK(RUN(WRITEV, .fd = fd, AT(&((struct iovec){ "abc", 3 })), .len = 1) == 3);
	CHECK(RUN(OPENAT, .fd = AT_FDCWD, AT("missing")) == -ENOENT);
	expect("type=missing name=missing misses=1 tried.0=%s/missing", cwd());

	/* The pipe's index among the registered files is the file's descriptor. */
	OK(pipe(ends));
	for (int i = 0; i < 16; i++)
		table[i] = ends[1];
	OK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, table, 16));
	CHECK(RUN(SPLICE, .flags = IOSQE_FIXED_FILE, .fd = fd, .off = -1, .splice_fd_in = fd, .len = 2) == 2);
	CHECK(RUN(WRITE, .flags = IOSQE_FIXED_FILE, .fd = fd, AT("x"), .len = 1, .off = -1) == 1);
	expect("type=file path=%s/file opens=2 read_bytes=10 written_bytes=11", cwd());
	expect("type=digest on_registered_files=2");
	serve();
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
