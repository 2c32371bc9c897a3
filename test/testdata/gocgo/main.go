// Command gocgo makes calls in C, and in Go that C calls back.
package main

// void enter(void);
import "C"

import "syscall"

//export back
func back() { _ = syscall.Chdir("back") }

//go:noinline
func outer() { C.enter() }

func main() {
	outer()
}
