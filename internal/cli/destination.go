package cli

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

// destination is where a trace is written.
type destination struct {
	fd   int
	name string
}

// standardStreams has them by the value of -o.
var standardStreams = map[string]destination{"": {unix.Stderr, "stderr"}, "-": {unix.Stdout, "stdout"}}

// isShared reports whether the command has it too.
func (d destination) isShared() bool   { return d.fd <= unix.Stderr }
func (d destination) isStderr() bool   { return d.fd == unix.Stderr }
func (d destination) isTerminal() bool { return term.IsTerminal(d.fd) }

// isPipe reports whether a long write could be mixed with another writer's.
func (d destination) isPipe() bool {
	var st unix.Stat_t
	return unix.Fstat(d.fd, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFIFO || st.Mode&unix.S_IFMT == unix.S_IFSOCK)
}

// isFile tells a file, new or old, from a stream: a standard one, a FIFO, a device,
// or a descriptor that the caller has opened, such as /dev/stdout.
func isFile(path string) bool {
	if _, standard := standardStreams[path]; standard {
		return false
	}
	info, err := os.Stat(path)
	if err != nil {
		return true
	}
	link, err := os.Lstat(path)
	descriptor := err == nil && !link.Mode().IsRegular() && (strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/"))
	return info.Mode().IsRegular() && !descriptor
}

// leadsToTerminal takes a value of -o, and creates nothing.
func leadsToTerminal(path string) bool {
	if d, standard := standardStreams[path]; standard {
		return d.isTerminal()
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return destination{fd: fd}.isTerminal()
}

// openDestination opens path. A trace holds secrets, so
// a file is private to the caller; one that held something becomes path.old.
func openDestination(path string) (destination, error) {
	if d, standard := standardStreams[path]; standard {
		return d, nil
	}
	flags, file := unix.O_APPEND, isFile(path)
	if file {
		flags = unix.O_CREAT | unix.O_EXCL
		// Stat follows only the links that the kernel thinks safe.
		if info, err := os.Stat(path); err == nil {
			if path, err = filepath.EvalSymlinks(path); err != nil {
				return destination{}, err
			}
			if info.Size() == 0 {
				flags = unix.O_NOFOLLOW
			} else if err := os.Rename(path, path+".old"); err != nil {
				return destination{}, fmt.Errorf("keep the old trace: %w", err)
			}
		}
	}
	fd, err := unix.Open(path, flags|unix.O_WRONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0o600)
	if err != nil {
		return destination{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if file {
		makePrivate(fd)
	}
	return destination{fd, path}, nil
}

// makePrivate does what it can: some file systems have neither modes nor owners.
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

// Write also copes with a command that makes our shared stderr non-blocking.
func (d destination) Write(p []byte) (int, error) {
	done := 0
	for done < len(p) {
		n, err := unix.Write(d.fd, p[done:])
		switch {
		case err == nil:
			done += n
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(d.fd), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			return done, fmt.Errorf("write %s: %w; the trace is cut short: free some space, or write elsewhere with -o", d.name, err)
		case !errors.Is(err, unix.EINTR):
			return done, &fs.PathError{Op: "write", Path: d.name, Err: err}
		}
	}
	return done, nil
}

// Close reports an error that the file system has held back.
func (d destination) Close() error {
	if d.isShared() {
		return nil
	}
	if err := unix.Close(d.fd); err != nil {
		return &fs.PathError{Op: "close", Path: d.name, Err: err}
	}
	return nil
}
