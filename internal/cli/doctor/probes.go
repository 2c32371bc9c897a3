package doctor

import (
	"debug/elf"
	"errors"
	"os"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode/plan"
	"sysreel/internal/probe"
	"sysreel/internal/source/capture"
)

// checkUprobes sets one in this process alone, at an instruction that has run and will not again.
func checkUprobes(canTrace bool) Finding {
	f := Finding{Name: "uprobes", Answer: Unknown, Detail: "cannot be tried while tracing does not work"}
	if !canTrace {
		return f
	}
	site, err := ownStart()
	if err != nil {
		f.Detail = err.Error()
		return f
	}
	session, err := capture.Open(capture.Options{
		Plans:     func(func() *btf.Spec) (*plan.Set, error) { return &plan.Set{Ops: []plan.Op{{}}}, nil },
		RingBytes: 1,
		Probes:    capture.Probes{Sites: []capture.Site{{Site: site, PerProcess: true}}},
	})
	if err != nil {
		f.Answer, f.Detail, f.Lost, f.Cure = Missing, "a probe cannot be set", "--probe in programs and libraries", err.Error()
		return f
	}
	session.Close()
	f.Answer, f.Detail = OK, "a probe can be set"
	if capture.SeccompSeesUretprobes() {
		f.Detail += "; on this kernel a seccomp filter may kill a process for a return probe"
	}
	return f
}

func ownStart() (*probe.Site, error) {
	const self = "/proc/self/exe"
	file, err := elf.Open(self)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && file.Entry-p.Vaddr < p.Filesz {
			return &probe.Site{Group: "doctor", Event: "start", Point: "sysreel's own", Path: self, Offset: file.Entry - p.Vaddr + p.Off}, nil
		}
	}
	return nil, errors.New("this program's first instruction is not in its file")
}

func checkKprobes() Finding {
	f := Finding{Name: "kprobes", Answer: OK, Detail: "the kernel has them"}
	switch _, err := os.Stat("/sys/bus/event_source/devices/kprobe"); {
	case errors.Is(err, os.ErrNotExist):
		f.Answer, f.Detail, f.Lost, f.Cure = Missing, "not in this kernel", "probes of kernel functions", "use a kernel built with CONFIG_KPROBE_EVENTS"
	case err != nil:
		f.Answer, f.Detail = Unknown, err.Error()
	}
	return f
}
