/* Signals, and the calls that they interrupt. */
#include "test.h"

#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

static volatile sig_atomic_t received;

static void count(int signal)
{
	(void)signal;
	received++;
}

SCENARIO(sender)
{
	pid_t parent = getpid();

	handle(SIGUSR1, count, 0);
	pid_t child = spawn(OK(kill(parent, SIGUSR1)));
	reap(child);
	CHECK(received == 1);
	expect("type=signal tid=%d signal=SIGUSR1 info.si_code=SI_USER info.si_pid=%d info.si_uid=0", parent, child);
}

SCENARIO(fault)
{
	OK(prctl(PR_SET_DUMPABLE, 0));
	expect("type=signal tid=%d signal=SIGSEGV info.si_code=SEGV_MAPERR info.si_addr=%d", getpid(), 0x1230);
	expect("type=exit pid=%d signal=SIGSEGV", getpid());
	*(volatile int *)0x1230 = 1;
}

/* die SIGNAL NAME */
SCENARIO(die)
{
	expect("type=exit pid=%d signal=%s", getpid(), args[1]);
	kill(getpid(), atoi(args[0]));
}

static int channel[2];

static void fill_channel(int signal)
{
	(void)signal;
	OK(write(channel[1], "x", 1));
}

SCENARIO(restart)
{
	pid_t parent = getpid();
	char bytes[77];

	OK(pipe(channel));
	handle(SIGUSR1, fill_channel, SA_RESTART);
	pid_t child = spawn({
		await_blocked(parent, SYS_read);
		OK(kill(parent, SIGUSR1));
	});
	CHECK(read(channel[0], bytes, sizeof(bytes)) == 1);
	reap(child);
	expect("read args.count=77 errno=ERESTARTSYS");
	expect("type=signal signal=SIGUSR1");
	expect("write tid=%d args.fd=%d args.buf=x", parent, channel[1]);
	expect("rt_sigreturn tid=%d", parent);
	expect("read args.count=77 args.buf=x ret=1");
}

/* shutdown SIGNAL [twice]: once that has come, waits for the test's step, or for two, and writes a file. */
SCENARIO(shutdown)
{
	int number = atoi(args[0]);
	sigset_t set = {}, none = {};

	handle(SIGHUP, SIG_IGN, 0);
	handle(number, count, 0);
	sigaddset(&set, number);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	say("ready");
	sigsuspend(&none);
	OK(sigprocmask(SIG_UNBLOCK, &set, NULL));
	say("signalled");
	await();
	if (args[1])
		OK(TEMP_FAILURE_RETRY(read(0, (char[2]){}, 2)));
	create("farewell", "saved");
	expect("pwrite64 args.buf=saved ret=5");
	say("received %d", received);
	exit(5);
}

/* The rest block until the test's step. */

SCENARIO(poll)
{
	say("ready");
	CHECK(poll(&(struct pollfd){ .events = POLLIN }, 1, 3600 * 1000) == 1);
}

SCENARIO(epoll)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = OK(epoll_create1(0));

	OK(epoll_ctl(fd, EPOLL_CTL_ADD, 0, &event));
	say("ready");
	CHECK(epoll_pwait(fd, &event, 1, -1, NULL) == 1);
}

static void *sleeping_thread(void *unused)
{
	say("ready %d", gettid());
	nanosleep(&(struct timespec){ 3600, 7 }, NULL);
	return unused;
}

SCENARIO(sleep)
{
	start_thread(sleeping_thread, NULL);
	await();
}
