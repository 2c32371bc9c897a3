#include "_cgo_export.h"
#include <sys/mman.h>
#include <unistd.h>

/* With this, Go's own thread-local variable is not the one next to the thread pointer. */
static __thread volatile long sink[3];

__attribute__((noinline)) static void in_c(const char *label)
{
	sink[1] = chdir(label);
}

__attribute__((noinline)) static void touch(void)
{
	*(volatile char *)mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

void enter(void)
{
#ifdef __x86_64__
	/* Go keeps its goroutine in this register, and C may use it. */
	__asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
#endif
	in_c("before");
	back();
	in_c("after");
	touch();
	sink[0] = 0;
}
