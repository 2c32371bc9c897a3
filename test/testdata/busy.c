/* Known calls, for `sysreel top`. */
#include "test.h"

/* Calls getppid 3000 times and fails 200 chdirs; its child, whose name is hostile, yields 1000 times. */
SCENARIO(known)
{
	reap(spawn(OK(prctl(PR_SET_NAME, "\033[2J\n\377")); for (int i = 0; i < 1000; i++) sched_yield()));
	for (int i = 0; i < 3000; i++)
		syscall(SYS_getppid);
	for (int i = 0; i < 200; i++)
		mark("absent");
	say("out of sight");
	_exit(7);
}

/* Fails a chdir again and again, until it is killed. */
SCENARIO(steady)
{
	say("ready");
	for (;; usleep(2000))
		mark("\033]0;title\a");
}
