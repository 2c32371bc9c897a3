package capture

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// waker lets the drainer sleep until a program or a goroutine wakes it.
type waker struct{ epoll, bell int }

func newWaker() (w *waker, err error) {
	w = &waker{-1, -1}
	if w.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return w, fmt.Errorf("create epoll: %w", err)
	}
	if w.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return w, fmt.Errorf("create eventfd: %w", err)
	}
	return w, w.watch([]int{w.bell})
}

func (w *waker) watch(fds []int) error {
	for _, fd := range fds {
		// Edge-triggered: that a ring holds something is no reason to wake.
		if err := unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}); err != nil {
			return fmt.Errorf("watch ring: %w", err)
		}
	}
	return nil
}

func (w *waker) wait(timeout time.Duration) error {
	var events [16]unix.EpollEvent
	if _, err := unix.EpollWait(w.epoll, events[:], int(timeout.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("wait: %w", err)
	}
	return nil
}

func (w *waker) wake() { _, _ = unix.Write(w.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

func (w *waker) close() {
	_ = unix.Close(w.epoll)
	_ = unix.Close(w.bell)
}
