// Load is the benchmark's target. It does one thing N times, and prints how many
// nanoseconds that took: for getppid and read, each batch of 500 calls.
//
//	load getppid|read|threads|spawn|compute|pingpong N
//	load redis N PORT
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// batch is how many calls are timed together.
const batch = 500

var loads = map[string]func(n int) error{
	"getppid":  func(n int) error { return inBatches(n, getppid) },
	"read":     read,
	"threads":  timed(threads),
	"spawn":    timed(spawn),
	"compute":  timed(compute),
	"pingpong": pingpong,
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 3 && args[0] == "redis" {
		return askRedis(args[1], args[2])
	}
	if len(args) != 2 || loads[args[0]] == nil {
		return errors.New("usage: load getppid|read|threads|spawn|compute|pingpong N, or load redis N PORT")
	}
	n, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	return loads[args[0]](n)
}

func timed(work func(n int) error) func(n int) error {
	return func(n int) error {
		start := time.Now()
		if err := work(n); err != nil {
			return err
		}
		fmt.Println(time.Since(start).Nanoseconds())
		return nil
	}
}

// inBatches prints the times in one write at the end, which adds no calls to the loop.
func inBatches(n int, work func(n int) error) error {
	var times []byte
	for ; n > 0; n -= batch {
		start := time.Now()
		if err := work(min(n, batch)); err != nil {
			return err
		}
		times = append(strconv.AppendInt(times, time.Since(start).Nanoseconds(), 10), '\n')
	}
	_, err := os.Stdout.Write(times)
	return err
}

func getppid(n int) error {
	for range n {
		syscall.Getppid()
	}
	return nil
}

func read(n int) error {
	fd, err := syscall.Open("/dev/zero", syscall.O_RDONLY, 0)
	if err != nil {
		return fmt.Errorf("open /dev/zero: %w", err)
	}
	var buf [64]byte
	return inBatches(n, func(n int) error {
		for range n {
			// A raw call keeps Go's scheduler out of the figure.
			if _, _, errno := syscall.RawSyscall(syscall.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf)), uintptr(len(buf))); errno != 0 {
				return fmt.Errorf("read /dev/zero: %w", errno)
			}
		}
		return nil
	})
}

// pingpong makes n context switches on one CPU, by handing a byte between two threads.
func pingpong(n int) error {
	var there, back [2]int
	if err := errors.Join(syscall.Pipe(there[:]), syscall.Pipe(back[:])); err != nil {
		return err
	}
	// A thread that blocks in a raw call keeps its processor.
	runtime.GOMAXPROCS(3)
	move := func(call uintptr, fd int) syscall.Errno {
		var b byte
		_, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1)
		return errno
	}
	go func() {
		runtime.LockOSThread()
		for move(syscall.SYS_READ, there[0]) == 0 && move(syscall.SYS_WRITE, back[1]) == 0 {
		}
	}()
	return inBatches(n, func(n int) error {
		for range n / 2 {
			if errno := max(move(syscall.SYS_WRITE, there[1]), move(syscall.SYS_READ, back[0])); errno != 0 {
				return fmt.Errorf("hand a byte over: %w", errno)
			}
		}
		return nil
	})
}

// threads shares n calls among threads that all run at once.
func threads(n int) error {
	const count = 8
	runtime.GOMAXPROCS(count + 1)
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			runtime.LockOSThread()
			_ = getppid((n + i) / count) // it cannot fail
		})
	}
	all.Wait()
	return nil
}

func spawn(n int) error {
	path, err := exec.LookPath("true")
	if err != nil {
		return err
	}
	for range n {
		pid, err := syscall.ForkExec(path, []string{"true"}, nil)
		if err != nil {
			return fmt.Errorf("start %s: %w", path, err)
		}
		if _, err := syscall.Wait4(pid, nil, 0, nil); err != nil {
			return fmt.Errorf("wait for %s: %w", path, err)
		}
	}
	return nil
}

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
