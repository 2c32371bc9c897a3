package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// A guest is a kernel and how to boot it.
type guest struct {
	name   string
	arch   string // as both Go and Debian name it
	kernel deb    // a meta-package
	cpu    string // QEMU's model
	boot   string // kernel parameters
	// focus matches the tests that bear on what this guest adds to the others.
	focus string
	// share is given to the tests of a guest that has no focus, which then choose among themselves.
	share string
	// newest says that the guest runs the stress cases, and has perf if the
	// host's can run in it.
	newest bool
	// pmu says that the guest gets the module that stands in for Intel PT.
	pmu bool
}

// The CPU models leave out what is slow to emulate: five-level paging, vector
// and fast string instructions, pointer authentication. With cmpxchg16b, QEMU 7.2
// now and then corrupts the flags register, which crashes the kernel.
const (
	amd64CPU  = "qemu64,+smap,+smep,-cx16"
	amd64Boot = "console=ttyS0 tsc=reliable no_timer_check"
	arm64Boot = "console=ttyAMA0 kpti=0 rodata=on"
)

// The guests start in this order, so the slowest come first.
var guests = []guest{
	{name: "6.1-arm64", arch: "arm64", kernel: deb{name: "linux-image-cloud-arm64"}, cpu: "cortex-a72", boot: arm64Boot, share: "0"},
	{
		name: "newest-amd64", arch: "amd64", kernel: deb{"linux-image-cloud-amd64", "trixie-backports"},
		cpu: amd64CPU, boot: amd64Boot, newest: true, share: "newest",
	},
	// perf records Intel PT only on a CPU of that vendor.
	{name: "6.1-amd64", arch: "amd64", kernel: deb{name: "linux-image-cloud-amd64"}, cpu: amd64CPU + ",vendor=GenuineIntel", boot: amd64Boot, pmu: true, share: "1"},
	{
		name: "16k-arm64", arch: "arm64", kernel: deb{"linux-image-arm64-16k", "trixie"}, cpu: "cortex-a76", boot: arm64Boot,
		// These map rings, or read memory up to the end of a page.
		focus: "^Test(Doctor|Arguments|UnreadableMemory|HugeArgv|DescriptorNames|SuspendedTracerCountsItsLoss|RingSizeIsTheTotal|" +
			"CPUHotplug|SummaryModes|MinorFaults|StackOfC|StackWithUntouchedPages|HitsShowValuesAmongSyscalls|" +
			"TracepointLossIsExact|RecordOfACommand|Uring)$",
	},
	{
		name: "6.12-amd64", arch: "amd64", kernel: deb{name: "linux-image-6.12-cloud-amd64"},
		cpu: amd64CPU, boot: amd64Boot + " preempt=full",
		// This kernel has its own verifier, shares samples between tracers, and
		// returns from probes through a syscall. It uses the fast hooks under full preemption.
		focus: "^Test(Doctor|Arguments|DescriptorNames|Signals|Uring|SummaryModes|StackOfC|SuspendedTracerCountsItsLoss|" +
			"Preempted.*|.*Faults.*|RecordOfOneCounterTwice|RecordsDoNotDisturbEachOther|HitsOfReturnsUnderSeccomp|HitsOfManyThreads)$",
	},
}

// commonBoot ends a guest at its first oops or lockup, and turns off hardening
// that is slow to emulate. On arm64, KASLR would force a switch of page tables
// at each syscall.
const commonBoot = "quiet panic=-1 oops=panic softlockup_panic=1 " +
	"mitigations=off nokaslr init_on_alloc=0 cryptomgr.notests"

var emulators = map[string][]string{
	"amd64": {"qemu-system-x86_64", "-machine", "q35"},
	"arm64": {"qemu-system-aarch64", "-machine", "virt"},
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
	kernel, err := fetch(g.arch, g.kernel, "vmlinuz*")
	if err != nil {
		return 0, err
	}
	initramfs, err := g.initramfs(j)
	if err != nil {
		return 0, err
	}
	defer os.Remove(initramfs)

	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout, fmt.Errorf("no result within %v; see -timeout", j.timeout))
	defer cancel()
	emulator, memory := emulators[g.arch], "2G"
	if j.containers {
		memory = "5G"
	}
	cmd := exec.CommandContext(ctx, emulator[0], emulator[1:]...)
	cmd.Args = append(cmd.Args,
		// With a thread for each CPU, QEMU 7.2 can keep a stale translation of code
		// that the kernel patches, as it does for a tracepoint. The guest then
		// spins on a breakpoint that is no longer in its memory.
		"-accel", "tcg,thread=single",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-cpu", g.cpu, "-serial", "stdio", "-m", memory, "-kernel", kernel, "-initrd", initramfs,
		// The third CPU stays offline, for a test to bring up.
		"-smp", "3", "-append", "maxcpus=2 "+commonBoot+" "+g.boot+" "+j.boot)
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
