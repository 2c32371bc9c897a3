package capture

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

// The reasons why nothing can be traced. Each names its cure.
var (
	ErrPrivilege = errors.New("no permission to trace: run as root, such as with sudo, or with the capabilities CAP_BPF and CAP_PERFMON")
	ErrNoBTF     = errors.New("this kernel has no BTF (/sys/kernel/btf/vmlinux): mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF, as the distributions' are")
	ErrTooOld    = errors.New("this kernel is too old: use Linux 6.1 or later")
)

// Kernel is what the running kernel offers, as its BTF tells.
type Kernel struct {
	Types *btf.Spec
	cache *btf.Cache

	// Cast says that it has bpf_rdonly_cast, which makes naming descriptors faster.
	Cast bool
	// UringSubmit is the tracepoint at which io_uring submits, or "" if none
	// suits. completeHasCQE tells the two forms of the one where it completes.
	UringSubmit    string
	completeHasCQE bool
}

// Inspect reads the running kernel's BTF, once. It needs no privilege.
var Inspect = sync.OnceValues(inspect)

// KernelTypes returns the running kernel's BTF, or nil if it has none.
func KernelTypes() *btf.Spec {
	if k, err := Inspect(); err == nil {
		return k.Types
	}
	return nil
}

func inspect() (*Kernel, error) {
	k := &Kernel{cache: btf.NewCache()}
	var err error
	if k.Types, err = k.cache.Kernel(); errors.Is(err, ebpf.ErrNotSupported) {
		return nil, ErrNoBTF
	} else if err != nil {
		return nil, fmt.Errorf("read the kernel's BTF: %w", err)
	}

	k.Cast = k.hasFunction("bpf_rdonly_cast")
	complete := k.tracepointArgs("io_uring_complete")
	k.completeHasCQE = len(complete) == 3
	for _, name := range []string{"io_uring_submit_req", "io_uring_submit_sqe"} {
		// Before Linux 6.0 it had many arguments, and the request was not the first.
		if n := len(k.tracepointArgs(name)); (n == 1 || n == 2) && len(complete) > 0 {
			k.UringSubmit = name
			break
		}
	}
	return k, nil
}

func (k *Kernel) hasFunction(name string) bool {
	var fn *btf.Func
	return !errors.Is(k.Types.TypeByName(name, &fn), btf.ErrNotFound)
}

// member returns the type of a struct's member, or nil if there is none.
func (k *Kernel) member(structure, name string) btf.Type {
	var s *btf.Struct
	if k.Types.TypeByName(structure, &s) != nil {
		return nil
	}
	for _, m := range s.Members {
		if m.Name == name {
			return m.Type
		}
	}
	return nil
}

// HasTracepoint reports whether a program can attach to that tracepoint.
func (k *Kernel) HasTracepoint(name string) bool { return len(k.tracepointArgs(name)) > 0 }

func (k *Kernel) tracepointArgs(name string) []btf.FuncParam {
	var def *btf.Typedef
	if k.Types.TypeByName("btf_trace_"+name, &def) != nil {
		return nil
	}
	if ptr, ok := def.Type.(*btf.Pointer); ok {
		if proto, ok := ptr.Target.(*btf.FuncProto); ok && len(proto.Params) > 0 {
			return proto.Params[1:]
		}
	}
	return nil
}

// Privileged reports whether this process has the capabilities for tracing.
func Privileged() bool {
	var data [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0]) != nil {
		return false
	}
	has := func(c uint) bool { return data[c/32].Effective&(1<<(c%32)) != 0 }
	return has(unix.CAP_SYS_ADMIN) || has(unix.CAP_BPF) && has(unix.CAP_PERFMON)
}

// RefusedError says that the kernel would not load a program.
type RefusedError struct {
	// Log is the verifier's.
	Log []string
}

func (e *RefusedError) Error() string {
	return "the kernel refused sysreel's BPF programs: see sysreel doctor, and if that shows no cause, report what -v prints"
}

// explain finds out why loading failed. Asking first would slow every start.
func explain(err error) error {
	if !Privileged() {
		return ErrPrivilege
	}
	if errors.Is(err, ErrNoSafeHooks) {
		return err
	}
	k, inspectErr := Inspect()
	if inspectErr != nil {
		return inspectErr
	}
	return k.explain(err)
}

func (k *Kernel) explain(err error) error {
	// The newest helpers that the programs call: of Linux 5.17, and 5.18 for attaching.
	for _, helper := range []string{"bpf_loop", "bpf_copy_from_user_task"} {
		if !k.hasFunction(helper) {
			return fmt.Errorf("%w (it lacks %s)", ErrTooOld, helper)
		}
	}
	if verifier, ok := errors.AsType[*ebpf.VerifierError](err); ok {
		return &RefusedError{Log: verifier.Log}
	}
	if errors.Is(err, unix.EPERM) {
		return errors.New("the kernel forbids BPF to this process in spite of its capabilities: " +
			"it may be in a user namespace, or under a container's seccomp filter, a security module or lockdown; see sysreel doctor")
	}
	return err
}
