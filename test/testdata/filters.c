/* Calls for filters to choose from, and for summaries to count. */
#include "test.h"

#include <linux/futex.h>
#include <time.h>

static void sleep_ms(long ms)
{
	OK(syscall(SYS_nanosleep, &(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL));
}

/* Three calls that fail, each in its own way, and one that does not. */
SCENARIO(results)
{
	int fd = OK(syscall(SYS_openat, AT_FDCWD, "file", O_WRONLY | O_CREAT, 0600));
	char byte;

	syscall(SYS_openat, AT_FDCWD, "missing", O_RDONLY);
	syscall(SYS_openat, AT_FDCWD, "file/below", O_RDONLY);
	syscall(SYS_read, fd, &byte, 1);
}

/* Calls that overwrite or close what they are given; the name takes several chunks of a stash. */
SCENARIO(consuming)
{
	char name[200] = "", path[64] = "/proc/self/exe";

	memset(name, 'n', sizeof(name) - 1);
	for (int i = 0; i < 6; i++) {
		OK(mkdir(name, 0700));
		OK(chdir(name));
	}
	int fd = create("file", "");
	OK(syscall(SYS_readlinkat, AT_FDCWD, path, path, sizeof(path)));
	expect("readlinkat args.bufsiz=64 args.pathname=/proc/self/exe");
	OK(close(fd));
}

/* A call of 300 ms between marks, and one that waits for the test's step. */
SCENARIO(slow)
{
	mark("before");
	sleep_ms(300);
	mark("after");
	say("ready");
	await();
}

/* Marks "early" once, and then "late" until the test's step. */
SCENARIO(ticks)
{
	mark("early");
	OK(fcntl(0, F_SETFL, O_NONBLOCK));
	for (char byte; read(0, &byte, 1) < 0; sleep_ms(20))
		mark("late");
}

SCENARIO(idle)
{
	int word = 0;

	syscall(SYS_futex, &word, FUTEX_WAIT, 1, NULL);
	syscall(SYS_ppoll, NULL, 0, &(struct timespec){}, NULL, 8);
	sleep_ms(1);
	mark("busy");
}

/* It expects all that concerns a file below the directory "in", and nothing else. */
SCENARIO(paths)
{
	char absolute[600];

	OK(mkdir("in", 0700));
	OK(mkdir("out", 0700));
	int in = OK(open("in", O_PATH)), out = OK(open("out", O_PATH));

	int fd = OK(syscall(SYS_openat, in, "file", O_RDWR | O_CREAT, 0600));
	expect("openat args.filename=file ret=%d", fd);
	OK(write(fd, "x", 1));
	expect("write args.buf=x");
	syscall(SYS_openat, out, "file", O_RDONLY);
	syscall(SYS_openat, out, "../in/deep/missing", O_RDONLY);
	expect("openat args.filename=../in/deep/missing errno=ENOENT");
	snprintf(absolute, sizeof(absolute), "%s/in/absolute", cwd());
	mark(absolute);
	expect("chdir args.filename=%s", absolute);

	OK(syscall(SYS_symlinkat, "in/file", AT_FDCWD, "link"));
	OK(syscall(SYS_openat, AT_FDCWD, "link", O_RDONLY));
	expect("openat args.filename=link");

	OK(fchdir(in));
	mark("plain");
	expect("chdir args.filename=plain errno=ENOENT");
	mark("../elsewhere");
	syscall(SYS_openat, AT_FDCWD, "/missing", O_RDONLY);
	OK(syscall(SYS_renameat, AT_FDCWD, "file", out, "moved"));
	expect("renameat args.newname=moved");
	OK(write(fd, "y", 1));
}

/* Marks 1 to 5, with getuid after the odd ones and getpgid after the even. */
SCENARIO(switches)
{
	for (char label[] = "1"; *label <= '5'; ++*label) {
		mark(label);
		syscall(*label % 2 ? SYS_getuid : SYS_getpgid, 0);
	}
}

/* getppid 1000 times, and chdir 30 times with ENOENT and 5 times with EFAULT. */
static void *known_calls(void *name)
{
	OK(prctl(PR_SET_NAME, name));
	for (int i = 0; i < 1000; i++)
		syscall(SYS_getppid);
	for (int i = 0; i < 35; i++)
		mark(i < 30 ? "missing" : (char *)8);
	return NULL;
}

/* The known calls in each of two threads, and in a child. */
SCENARIO(counted)
{
	join(start_thread(known_calls, "second"));
	reap(spawn(known_calls("child")));
	known_calls("first");
}

/* The same calls at every run. */
SCENARIO(lone)
{
	known_calls("lone");
}

/* 98 sleeps of no time and two of 100 ms. */
SCENARIO(sleeps)
{
	for (int i = 0; i < 100; i++)
		sleep_ms(i < 98 ? 0 : 100);
}

/* Runs for 100 ms of CPU time, and says how many nanoseconds it has had. */
SCENARIO(spin)
{
	struct timespec used;

	do
		OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used));
	while (used.tv_nsec < 100000000 && !used.tv_sec);
	say("used %lld", used.tv_sec * 1000000000LL + used.tv_nsec);
	sleep_ms(1);
}
