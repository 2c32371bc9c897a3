package main

import "syscall"

type cart struct{ err error }

//go:noinline
func (c *cart) add(item string) {
	c.err = syscall.Chdir(item)
}

func main() {
	new(cart).add("cart")
}
