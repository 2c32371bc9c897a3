/* A call and a page fault in functions that are inlined. The tests know the lines. */
#include <sys/mman.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))

volatile int sink;

INLINE void inner(char *page)
{
	sink = chdir("inlined");
	*(volatile char *)page = 1;
}

INLINE void middle(char *page)
{
	inner(page);
}

__attribute__((noinline)) void holder(char *page)
{
	middle(page);
	sink++;
}

int main(void)
{
	holder(mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return 0;
}
