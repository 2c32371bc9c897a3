/* Prints what a process inherits. */
#include "test.h"

#include <sys/resource.h>

static void print_signals(void)
{
	sigset_t blocked;

	OK(sigprocmask(SIG_BLOCK, NULL, &blocked));
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			say("ignored %d", number);
		if (sigismember(&blocked, number))
			say("blocked %d", number);
	}
}

SCENARIO(state)
{
	for (int fd = 0; fd < 1024; fd++) {
		struct stat64 status;

		if (!fstat64(fd, &status))
			say("descriptor %d type %o flags %o", fd, status.st_mode & S_IFMT, fcntl(fd, F_GETFL));
	}
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit64 limit;

		OK(getrlimit64(resource, &limit));
		say("limit %d %llu %llu", resource, (unsigned long long)limit.rlim_cur, (unsigned long long)limit.rlim_max);
	}
	print_signals();
	for (char **variable = environ; *variable; variable++)
		say("environment %.900s", *variable);
	for (char **arg = args; *arg; arg++)
		say("argument %s", *arg);
	say("directory %s", cwd());
	say("umask %o", umask(0));
	say("nice %d", getpriority(PRIO_PROCESS, 0));
	say("no_new_privs %d", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
}

/* deaf PROGRAM...: runs it with every signal blocked and ignored. */
SCENARIO(deaf)
{
	sigset_t all;

	sigfillset(&all);
	OK(sigprocmask(SIG_SETMASK, &all, NULL));
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_IGN);
	OK(execvp(args[0], args));
}

SCENARIO(terminal)
{
	CHECK(tcgetpgrp(OK(open("/dev/tty", O_RDWR))) == getpgrp());
	say("foreground");
}
