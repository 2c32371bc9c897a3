namespace shop {
volatile long sink;

struct Base {
	int id = 4;
};

struct Cart : Base {
	int items = 2;
	__attribute__((noinline)) void add(int count) { sink = items += count; }
	__attribute__((noinline)) void add(const char *name) { sink = *name; }
	__attribute__((always_inline)) void touch(int times) { sink = times; }
};

template <class T> __attribute__((noinline)) T larger(T a, T b) { return a > b ? a : b; }
} // namespace shop

int main(int argc, char **argv)
{
	shop::Cart cart;
	cart.add(argc);
	cart.add(argv[0]);
	cart.touch(argc);
	return shop::larger(argc, 0) - shop::larger<long>(argc, 0);
}
