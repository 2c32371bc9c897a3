package capture

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// MultiUprobes reports whether one link can set many uprobes, as from Linux 6.6.
func (k *Kernel) MultiUprobes() bool {
	var s *btf.Struct
	return k.Types.TypeByName("bpf_uprobe_multi_link", &s) == nil
}

// multiUprobesByProcess reports whether a multi-uprobe for a process sees all
// its threads. The change that mended that also made a negative pid EINVAL.
var multiUprobesByProcess = sync.OnceValue(func() bool {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: ebpf.AttachTraceUprobeMulti, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	if err != nil {
		return false
	}
	defer func() { _ = program.Close() }()
	self, err := link.OpenExecutable("/proc/self/exe")
	if err != nil {
		return false
	}
	// No process has that id, so there is no link to close.
	_, err = self.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return errors.Is(err, unix.EINVAL)
})

// CountsKprobeMisses reports whether it tells how often it skipped a kprobe, as from Linux 6.7.
func (k *Kernel) CountsKprobeMisses() bool {
	var fn *btf.Func
	return k.Types.TypeByName("bpf_get_perf_event_info", &fn) == nil &&
		slices.ContainsFunc(fn.Type.(*btf.FuncProto).Params, func(p btf.FuncParam) bool { return p.Name == "missed" })
}

// SeccompSeesUretprobes reports whether a return probe has its thread make a
// syscall that a seccomp filter may kill it for.
func SeccompSeesUretprobes() bool {
	var name unix.Utsname
	return runtime.GOARCH == "amd64" && unix.Uname(&name) == nil && seccompSeesUretprobes(unix.ByteSliceToString(name.Release[:]))
}

// Linux 6.11 brought the syscall; 6.12.14, 6.13.3 and 6.14 let it past seccomp.
func seccompSeesUretprobes(release string) bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &major, &minor, &patch)
	return major == 6 && (minor == 11 || minor == 12 && patch < 14 || minor == 13 && patch < 3)
}
