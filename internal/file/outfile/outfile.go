// Package outfile opens and writes the place where a trace or a report goes: a
// standard stream, a pipe, a device or a private file.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// File is an open output.
type File struct {
	FD   int
	Name string
}

// The standard streams. Their paths are "" and "-".
var (
	Stderr = File{unix.Stderr, "stderr"}
	Stdout = File{unix.Stdout, "stdout"}
)

var standardStreams = map[string]File{"": Stderr, "-": Stdout}

// ErrCutShort accompanies the error of a full disk or an exhausted quota.
var ErrCutShort = errors.New("the trace is cut short")

// IsShared reports whether the traced command inherits f.
func (f File) IsShared() bool { return f.FD <= unix.Stderr }

// IsTerminal reports whether f is a terminal.
func (f File) IsTerminal() bool { return term.IsTerminal(f.FD) }

// IsPipe reports whether a long write could be mixed with another writer's.
func (f File) IsPipe() bool {
	var st unix.Stat_t
	return unix.Fstat(f.FD, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFIFO || st.Mode&unix.S_IFMT == unix.S_IFSOCK)
}

// IsStream reports whether path is a standard stream, a FIFO, a device, or a
// descriptor that the caller has opened, such as /dev/stdout. Any other path is a
// regular file, which need not exist yet.
func IsStream(path string) bool {
	if _, standard := standardStreams[path]; standard {
		return true
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	link, err := os.Lstat(path)
	descriptor := err == nil && !link.Mode().IsRegular() && (strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/"))
	return !info.Mode().IsRegular() || descriptor
}

// IsTerminal reports whether path leads to a terminal. It creates nothing.
func IsTerminal(path string) bool {
	if f, standard := standardStreams[path]; standard {
		return f.IsTerminal()
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return term.IsTerminal(fd)
}

// Spare returns an error if writing to path would change or replace input, because
// path or path.old is the same file. The error wraps what, which names the input.
func Spare(path string, input fs.FileInfo, what error) error {
	name := path
	if f, standard := standardStreams[path]; standard {
		name = fmt.Sprint("/proc/self/fd/", f.FD)
	}
	if info, err := os.Stat(name); err == nil && input.Mode().IsRegular() && os.SameFile(info, input) {
		return fmt.Errorf("that is %w", what)
	}
	return SpareOld(path, input, what)
}

// SpareOld is Spare for path.old alone.
func SpareOld(path string, input fs.FileInfo, what error) error {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || IsStream(path) {
		return nil
	}
	path, _ = filepath.EvalSymlinks(path) // Open reports the error
	if old, err := os.Stat(path + ".old"); err == nil && os.SameFile(old, input) {
		return fmt.Errorf("it would be kept as %s.old, which is %w", path, what)
	}
	return nil
}

// Append is Open, but adds to a file that holds something. That file keeps its mode
// and its owner.
func Append(path string) (File, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || IsStream(path) {
		f, err := Open(path)
		if err == nil && !IsStream(path) {
			_, err = unix.FcntlInt(uintptr(f.FD), unix.F_SETFL, unix.O_APPEND)
		}
		return f, err
	}
	// With O_CREAT the kernel applies fs.protected_regular, which refuses a file that
	// another user has planted in a shared directory.
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC|unix.O_NOCTTY, 0o600)
	if err != nil {
		return File{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return File{fd, path}, nil
}

// Open opens path for writing. Traces hold secrets, so a regular file is made
// private to the caller. If it holds something, it is first renamed to path.old.
func Open(path string) (File, error) {
	if f, standard := standardStreams[path]; standard {
		return f, nil
	}
	flags, regular := unix.O_APPEND, !IsStream(path)
	if regular {
		flags = unix.O_CREAT | unix.O_EXCL
		// Stat follows only the links that the kernel thinks safe.
		if info, err := os.Stat(path); err == nil {
			if path, err = filepath.EvalSymlinks(path); err != nil {
				return File{}, err
			}
			if info.Size() == 0 {
				flags = unix.O_NOFOLLOW
			} else if err := os.Rename(path, path+".old"); err != nil {
				return File{}, fmt.Errorf("keep the old trace: %w", err)
			}
		}
	}
	fd, err := unix.Open(path, flags|unix.O_WRONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0o600)
	if err != nil {
		return File{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if regular {
		makePrivate(fd)
	}
	return File{fd, path}, nil
}

// makePrivate ignores errors, because some file systems have neither modes nor owners.
func makePrivate(fd int) {
	_ = unix.Fchmod(fd, 0o600)
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if gidErr != nil {
		gid = -1
	}
	if uidErr == nil && os.Geteuid() == 0 {
		_ = unix.Fchown(fd, uid, gid)
	}
}

// Write writes all of p, even if the command has made a shared stream non-blocking.
func (f File) Write(p []byte) (int, error) {
	return f.writeAll(len(p), func(done int) (int, error) { return unix.Write(f.FD, p[done:]) })
}

// WriteAt writes all of p to a regular file or to /dev/null.
func (f File) WriteAt(p []byte, offset int64) (int, error) {
	return f.writeAll(len(p), func(done int) (int, error) { return unix.Pwrite(f.FD, p[done:], offset+int64(done)) })
}

func (f File) writeAll(size int, write func(done int) (int, error)) (done int, err error) {
	for done < size {
		n, err := write(done)
		switch {
		case err == nil:
			done += n
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(f.FD), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			return done, fmt.Errorf("write %s: %w; %w", f.Name, err, ErrCutShort)
		case !errors.Is(err, unix.EINTR):
			return done, &fs.PathError{Op: "write", Path: f.Name, Err: err}
		}
	}
	return done, nil
}

// Truncate sets the size of a regular file. It does nothing to /dev/null.
func (f File) Truncate(size int64) error {
	if err := unix.Ftruncate(f.FD, size); err != nil && f.Name != os.DevNull {
		return &fs.PathError{Op: "truncate", Path: f.Name, Err: err}
	}
	return nil
}

// Close leaves the standard streams open. It reports the write errors that a file
// system holds back until then.
func (f File) Close() error {
	if f.IsShared() {
		return nil
	}
	if err := unix.Close(f.FD); err != nil {
		return &fs.PathError{Op: "close", Path: f.Name, Err: err}
	}
	return nil
}
