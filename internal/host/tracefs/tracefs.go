// Package tracefs gives access to the kernel's tracing file system, whether or
// not that is mounted.
package tracefs

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// FS is an open tracefs.
type FS struct {
	// Path is where it is mounted, or "" if the mount is our own.
	Path string
	root int
}

// Open uses a mount at the usual places. Failing that it makes one that is in
// no namespace, which nobody else sees and which goes with its descriptor.
func Open() (*FS, error) {
	for _, path := range []string{"/sys/kernel/tracing", "/sys/kernel/debug/tracing"} {
		// Opening the one under debugfs would mount it, so look without that first.
		var st unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, path, unix.AT_NO_AUTOMOUNT, 0, &st) != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
			continue
		}
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) != nil || fs.Type != unix.TRACEFS_MAGIC {
			continue
		}
		root, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		return &FS{path, root}, nil
	}
	root, err := mount()
	if errors.Is(err, unix.ENODEV) {
		return nil, errors.New("this kernel has no tracefs")
	} else if err != nil {
		return nil, fmt.Errorf("mount tracefs: %w", err)
	}
	return &FS{root: root}, nil
}

func mount() (root int, err error) {
	config, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(config) }()
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
}

// Open opens a file for reading, such as "events/sched/sched_switch/format".
func (fs *FS) Open(name string) (*os.File, error) {
	fd, err := unix.Openat(fs.root, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open tracefs", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Text returns the contents of a file.
func (fs *FS) Text(name string) (string, error) {
	f, err := fs.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(f)
	return string(text), err
}

// Close ends our use of it.
func (fs *FS) Close() error { return unix.Close(fs.root) }
