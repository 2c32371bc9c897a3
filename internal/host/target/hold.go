package target

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
)

type hold struct {
	prepare func(pid int) (done bool, err error)
	late    func()
}

// Hold has Start call prepare between the command's execve and its first
// instruction and, until that is done, after each mprotect of its loader. If the
// loading ends first, late is called. The command is under ptrace meanwhile, so
// Start must be called on a locked thread. If prepare fails, the command is killed.
func (c *Command) Hold(prepare func(pid int) (done bool, err error), late func()) {
	c.held = &hold{prepare, late}
}

// CanHold reports whether the command runs under Hold as it would alone. Unless the
// tracer has CAP_SYS_PTRACE, the kernel disregards set-uid and set-gid bits and file capabilities.
func (c *Command) CanHold() bool {
	var own [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &own[0]) == nil && own[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0 {
		return true
	}
	var file unix.Stat_t
	_, noCapabilities := unix.Getxattr(c.path, "security.capability", nil)
	return unix.Stat(c.path, &file) == nil && file.Mode&(unix.S_ISUID|unix.S_ISGID) == 0 && noCapabilities != nil
}

func (c *Command) release(pid int) error {
	if c.held == nil {
		return nil
	}
	err := c.held.run(pid)
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = unix.Wait4(pid, nil, 0, nil)
	}
	return err
}

func (h *hold) run(pid int) error {
	if stopped, err := awaitStop(pid); !stopped {
		return err
	}
	if err := unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		return fmt.Errorf("hold the command: %w", err)
	}
	// SIGTRAP had to be unblocked for that stop.
	if errno := ptrace(unix.PTRACE_SETSIGMASK, pid, sigsetSize, unsafe.Pointer(&inherited().blocked)); errno != 0 {
		return fmt.Errorf("restore the command's signal mask: %w", errno)
	}
	for {
		done, err := h.prepare(pid)
		if err != nil {
			return err
		}
		var signal uintptr
		if !done {
			var loading bool
			if loading, signal = toNextProtect(pid); loading {
				continue
			}
			h.late()
		}
		// It fails only if the command has been killed.
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(pid), 0, signal, 0, 0)
		return nil
	}
}

// awaitStop waits for a ptrace stop. If the process has ended instead, it is left for Wait to reap.
func awaitStop(pid int) (stopped bool, err error) {
	const cldTrapped = 4
	var info unix.Siginfo
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
	}
	return err == nil && info.Code == cldTrapped, err
}

// loaderCalls are the syscalls that a dynamic loader makes. None of them waits for another process.
var loaderCalls = []string{
	"brk", "mmap", "munmap", "mprotect", "open", "openat", "read", "pread64", "close", "fcntl", "access", "faccessat",
	"fstat", "stat", "newfstatat", "readlink", "readlinkat", "getcwd", "uname", "arch_prctl", "set_tid_address",
	"set_robust_list", "rseq", "prlimit64", "getrandom",
}

// syscallInfo is struct ptrace_syscall_info, as at an entry.
type syscallInfo struct {
	op   uint8
	_    [23]byte
	nr   uint64
	args [6]uint64
}

// toNextProtect runs a stopped process to the end of its next mprotect. It gives
// up at a call that is not a loader's, and at a signal, which it returns.
func toNextProtect(pid int) (loading bool, signal uintptr) {
	const mostCalls = 10000
	var name string
	for range 2 * mostCalls {
		if unix.PtraceSyscall(pid, 0) != nil {
			break
		}
		var info syscallInfo
		if stopped, _ := awaitStop(pid); !stopped || ptrace(unix.PTRACE_GET_SYSCALL_INFO, pid, unsafe.Sizeof(info), unsafe.Pointer(&info)) != 0 {
			break
		}
		switch info.op {
		case unix.PTRACE_SYSCALL_INFO_ENTRY:
			name = abi.Native.Syscall(int32(info.nr))
			if !slices.Contains(loaderCalls, name) || name == "read" && info.args[0] == uint64(unix.Stdin) {
				return false, 0
			}
		case unix.PTRACE_SYSCALL_INFO_EXIT:
			if name == "mprotect" {
				return true, 0
			}
		default:
			var sent unix.Siginfo
			ptrace(unix.PTRACE_GETSIGINFO, pid, 0, unsafe.Pointer(&sent))
			return false, uintptr(sent.Signo)
		}
	}
	return false, 0
}

func ptrace(request, pid int, addr uintptr, data unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), addr, uintptr(data), 0, 0)
	return errno
}
