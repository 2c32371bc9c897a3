/* USDT arguments in the forms that compilers give them. It is compiled twice, once with -DSECOND. */
#include <sys/sdt.h>

#define OPAQUE __attribute__((noinline))

void second(void);

#ifdef SECOND
static volatile int level = 222;

void second(void)
{
	STAP_PROBE1(shop, second, level);
}
#else
static volatile int level = 111;
long table[4] = { 10, 11, 12, 13 };
struct item {
	int id, price;
} items[2] = { { 1, 2 }, { 3, -4 } };
__thread int own = 33;
__thread short owned[3] = { 5, 6, 7 };
volatile long one = 1;

OPAQUE void indexed(long *longs, struct item *all, long i, int narrow)
{
	STAP_PROBE5(shop, indexed, longs[i], all[i].price, table[i + 1], longs[narrow], table[3]);
}

OPAQUE void local(long i)
{
	STAP_PROBE3(shop, local, own, owned[2], owned[i]);
}

int main(void)
{
	STAP_PROBE1(shop, first, level);
	second();
	indexed(table, items, one, 2 * one);
	local(one);
	return 0;
}
#endif
