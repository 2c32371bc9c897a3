// Command gochurn has goroutines that keep parking at the bottom of stacks of changing depth,
// which are made either of a or of b. The two have frames of one size.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func a(depth int, c chan int) {
	if depth == 0 {
		c <- 0
		return
	}
	a(depth-1, c)
}

//go:noinline
func b(depth int, c chan int) {
	if depth == 0 {
		c <- 1
		return
	}
	b(depth-1, c)
}

func main() {
	runtime.GOMAXPROCS(1)
	c := make(chan int)
	for i := 0; i < 200; i++ {
		go func() {
			for n := 0; ; n++ {
				a(n%60, c)
				b(n%70, c)
			}
		}()
	}
	for n := 0; ; n++ {
		if <-c; n == 1000 {
			fmt.Println("ready")
		} else if n%100000 == 0 {
			runtime.GC()
		}
	}
}
