// Package doctor finds out what works on this machine, by trying it.
package doctor

import (
	"cmp"
	"errors"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
	"sysreel/internal/host/tracefs"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

// Answer says whether something works.
type Answer string

// The answers. What could not be tried is Unknown, never Missing.
const (
	OK      Answer = "ok"
	Missing Answer = "missing"
	Unknown Answer = "unknown"
)

// Finding is the result of one check.
type Finding struct {
	Name   string
	Answer Answer
	Detail string
	// Lost and Cure say what a Missing thing costs and how to get it.
	Lost, Cure string
}

const (
	everything  = "all tracing"
	tracepoints = "tracepoints (-e SYSTEM:EVENT); syscalls, faults and stacks work without it"
)

// Examine runs every check. It traces nothing and changes nothing.
func Examine() (findings []Finding, canTrace bool) {
	kernel, err := capture.Inspect()
	tracing := checkTracing(kernel)
	return []Finding{
		checkPrivileges(),
		checkBTF(err),
		checkLockdown(),
		tracing,
		checkHooks(kernel),
		checkFeature(kernel, "io_uring tracing", func(k *capture.Kernel) bool { return k.UringSubmit != "" },
			"the kernel has io_uring's tracepoints",
			"io_uring operations; io_uring_enter itself is still shown",
			"use Linux 6.1 or later, built with CONFIG_IO_URING"),
		checkFeature(kernel, "fast descriptor names", func(k *capture.Kernel) bool { return k.Cast },
			"the kernel has bpf_rdonly_cast",
			"some speed in calls that take a descriptor; the names are the same",
			"use Linux 6.2 or later, which has bpf_rdonly_cast"),
		checkUprobes(tracing.Answer == OK),
		checkFeature(kernel, "multi-uprobes", (*capture.Kernel).MultiUprobes,
			"many probes are set and removed at once",
			"time at the end of a trace with many probes; the hits are the same",
			"use Linux 6.6 or later"),
		checkKprobes(),
		checkTracefs(),
		checkParanoid(),
	}, tracing.Answer == OK
}

func checkPrivileges() Finding {
	f := Finding{Name: "privileges", Answer: OK, Detail: "CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN"}
	if !capture.Privileged() {
		f.Answer, f.Detail, f.Lost = Missing, "this process lacks CAP_BPF or CAP_PERFMON", everything
		f.Cure = "run sysreel as root, such as with sudo, or give it both capabilities"
	}
	return f
}

func checkBTF(err error) Finding {
	switch {
	case errors.Is(err, capture.ErrNoBTF):
		return Finding{"BTF", Missing, "no /sys/kernel/btf/vmlinux", everything, "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF"}
	case err != nil:
		return Finding{Name: "BTF", Answer: Unknown, Detail: err.Error()}
	}
	return Finding{Name: "BTF", Answer: OK, Detail: "the kernel describes its types"}
}

func checkTracing(kernel *capture.Kernel) Finding {
	f := Finding{Name: "syscall tracing", Answer: Unknown, Detail: "cannot be tried without privileges and BTF"}
	if kernel == nil || !capture.Privileged() {
		return f
	}
	if err := load(); err != nil {
		f.Answer, f.Lost = Missing, everything
		f.Detail, f.Cure = "the programs do not load", err.Error()
		return f
	}
	f.Answer, f.Detail = OK, "the programs load and attach"
	return f
}

// load opens a session with the usual programs, and gives it no target.
func load() error {
	t, err := engine.NewTrace(engine.Config{
		// These ask for the programs that attach and launch. The trace is never started.
		Selection: selection.Selection{Targets: selection.Targets{Processes: []int{math.MaxInt32}}},
		Command:   engine.Command{Argv: []string{"/proc/self/exe"}},
		Output:    engine.Output{Path: os.DevNull},
		RingBytes: 1,
	})
	if err != nil {
		return err
	}
	defer t.Close()
	return t.Load()
}

func checkHooks(kernel *capture.Kernel) Finding {
	f := Finding{Name: "hooks", Answer: Unknown, Detail: "cannot be told without BTF"}
	if kernel == nil {
		return f
	}
	hooks, _ := kernel.ChooseHooks(capture.AutoHooks) // only a forced choice fails
	kind := "fast"
	if hooks.SafeCalls {
		kind = "safe"
	} else if hooks.SafeOthers {
		kind = "fast for syscalls, safe for tasks and io_uring"
	}
	f.Answer, f.Detail = OK, kind+": "+hooks.Risk.Why
	if hooks.Unavailable != nil {
		f.Answer, f.Lost = Missing, "exact counts: where the kernel skips a hook, a trace says that events may be missing"
		f.Cure = "the safe hooks need tracefs: run as root, or mount tracefs so that this user can read it"
	}
	return f
}

func checkFeature(kernel *capture.Kernel, name string, has func(*capture.Kernel) bool, detail, lost, cure string) Finding {
	switch {
	case kernel == nil:
		return Finding{Name: name, Answer: Unknown, Detail: "cannot be told without BTF"}
	case !has(kernel):
		return Finding{name, Missing, "not in this kernel", lost, cure}
	}
	return Finding{Name: name, Answer: OK, Detail: detail}
}

func checkLockdown() Finding {
	f := Finding{Name: "lockdown", Answer: Unknown}
	text, err := os.ReadFile("/sys/kernel/security/lockdown")
	if err != nil {
		f.Detail = "the kernel has none, or securityfs is not mounted"
		return f
	}
	_, mode, _ := strings.Cut(string(text), "[")
	f.Detail, _, _ = strings.Cut(mode, "]")
	f.Answer = OK
	if f.Detail == "confidentiality" {
		f.Answer, f.Lost = Missing, everything+", since BPF may not read kernel memory"
		f.Cure = "boot with lockdown=integrity"
	}
	return f
}

func checkTracefs() Finding {
	f := Finding{Name: "tracefs", Answer: OK}
	fs, err := tracefs.Open()
	if err == nil {
		defer func() { _ = fs.Close() }()
		var events *os.File
		if events, err = fs.Open("available_events"); err == nil {
			_ = events.Close()
		}
	}
	switch {
	case errors.Is(err, os.ErrPermission):
		f.Answer, f.Detail, f.Lost, f.Cure = Missing, err.Error(), tracepoints, "run as root, or mount tracefs so that this user can read it"
	case err != nil:
		f.Answer, f.Detail, f.Lost, f.Cure = Missing, err.Error(), tracepoints, "use a kernel built with CONFIG_FTRACE"
	case fs.Path == "":
		f.Detail = "not mounted, but usable through a private mount"
	default:
		f.Detail = "mounted at " + fs.Path
	}
	return f
}

// checkParanoid opens an event that counts nothing, on this thread, kernel mode included.
func checkParanoid() Finding {
	level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid") // the trial says what matters
	f := Finding{Name: "perf_event_paranoid", Detail: cmp.Or(strings.TrimSpace(string(level)), "not readable")}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Bits: unix.PerfBitDisabled}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		f.Answer, f.Detail = Missing, f.Detail+"; open a perf event: "+err.Error()
		f.Lost = "tracepoints, faults and stacks; syscalls work without perf events"
		f.Cure = "run as root, or set the sysctl kernel.perf_event_paranoid to 1"
		return f
	}
	_ = unix.Close(fd)
	f.Answer, f.Detail = OK, f.Detail+"; this process can open perf events"
	return f
}
