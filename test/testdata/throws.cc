// An exception unwinds through a function whose return is probed.
#include <stdexcept>

int calls;

__attribute__((noinline)) int risky(int n)
{
	if (++calls == 2)
		throw std::runtime_error("expected");
	return 10 * n;
}

int main(int argc, char **)
{
	int sum = 0;

	for (int i = 0; i < 3; i++) {
		try {
			sum += risky(argc + i);
		} catch (const std::exception &) {
			sum++;
		}
	}
	return sum != 41;
}
