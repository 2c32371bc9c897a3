package target

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path is the file that the command runs.
func (c *Command) Path() string { return c.path }

// Hold has Start call f between the command's execve and its first instruction.
// Until then it is under ptrace, so Start must be called on a locked thread. If
// f fails, the command does not run.
func (c *Command) Hold(f func(pid int) error) { c.held = f }

func (c *Command) askToHold(attr *syscall.ProcAttr) {
	if c.held == nil {
		return
	}
	if attr.Sys == nil {
		attr.Sys = &syscall.SysProcAttr{}
	}
	attr.Sys.Ptrace = true
}

func (c *Command) release(pid int) error {
	if c.held == nil {
		return nil
	}
	var status unix.WaitStatus
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	if err == nil && !status.Stopped() {
		return fmt.Errorf("%q ended before it began", c.argv[0])
	}
	if err == nil {
		err = c.held(pid)
	}
	if err == nil {
		err = unix.PtraceDetach(pid)
	}
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = unix.Wait4(pid, nil, 0, nil)
	}
	return err
}
