package capture

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/host/preempt"
	"sysreel/internal/host/tracefs"
)

// HookChoice says how the programs are to be attached.
type HookChoice uint8

// The choices. bpf/hook.h describes the two kinds of hook.
const (
	// AutoHooks takes the fast ones where the kernel is known never to skip them.
	AutoHooks HookChoice = iota
	// FastHooks are BTF tracepoints.
	FastHooks
	// SafeHooks are classic tracepoints.
	SafeHooks
)

// ErrNoSafeHooks is the error when SafeHooks are asked for and cannot be had.
var ErrNoSafeHooks = errors.New("the safe hooks need to read tracefs")

// Hooks is the outcome of a HookChoice on this machine.
type Hooks struct {
	// SafeCalls and SafeOthers say whether syscalls, and the events of tasks and
	// of io_uring, have safe hooks.
	SafeCalls, SafeOthers bool
	// Risk says whether the kernel can skip fast hooks, and how that is known.
	Risk Risk
	// Unavailable is why safe hooks that were needed could not be had, or nil.
	Unavailable error

	ids map[string]uint64 // of the classic tracepoints
}

// Risk says which fast hooks the kernel may skip.
type Risk struct {
	Calls, Others bool
	Why           string
}

// Skippable reports whether the kernel may skip a hook that is in use.
func (h *Hooks) Skippable() bool {
	return h.Risk.Calls && !h.SafeCalls || h.Risk.Others && !h.SafeOthers
}

// ChooseHooks decides how to attach on this machine.
func (k *Kernel) ChooseHooks(choice HookChoice) (Hooks, error) {
	h := Hooks{Risk: assess(k.preemptible(), preempt.Current)}
	switch choice {
	case AutoHooks:
		h.SafeCalls, h.SafeOthers = h.Risk.Calls, h.Risk.Others
	case SafeHooks:
		// A kernel before 6.13 may not let a classic tracepoint look up a task, and
		// it never preempts the other hooks.
		h.SafeCalls, h.SafeOthers = true, h.Risk.Others || k.hasFunction("bpf_task_from_vpid")
	case FastHooks:
	}
	if !h.SafeCalls && !h.SafeOthers {
		return h, nil
	}
	var err error
	if h.ids, err = k.classicIDs(); err == nil {
		return h, nil
	} else if choice == SafeHooks {
		return Hooks{}, fmt.Errorf("%w: %w", ErrNoSafeHooks, err)
	}
	return Hooks{Risk: h.Risk, Unavailable: err}, nil
}

// assess narrows the hooks that run preemptibly down to those that can be preempted.
func assess(preemptible Risk, current func() preempt.Mode) Risk {
	if !preemptible.Others {
		return Risk{Why: "this kernel runs hooks with preemption off"}
	}
	switch mode := current(); {
	case mode.Never():
		return Risk{Why: fmt.Sprintf("this kernel does not preempt in kernel mode (preempt=%s)", mode)}
	case mode == preempt.Unknown:
		preemptible.Why = "this kernel may preempt inside hooks; neither debugfs nor its log tells this user whether it does"
	default:
		preemptible.Why = fmt.Sprintf("this kernel preempts inside hooks (preempt=%s)", mode)
	}
	return preemptible
}

// preemptible tells from the kernel's types which BTF tracepoints it runs with
// preemption on. A kernel that is not recognised counts as one that does so for all.
//
// Linux 7.0 guards tracepoints with SRCU in place of turning preemption off, except
// those of syscalls. Linux 7.2 includes those, so that their programs can sleep.
func (k *Kernel) preemptible() Risk {
	var perCPU *btf.Var
	var counter *btf.Struct
	srcu := k.Types.TypeByName("tracepoint_srcu_srcu_data", &perCPU) == nil && k.Types.TypeByName("srcu_ctr", &counter) == nil
	calls := k.hasFunction("trace_call_bpf_faultable") || !srcu && !k.hasOldRecursionGuard()
	return Risk{Calls: calls, Others: calls || srcu}
}

// hasOldRecursionGuard recognises a kernel before 7.0, in which the guard is an int.
func (k *Kernel) hasOldRecursionGuard() bool {
	guard, ok := k.member("bpf_prog", "active").(*btf.Pointer)
	if !ok {
		return false
	}
	size, _ := btf.Sizeof(guard.Target)
	return size == 4
}

// classicEvents returns the tracepoint of each program that can have a classic one.
func (k *Kernel) classicEvents() map[string]string {
	events := map[string]string{
		bpfProgOnEnter: "raw_syscalls/sys_enter",
		bpfProgOnExit:  "raw_syscalls/sys_exit",
		bpfProgOnFork:  "task/task_newtask",
		bpfProgOnGone:  "sched/sched_process_exit",
	}
	if k.member("trace_event_raw_task_rename", "pid") != nil {
		events[bpfProgOnRename] = "task/task_rename"
	}
	if k.UringSubmit != "" {
		events[bpfProgOnSubmit] = "io_uring/" + k.UringSubmit
		events[bpfProgOnRefused] = "io_uring/io_uring_req_failed"
		events[bpfProgOnComplete] = "io_uring/io_uring_complete"
		events[bpfProgOnOverflow] = "io_uring/io_uring_cqe_overflow"
	}
	return events
}

func (k *Kernel) classicIDs() (map[string]uint64, error) {
	fs, err := tracefs.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = fs.Close() }()
	ids := map[string]uint64{}
	for program, event := range k.classicEvents() {
		text, err := fs.Text("events/" + event + "/id")
		if err != nil {
			return nil, err
		}
		if ids[program], err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil {
			return nil, fmt.Errorf("read the id of %s: %w", event, err)
		}
	}
	return ids, nil
}

// classic reports whether a program is to be attached to a classic tracepoint.
func (h *Hooks) classic(program string) bool {
	if _, can := h.ids[program]; !can {
		return false
	}
	if program == bpfProgOnEnter || program == bpfProgOnExit {
		return h.SafeCalls
	}
	return h.SafeOthers
}
