package main

import "runtime"

func init() { loads["compute"] = compute }

// compute keeps a CPU busy under a stack of some twenty frames.
func compute(n int) error {
	runtime.KeepAlive(descend(16, n))
	return nil
}

//go:noinline
func descend(depth, n int) uint64 {
	if depth > 0 {
		return descend(depth-1, n) + 1
	}
	var x uint64
	for i := range uint64(n) {
		x = (x ^ x>>29 + i) * 0x9e3779b97f4a7c15
	}
	return x
}
