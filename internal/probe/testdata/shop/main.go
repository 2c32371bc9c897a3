// Command shop has a function for each case of Go's register ABI.
package main

type cart struct {
	owner string
	items int32
	open  bool
}

var sink int

//go:noinline
func (c *cart) add(name string, prices []int, _ int, count int16) (int, error) {
	c.items += int32(count)
	sink = len(name) + len(prices) // added
	return sink, nil
}

//go:noinline
func weigh(share float64, c cart, pair [2]int, last uint8) (label string) {
	sink = int(share) + len(c.owner) + pair[1] + int(last)
	return c.owner
}

//go:noinline
func larger[T int | string](a, b T) T { return max(a, b) }

//go:noinline
func descend(depth int) int {
	var ballast [64]int
	if ballast[depth%64] = depth; depth == 0 {
		return 0
	}
	return descend(depth-1) + 1 + ballast[(depth+1)%64]
}

func bump(by int) {
	sink += by
}

func main() {
	c := &cart{owner: "ann", open: true}
	if _, err := c.add("pear", []int{3, 4}, 0, 5); err == nil {
		weigh(0.5, *c, [2]int{8, 9}, 7)
	}
	bump(larger(1, 2))
	println(descend(2000))
}
