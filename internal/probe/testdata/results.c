// An optimiser drops the result of ignored, which no caller uses.
volatile int sink;

static __attribute__((noinline)) int ignored(int n)
{
	sink = n;
	return n * 7;
}

int main(int argc, char **argv)
{
	ignored(argc);
	ignored(argc + !argv);
}
