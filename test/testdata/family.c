/* Threads, children and the ways in which they come and go. */
#include "test.h"

static const char self[] = "/proc/self/exe";

static void *marking_thread(void *label)
{
	expect_mark(label);
	return NULL;
}

static void exec_mark(const char *label)
{
	OK(execl(self, "family", "mark", label, NULL));
}

/* mark LABEL [STATUS] */
SCENARIO(mark)
{
	expect_mark(args[0]);
	exit(args[1] ? atoi(args[1]) : 0);
}

/* Marks at each step of the test, with the next of its arguments. */
SCENARIO(steps)
{
	say("ready");
	for (char **label = args; *label; label++) {
		await();
		expect_mark(*label);
		say("marked %s", *label);
	}
}

SCENARIO(tree)
{
	expect_mark("leader");
	join(start_thread(marking_thread, "thread"));

	/* libc's fork would make a call of its own in the child. */
	pid_t child = OK(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	if (!child) {
		expect_mark("child");
		reap(spawn(exec_mark("grandchild")));
		_exit(0);
	}
	reap(child);
}

static int gate[2];

static void *waiting_thread(void *label)
{
	char byte;

	say("%s %d", (char *)label, gettid());
	OK(read(gate[0], &byte, 1));
	mark(label);
	return NULL;
}

static void *new_thread(void *label)
{
	mark(label);
	return NULL;
}

/* Has threads and descendants before the test's step, and starts more after it. */
SCENARIO(running)
{
	OK(pipe(gate));
	pid_t child = spawn({
		close(gate[1]);
		pid_t grandchild = spawn(waiting_thread("old-grandchild"));
		waiting_thread("old-child");
		reap(grandchild);
	});
	pthread_t one = start_thread(waiting_thread, "thread-one");
	pthread_t two = start_thread(waiting_thread, "thread-two");
	say("ready");
	await();

	close(gate[1]);
	mark("leader");
	join(start_thread(new_thread, "new-thread"));
	reap(spawn(mark("new-child")));
	join(one);
	join(two);
	reap(child);
}

/* Exits with 3 and leaves a process behind, which waits for the test's step. */
SCENARIO(daemon)
{
	spawn({
		OK(setsid());
		await();
		expect_mark("daemon");
	});
	exit(3);
}

static void *surviving_thread(void *leader)
{
	join(*(pthread_t *)leader);
	say("ready");
	await();
	expect_mark("survivor");
	exit(0);
}

SCENARIO(leader_exits)
{
	static pthread_t leader;

	leader = pthread_self();
	start_thread(surviving_thread, &leader);
	syscall(SYS_exit, 0);
}

static void *execing_thread(void *label)
{
	await_blocked(getpid(), SYS_read);
	exec_mark(label);
	return NULL;
}

SCENARIO(thread_exec)
{
	char bytes[77];

	OK(pipe(gate));
	expect("read tid=%d args.count=77 ret=null", getpid());
	expect("execve args.filename=%s args.argv=[\"family\",\"mark\",\"after\"] ret=0 pid=%d", self, getpid());
	start_thread(execing_thread, "after");
	OK(read(gate[0], bytes, sizeof(bytes)));
}

SCENARIO(vfork)
{
	static char *const argv[] = { "family", "mark", "child", NULL };
	pid_t child = vfork();

	if (!child) {
		execv(self, argv);
		_exit(97);
	}
	reap(OK(child));
	say("ids %d %d", getpid(), child);
}

/* Its child is process 1 of a new PID namespace. */
SCENARIO(nested)
{
	expect_mark("outer");
	OK(unshare(CLONE_NEWPID));
	pid_t child = spawn({
		CHECK(getpid() == 1);
		mark("inner");
	});
	reap(child);
	expect("chdir args.filename=inner pid=%d tid=%d", child, child);
	expect("type=exit pid=%d", child);
}

/* brief SIGNAL: sends that to the tracer, if it is not 0, and is gone at once. */
SCENARIO(brief)
{
	int number = atoi(args[0]);
	pid_t tracer = getppid();

	if (number) {
		CHECK(tracer == getpgrp());
		handle(number, SIG_IGN, 0);
		OK(kill(tracer, number));
	}
	mark("last");
	_exit(0);
}
