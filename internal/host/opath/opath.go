// Package opath opens files at paths that a target or a recording has chosen.
// It does so in two steps, of which the first opens nothing, so that a FIFO or
// a device in a file's place neither blocks nor notices.
package opath

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrIrregular is the error of Reopen for all but regular files.
var ErrIrregular = errors.New("not a regular file")

// LookUp returns an O_PATH handle. The path and its links stay within the
// directory root, unless that is nil.
func LookUp(root *os.File, path string) (*os.File, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	var fd int
	var err error
	if root == nil {
		fd, err = unix.Open(path, flags, 0)
	} else {
		fd, err = unix.Openat2(int(root.Fd()), path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Reopen opens the regular file behind a handle for reading.
func Reopen(handle *os.File) (*os.File, error) { return reopen(handle, false) }

// ReopenGrowing is Reopen for a file that may still be empty. Read no more of it than its size.
func ReopenGrowing(handle *os.File) (*os.File, error) { return reopen(handle, true) }

func reopen(handle *os.File, mayBeEmpty bool) (*os.File, error) {
	var st unix.Statx_t
	err := unix.Statx(int(handle.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_SIZE, &st)
	if err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fmt.Errorf("%s is %w", handle.Name(), ErrIrregular)
	}
	// The files of /proc, some of which are consumed by reading, claim to be empty.
	if st.Size == 0 && !mayBeEmpty {
		return nil, fmt.Errorf("%s is empty", handle.Name())
	}
	// O_NONBLOCK: never wait for the holder of a lease.
	fd, err := unix.Open(fmt.Sprint("/proc/self/fd/", handle.Fd()), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: handle.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), handle.Name()), nil
}

// Open takes both steps.
func Open(root *os.File, path string) (*os.File, error) {
	handle, err := LookUp(root, path)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	return Reopen(handle)
}
