/*
 * What the test programs share. A program is a set of scenarios, of which its
 * first argument picks one. Each is built for every ABI.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE_NAME__, __LINE__, #condition))

/* The result of a call that must succeed. */
#define OK(call) ({ long result_ = (call); result_ < 0 ? fail(__FILE_NAME__, __LINE__, #call) : (void)0; result_; })

static inline _Noreturn void fail(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: %s (errno: %m)\n", file, line, what);
	_exit(99);
}

/* Tells the test something, in one write. */
#define say(format, ...) ({ \
	char line_[1024]; \
	OK(write(1, line_, snprintf(line_, sizeof(line_), format "\n", ##__VA_ARGS__))); \
})

/* Says that one object of the trace matches a pattern, and follows the last one expected. */
#define expect(...) say("expect " __VA_ARGS__)

/* Waits for the test's next step. Ends the program if the test is over. */
static inline void await(void)
{
	char byte;

	if (TEMP_FAILURE_RETRY(read(0, &byte, 1)) != 1)
		_exit(98);
}

/* Makes a call that changes nothing and is easy to find: chdir to a label. */
static inline void mark(const char *label)
{
	CHECK(syscall(SYS_chdir, label) == -1);
}

/* Marks, and expects that under the caller's ids. */
static inline void expect_mark(const char *label)
{
	mark(label);
	expect("chdir args.filename=%s ret=-1 errno=ENOENT pid=%d tid=%d", label, getpid(), gettid());
}

/* Waits for a child, which must succeed. */
static inline void reap(pid_t child)
{
	int status;

	OK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
	CHECK(status == 0);
}

/* Runs statements in a new process, and gives its id. */
#define spawn(...) ({ pid_t child_ = OK(fork()); if (!child_) { __VA_ARGS__; _exit(0); } child_; })

static inline pthread_t start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, arg) == 0);
	return thread;
}

static inline void join(pthread_t thread)
{
	CHECK(pthread_join(thread, NULL) == 0);
}

/* Waits until a thread is blocked in the syscall of that number. */
static inline void await_blocked(pid_t tid, long number)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	for (;; sched_yield()) {
		FILE *file = fopen(path, "r");
		long now = -1;

		CHECK(file);
		int fields = fscanf(file, "%ld", &now);
		fclose(file);
		if (fields == 1 && now == number)
			return;
	}
}

static inline void handle(int signal, void (*handler)(int), int flags)
{
	OK(sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL));
}

/* Creates a file in the working directory, open for reading and writing. */
static inline int create(const char *name, const char *text)
{
	int fd = OK(open(name, O_RDWR | O_CREAT | O_EXCL, 0600));

	OK(pwrite(fd, text, strlen(text), 0));
	return fd;
}

static inline const char *cwd(void)
{
	static char path[512];

	CHECK(getcwd(path, sizeof(path)));
	return path;
}

/* The scenario's arguments. */
static char **args;

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(name) \
	static void scenario_##name(void); \
	static const struct scenario entry_##name __attribute__((used, retain, section("scenarios"))) = \
		{ #name, scenario_##name }; \
	static void scenario_##name(void)

int main(int argc, char **argv)
{
	extern const struct scenario __start_scenarios[], __stop_scenarios[];

	CHECK(argc > 1);
	args = argv + 2;
	for (const struct scenario *s = __start_scenarios; s < __stop_scenarios; s++) {
		if (!strcmp(s->name, argv[1])) {
			s->run();
			return 0;
		}
	}
	fail(argv[0], 0, "no such scenario");
}
