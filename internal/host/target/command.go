// Package target finds and starts what is to be traced.
package target

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// ExecError says that a command could not be run.
type ExecError struct {
	Name string
	Err  error
}

func (e *ExecError) Error() string {
	if e.Status() == 127 && !strings.Contains(e.Name, "/") {
		return fmt.Sprintf("%q: command not found", e.Name)
	}
	return fmt.Sprintf("run %q: %v", e.Name, e.Err)
}

func (e *ExecError) Unwrap() error { return e.Err }

// Status is the exit status that a shell would give.
func (e *ExecError) Status() int {
	if errors.Is(e.Err, unix.ENOENT) {
		return 127
	}
	return 126
}

// Command is a program to launch as env would: with our descriptors, terminal,
// process group, limits, environment, and blocked and ignored signals.
type Command struct {
	path string
	argv []string
	user *User
	env  []string // changes to ours
	// process is made lazily, because os.FindProcess may fork a child to try out pidfds.
	process func() *os.Process
	held    *hold // or nil
}

// NewCommand finds argv[0] in PATH. user is nil to run it as ourselves.
func NewCommand(argv []string, user *User) (*Command, error) {
	path, err := lookPath(argv[0])
	if err != nil {
		return nil, &ExecError{argv[0], err}
	}
	inherited()
	return &Command{path: path, argv: argv, user: user}, nil
}

// Path is the file that the command runs.
func (c *Command) Path() string { return c.path }

// lookPath differs from exec.LookPath as execvp does: it tells a file that may
// not be run from none, and it has a default for PATH.
func lookPath(name string) (string, error) {
	if name == "" || strings.Contains(name, "/") {
		return name, executable(name)
	}
	dirs, ok := os.LookupEnv("PATH")
	if !ok {
		dirs = "/bin:/usr/bin"
	}
	var failure error = unix.ENOENT
	for dir := range strings.SplitSeq(dirs, ":") {
		path := filepath.Join(dir, name)
		if executable(path) == nil {
			return path, nil
		}
		if _, err := os.Stat(path); err == nil {
			failure = unix.EACCES
		}
	}
	return "", failure
}

func executable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return unix.EACCES
	}
	return unix.Faccessat(unix.AT_FDCWD, path, unix.X_OK, unix.AT_EACCESS)
}

// Start runs the command. It forks on the calling thread, and only for the
// command; os/exec would first try out pidfds with a child of its own.
func (c *Command) Start() error {
	env := os.Environ()
	var credential *syscall.Credential
	if c.user != nil {
		env, credential = c.user.environment(env), c.user.credential
	}
	env = edited(env, c.env)
	pid, err := spawn(c.path, c.argv, env, credential, c.held != nil)
	if errors.Is(err, unix.ENOEXEC) { // a script without #!
		pid, err = spawn("/bin/sh", slices.Concat([]string{"/bin/sh", c.path}, c.argv[1:]), env, credential, c.held != nil)
	}
	if err != nil {
		return &ExecError{c.argv[0], err}
	}
	if err := c.release(pid); err != nil {
		return err
	}
	c.process = sync.OnceValue(func() *os.Process {
		p, _ := os.FindProcess(pid) // never fails on Linux
		return p
	})
	return nil
}

// Wait returns the command's exit status, 128+N if signal N ended it.
func (c *Command) Wait() (int, error) {
	state, err := c.process().Wait()
	if err != nil {
		return 0, fmt.Errorf("wait for %q: %w", c.argv[0], err)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return state.ExitCode(), nil
}

// Signal sends the command a signal, unless it has ended.
func (c *Command) Signal(sig os.Signal) { _ = c.process().Signal(sig) }
