// Command gohits has Go functions to probe.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

// descend makes its goroutine's stack move many times, and the goroutine change threads.
//
//go:noinline
func descend(n int) int {
	if n == 0 {
		return 0
	}
	runtime.Gosched()
	return descend(n-1) + n
}

//go:noinline
func greet(name string, data []byte, words []string, numbers []int) string {
	return fmt.Sprint(name, len(data), len(words), len(numbers))
}

func main() {
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() { fmt.Println(descend(2000)) })
	}
	group.Wait()
	greet("gopher", []byte("bytes"), []string{"a", "bc"}, []int{1, -2})
}
