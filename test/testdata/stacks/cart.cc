#include <unistd.h>

namespace shop {
template <typename T> struct Cart {
	T total = 0;
	void add(const char *item) { total += chdir(item); }
};
}

int main()
{
	shop::Cart<int>().add("cart");
}
