package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// tool is a way to run a workload.
type tool struct {
	name string
	// slow marks the installed peers. They sit out most rounds, and often make
	// fewer calls.
	slow bool
	// complete says that the tool must write a line for every call.
	complete bool
	// lineless says that it writes no trace, so that its lines mean nothing.
	lineless bool
	// base is the tool of which this is a variant, or nil.
	base *tool
	// command returns the command line that traces target into the file out.
	command func(b *bench, out string, target []string) []string
}

func (t *tool) String() string { return t.name }

func (t *tool) plain() *tool { return cmp.Or(t.base, t) }

// with is t with more options, which go before the command.
func (t *tool) with(name string, options ...string) *tool {
	return &tool{name: name, slow: t.slow, base: t, command: func(b *bench, out string, target []string) []string {
		argv := t.command(b, out, target)
		return slices.Insert(argv, slices.Index(argv, "--"), options...)
	}}
}

var (
	untraced = &tool{name: "untraced", command: func(_ *bench, _ string, target []string) []string {
		return target
	}}
	floor   = floorTool("floor", nil)
	sysreel = sysreelTool("sysreel", func(b *bench) string { return b.sysreel })
	// again is the same build once more, which shows how far the method can be trusted.
	again    = sysreelTool("again", func(b *bench) string { return b.sysreel })
	released = sysreelTool("released", func(b *bench) string { return b.released })
	// safe forces the hooks that the kernel cannot skip.
	safe      = sysreelTool("safe", func(b *bench) string { return b.sysreel }, "--hooks=safe")
	safeFloor = floorTool("floor on the safe hooks", safe, "-safe")
	perf      = &tool{name: "perf", slow: true, command: func(_ *bench, out string, target []string) []string {
		return append([]string{"perf", "trace", "-o", out, "--"}, target...)
	}}
	strace = &tool{name: "strace", slow: true, command: func(_ *bench, out string, target []string) []string {
		return append([]string{"strace", "-f", "-y", "-o", out, "--"}, target...)
	}}
	bpftrace = &tool{name: "bpftrace", slow: true, command: func(_ *bench, out string, target []string) []string {
		return []string{"bpftrace", "-o", out, "-e", bpftraceScript, "-c", strings.Join(target, " ")}
	}}

	tools = []*tool{untraced, floor, sysreel, released, again, safe, perf, strace, bpftrace}
)

func floorTool(name string, base *tool, options ...string) *tool {
	return &tool{name: name, base: base, lineless: true, command: func(b *bench, out string, target []string) []string {
		return slices.Concat([]string{filepath.Join(b.bin, "floor")}, options, []string{out}, target)
	}}
}

func sysreelTool(name string, binary func(*bench) string, options ...string) *tool {
	return &tool{name: name, complete: true, command: func(b *bench, out string, target []string) []string {
		return slices.Concat([]string{binary(b), "trace", "--strict", "-o", out}, options, []string{"--"}, target)
	}}
}

// bpftraceScript prints a line for each call of the command and its descendants.
const bpftraceScript = `
tracepoint:sched:sched_process_fork /pid == cpid || @child[tid]/ { @child[args->child_pid] = 1; }
tracepoint:sched:sched_process_exit /@child[tid]/ { delete(@child[tid]); }
tracepoint:raw_syscalls:sys_enter /pid == cpid || @child[tid]/ {
	printf("%llu %s/%d %d(%lx, %lx, %lx)\n", nsecs, comm, tid, args->id, args->args[0], args->args[1], args->args[2]);
}`

func (b *bench) uses(t *tool) bool { return slices.Contains(b.tools, t) }

// chosen leaves out the tools that -tools does not name, and their variants.
func (b *bench) chosen(tools ...*tool) []*tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t *tool) bool { return !b.uses(t.plain()) })
}

// prepareTools checks that the peers can run, and gives them a tracefs.
func (b *bench) prepareTools() error {
	for _, t := range b.tools {
		if _, err := exec.LookPath(t.name); t.slow && err != nil {
			return fmt.Errorf("%s is not installed: use make bench, or leave it out of -tools", t)
		}
	}
	if b.uses(bpftrace) {
		// bpftrace compares cpid with the kernel's own ids. In a PID namespace it would trace some other process.
		const initial = "pid:[4026531836]"
		if ns, _ := os.Readlink("/proc/self/ns/pid"); ns != initial {
			return errors.New("bpftrace cannot follow its command inside a PID namespace: leave it out of -tools")
		}
		if strings.Contains(b.dir+b.bin, " ") {
			return errors.New("bpftrace cannot run a command with a space in a path: set TMPDIR")
		}
	}
	if b.uses(perf) || b.uses(bpftrace) || b.uses(safe) {
		return mountTracefs()
	}
	return nil
}

// mountTracefs mounts tracefs, if need be, where only this thread and its
// children see it.
func mountTracefs() error {
	const at = "/sys/kernel/tracing"
	if _, err := os.Stat(at + "/events"); err == nil {
		return nil
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("tracefs", at, "tracefs", 0, ""); err != nil {
		return fmt.Errorf("mount tracefs: %w", err)
	}
	return nil
}
