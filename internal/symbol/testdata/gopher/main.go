// Gopher traps at the bottom of a known stack, on its first thread.
package main

import (
	"runtime"
	"syscall"
)

func init() { runtime.LockOSThread() }

//go:noinline
func inner() {
	_ = syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGTRAP)
}

func main() { inner() }
