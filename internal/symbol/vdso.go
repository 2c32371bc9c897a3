package symbol

import (
	"debug/elf"
	"fmt"
	"os"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
)

// The kernel has one vDSO for 64-bit processes, which is ours too, and one for
// 32-bit processes, which can only be copied from one of them while it lives.

const (
	vdsoName = "[vdso]"
	// vdso32Name is perf's name for the vDSO of 32-bit processes, which no file has.
	vdso32Name = "[vdso32]"
)

// vsyscallSite stands in for __kernel_vsyscall when the 32-bit vDSO could not be copied.
var vsyscallSite = &site{Site: object.Site{Rule: unwind.Vsyscall, Tentative: true}, arch: unwind.I386}

func isVDSO(m *event.Mapping) bool { return m.Inode == 0 && m.Path == vdsoName }

func is32Bit(m *event.Mapping) bool { return m.Start < 1<<32 }

func readOwnVDSO() []byte {
	for _, m := range procfs.Mappings(procfs.Self) {
		if m.Path == vdsoName {
			return readMemory("/proc/self/mem", m.Start, m.End-m.Start)
		}
	}
	return nil
}

func readVDSO32(m *event.Mapping) []byte {
	image := readMemory(fmt.Sprintf("/proc/%d/mem", m.PID), m.Start, m.Size)
	if len(image) <= elf.EI_CLASS || string(image[:4]) != elf.ELFMAG || elf.Class(image[elf.EI_CLASS]) != elf.ELFCLASS32 {
		return nil
	}
	return image
}

func readMemory(path string, start, size uint64) []byte {
	const maxVDSO = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	image := make([]byte, min(size, maxVDSO))
	if _, err := f.ReadAt(image, int64(start)); err != nil {
		return nil
	}
	return image
}

// compatVDSO returns the 32-bit vDSO, or nil if no process has shown it yet.
func (f *Files) compatVDSO() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.vdso32
}
