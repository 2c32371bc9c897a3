// USDT probes, of which one runs only while its semaphore is set.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

volatile unsigned short shop_sale_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_close_semaphore __attribute__((section(".probes")));
int takings = 31;

// With an argument, it sells for each line of input and says whether the semaphore is set.
int main(int argc, char **argv)
{
	(void)argv;
	do {
		for (int i = 0; i < 3; i++)
			if (shop_sale_semaphore)
				DTRACE_PROBE3(shop, sale, "pear", -i, 5);
		printf("semaphore %d\n", shop_sale_semaphore != 0); // each site adds one
		fflush(stdout);
	} while (argc > 1 && getchar() != EOF);
	DTRACE_PROBE1(shop, close, takings);
}
