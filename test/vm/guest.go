package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A guest is a kernel and how to boot it.
type guest struct {
	name   string
	arch   string // as both Go and Debian name it
	kernel string // Debian's meta-package
	boot   string // kernel parameters
}

// The slowest comes first, so that the others run beside it.
var guests = []guest{
	{"6.1-arm64", "arm64", "linux-image-cloud-arm64", "console=ttyAMA0 kpti=0 rodata=on"},
	{"6.1-amd64", "amd64", "linux-image-cloud-amd64", "console=ttyS0 tsc=reliable no_timer_check"},
	{"6.12-amd64", "amd64", "linux-image-6.12-cloud-amd64", "console=ttyS0 tsc=reliable no_timer_check preempt=full"},
}

// commonBoot ends a guest at its first oops or lockup, and turns off hardening
// that is slow to emulate. On arm64, KASLR would force a switch of page tables
// at each syscall.
const commonBoot = "quiet panic=-1 oops=panic softlockup_panic=1 " +
	"mitigations=off nokaslr init_on_alloc=0 cryptomgr.notests"

// The CPU models leave out what is slow to emulate: five-level paging, vector
// and fast string instructions, pointer authentication.
var emulators = map[string][]string{
	"amd64": {"qemu-system-x86_64", "-machine", "q35", "-cpu", "qemu64,+smap,+smep"},
	"arm64": {"qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"},
}

// statusMark starts the line on which init.sh reports the job's exit status.
const statusMark = "sysreel-guest-exit-status="

func guestNames() []string {
	var names []string
	for _, g := range guests {
		names = append(names, g.name)
	}
	return names
}

// do runs a job, shows each line of the console and returns the exit status.
func (g guest) do(ctx context.Context, j *job, show func(line string)) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	kernel, err := fetch(g.arch, g.kernel, "boot/vmlinuz-*")
	if err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp("", "sysreel-vm-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	root, initramfs := filepath.Join(scratch, "root"), filepath.Join(scratch, "initramfs")
	if err := g.populate(root, j); err != nil {
		return 0, err
	}
	if err := archive(root, initramfs); err != nil {
		return 0, fmt.Errorf("write the initramfs: %w", err)
	}

	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout, fmt.Errorf("no result within %v; see -timeout", j.timeout))
	defer cancel()
	emulator := emulators[g.arch]
	cmd := exec.CommandContext(ctx, emulator[0], emulator[1:]...)
	cmd.Args = append(cmd.Args,
		// With a thread for each CPU, QEMU 7.2 can keep a stale translation of code
		// that the kernel patches, as it does for a tracepoint. The guest then
		// spins on a breakpoint that is no longer in its memory.
		"-accel", "tcg,thread=single",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-serial", "stdio", "-m", "2G", "-kernel", kernel, "-initrd", initramfs,
		// The third CPU stays offline, for a test to bring up.
		"-smp", "3", "-append", "maxcpus=2 "+commonBoot+" "+g.boot)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stderr = os.Stderr
	console, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	status, err := relay(console, show)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel()
	_ = cmd.Wait() // A guest keeps nothing, so it is killed and not shut down.
	return status, err
}

// relay shows the console up to the exit status, which it returns.
func relay(console io.Reader, show func(line string)) (int, error) {
	lines := bufio.NewScanner(console)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		text, status, done := strings.Cut(lines.Text(), statusMark)
		if text != "" || !done {
			show(text)
		}
		if done {
			return strconv.Atoi(status)
		}
	}
	return 0, errors.Join(errors.New("the guest stopped without a result"), lines.Err())
}
