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

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both;

static void *take_both(void *first)
{
	pthread_mutex_lock(first);
	if (pthread_barrier_wait(&both))
		say("ready");
	pthread_mutex_lock(first == locks ? &locks[1] : &locks[0]);
	return NULL;
}

SCENARIO(deadlocked)
{
	pthread_t other;

	pthread_barrier_init(&both, NULL, 2);
	CHECK(!pthread_create(&other, NULL, take_both, &locks[1]));
	take_both(&locks[0]);
}
