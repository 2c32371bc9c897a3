package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

// askRedis sends requests to a server on loopback, one at a time. It prints how many a second
// the batch at the 20th percentile had, which leaves out the batches that were disturbed.
func askRedis(count, port string) error {
	const small = batch / 10
	n, err1 := strconv.Atoi(count)
	number, err2 := strconv.Atoi(port)
	fd, err3 := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrInet4{Port: number, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	runtime.LockOSThread()
	request, response := []byte("*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n"), make([]byte, 64)
	move := func(call uintptr, b []byte) bool {
		moved, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
		return errno == 0 && moved > 0
	}
	times := make([]time.Duration, n/small+1)
	for i := range times {
		start := time.Now()
		for range small {
			if !move(syscall.SYS_WRITE, request) || !move(syscall.SYS_READ, response) {
				return errors.New("the server does not answer")
			}
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	fmt.Printf("rate %.1f\n", small/times[len(times)/5].Seconds())
	return nil
}
