package target

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/priority"
)

// syscall.ForkExec cannot start a program as it would run alone. The Go runtime
// unblocks signals and handles ignored ones, and ForkExec does not put them back.
// It also asks for ptrace after it has given up root, which makes the kernel
// disregard set-uid bits and file capabilities. So this file does the vfork itself.

const (
	lastSignal = 64
	sigsetSize = 8
	sigIgn     = 1
	vforkFlags = unix.CLONE_VM | unix.CLONE_VFORK | int(unix.SIGCHLD)
)

// sigaction is the kernel's struct of that name.
type sigaction struct {
	handler uintptr
	_       [3]uintptr
}

// A step is a syscall for the child to make. Each must return 0.
type step struct {
	number uintptr
	args   [4]uintptr
	result int
}

// vforkAndRun makes a child that takes the steps until one, an execve, does not
// return, or one fails. The child shares our memory and uses no stack. The result
// is its pid or a negated errno. All signals must be blocked.
func vforkAndRun(steps *step) int

// A script is the steps of a child, and the memory that they point to.
type script struct {
	steps  []step
	pinned runtime.Pinner
}

func (s *script) add(number uintptr, args ...uintptr) {
	next := step{number: number}
	copy(next.args[:], args)
	s.steps = append(s.steps, next)
}

// pin returns an address that stays valid until the script has run.
func pin[T any](s *script, p *T) uintptr {
	s.pinned.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

// resetSignals ignores the signals that were ignored when we started, and keeps
// Go's handlers from running in the child.
func (s *script) resetSignals() {
	actions := [2]uintptr{pin(s, &sigaction{}), pin(s, &sigaction{handler: sigIgn})}
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		var now sigaction
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&now)), sigsetSize, 0, 0)
		if inherited().handlers[signal] == sigIgn {
			s.add(unix.SYS_RT_SIGACTION, signal, actions[sigIgn], 0, sigsetSize)
		} else if now.handler > sigIgn {
			s.add(unix.SYS_RT_SIGACTION, signal, actions[0], 0, sigsetSize)
		}
	}
}

func (s *script) become(c *syscall.Credential) {
	groups := append(slices.Clip(c.Groups), 0) // so that there is a first one to point to
	s.add(unix.SYS_SETGROUPS, uintptr(len(c.Groups)), pin(s, &groups[0]))
	s.add(unix.SYS_SETGID, uintptr(c.Gid))
	s.add(unix.SYS_SETUID, uintptr(c.Uid))
}

// spawn runs a program as a child of the calling thread. as is nil to keep our ids.
// If traced is set, the child stops after its execve, with SIGTRAP unblocked.
func spawn(path string, argv, env []string, as *syscall.Credential, traced bool) (pid int, err error) {
	file, pathErr := syscall.BytePtrFromString(path)
	args, argsErr := syscall.SlicePtrFromStrings(argv)
	variables, envErr := syscall.SlicePtrFromStrings(env)
	if err := errors.Join(pathErr, argsErr, envErr); err != nil {
		return 0, err
	}
	var s script
	defer s.pinned.Unpin()
	s.resetSignals()
	blocked := inherited().blocked
	if traced {
		s.add(unix.SYS_PTRACE, unix.PTRACE_TRACEME)
		blocked &^= 1 << (unix.SIGTRAP - 1)
	}
	s.add(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, pin(&s, &inherited().openFiles))
	if as != nil {
		s.become(as)
	}
	s.add(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, pin(&s, &blocked), 0, sigsetSize)
	s.add(unix.SYS_EXECVE, pin(&s, file), pin(&s, &args[0]), pin(&s, &variables[0]))
	return s.run()
}

func (s *script) run() (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer priority.Lower()()
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	syscall.ForkLock.Lock()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	pid = vforkAndRun(&s.steps[0])
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	syscall.ForkLock.Unlock()
	if pid < 0 {
		return 0, unix.Errno(-pid)
	}
	for _, step := range s.steps {
		if step.result == 0 {
			continue
		}
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, nil, 0, nil)
		}
		if err = unix.Errno(-step.result); step.number == unix.SYS_PTRACE {
			err = fmt.Errorf("%w: ptrace may be forbidden here; --probe-scope=file does without", err)
		}
		return 0, err
	}
	return pid, nil
}
