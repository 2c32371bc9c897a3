/* A program with the troubles that docs/recipes.md is about. */
#include "test.h"

#include <netinet/in.h>
#include <time.h>

static void call_self(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = OK(socket(AF_INET, SOCK_STREAM, 0)), fd = OK(socket(AF_INET, SOCK_STREAM, 0));

	OK(bind(listener, (void *)&address, size));
	OK(listen(listener, 1));
	OK(getsockname(listener, (void *)&address, &size));
	OK(connect(fd, (void *)&address, size));
	OK(write(fd, "hello", 5));
}

SCENARIO(now)
{
	(void)open("settings.conf", O_RDONLY);
	OK(syscall(SYS_nanosleep, &(struct timespec){ 0, 20000000 }, NULL));
	call_self();
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		for (volatile int i = 0; i < 100000; i++);
}

SCENARIO(later)
{
	say("ready");
	await();
	scenario_now();
}
