/* Has the memory of a CPython 3.13 that runs some functions, for the guests, which have no Python. */
#include "test.h"

#include <time.h>

struct type {
	char head[32];
	long basic_size;
	char middle[128];
	long flags;
};

struct str {
	long references;
	struct type *type;
	long length, hash, state;
	char text[16];
};

struct bytes {
	long head[2], size, hash;
	unsigned char data[8];
};

struct code {
	long references;
	struct type *type;
	long units;
	char a[44];
	int first_line;
	char b[40];
	struct str *file, *name, *qualified_name;
	struct bytes *lines;
	char c[56], bytecode[16];
};

struct frame {
	struct code *code;
	struct frame *previous;
	char a[40];
	char *instruction;
	char b[6], owner, c[9];
};

struct thread_state {
	char a[72];
	struct frame *frame;
	char b[72];
	pthread_t thread;
	char c[24];
};

#define ASCII 0x64
#define OWNED_BY_C 3

static struct type code_type = { .basic_size = 200 }, str_type = { .flags = 1 << 28 };
static struct str file = { 1, &str_type, 6, 0, ASCII, "app.py" };
static struct str names[] = { { 1, &str_type, 4, 0, ASCII, "load" }, { 1, &str_type, 5, 0, ASCII, "serve" } };
/* One code unit on the first line, and then eight that are two lines further. */
static struct bytes lines = { .size = 5, .data = { 0x80, 0, 0x80 | 12 << 3 | 7, 0, 0 } };
static struct code codes[2];
static struct frame frames[2];
static struct thread_state state;

static __attribute__((noinline)) void evaluate(void (*run)(void))
{
	struct frame entry = { .owner = OWNED_BY_C };
	static long unrelated[32];
	pthread_key_t first, second;

	/* A kernel cannot read a page that was never used. */
	asm volatile("" ::"r"(&code_type), "r"(&str_type), "r"(&file), "r"(names), "r"(&lines) : "memory");
	code_type.head[0] = str_type.head[0] = file.hash = names[0].hash = names[1].hash = lines.hash = unrelated[0] = 1;
	for (int i = 0; i < 2; i++) {
		codes[i] = (struct code){ 1, &code_type, 8, .first_line = 10 * (i + 1), .file = &file,
					  .qualified_name = &names[i], .lines = &lines };
		frames[i] = (struct frame){ &codes[i], i ? &entry : &frames[1], .instruction = codes[i].bytecode + 4 };
	}
	state = (struct thread_state){ .frame = frames, .thread = pthread_self() };
	CHECK(!pthread_key_create(&first, NULL) && !pthread_setspecific(first, unrelated));
	CHECK(!pthread_key_create(&second, NULL) && !pthread_setspecific(second, &state));
	run();
	state.frame = NULL;
}

#define WITH(place, value, label) ({ __auto_type was_ = place; place = value; mark(label); place = was_; })

static __attribute__((noinline)) void damage(void)
{
	mark("whole");
	WITH(frames[0].previous, (void *)8, "unmapped");
	WITH(frames[1].previous, frames, "cycle");
	WITH(frames[1].instruction, codes[0].bytecode, "elsewhere");
	WITH(codes[1].references, 0, "freed");
	WITH(codes[1].type, &str_type, "no-code");
	WITH(names[1].type, &code_type, "no-string");
	WITH(names[1].length, __LONG_MAX__, "long");
	WITH(lines.size, 1, "short-table");
	WITH(code_type.basic_size, 216, "newer");
}

SCENARIO(damaged)
{
	evaluate(damage);
}

static __attribute__((noinline)) void work(void)
{
	mark("begin");
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		;
	say("ready");
	await();
}

SCENARIO(working)
{
	evaluate(work);
}
