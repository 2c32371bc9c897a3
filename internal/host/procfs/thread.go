package procfs

import (
	"bytes"
	"fmt"
	"os"
)

// IsKernelThread reports whether a process is one of the kernel's own.
func IsKernelThread(pid int) bool {
	const kthread = 0x200000
	flags, _ := statField(dir(pid), flagsField)
	return flags&kthread != 0
}

// LastCPU returns the CPU on which a thread last ran, or -1.
func LastCPU(tid int) int {
	const processorField = 39
	if cpu, ok := statField(fmt.Sprintf("%s/task/%d", dir(tid), tid), processorField); ok {
		return int(cpu)
	}
	return -1
}

// Name returns the name of a process, or nothing if it has ended.
func Name(pid int) []byte {
	name, _ := os.ReadFile(dir(pid) + "/comm")
	return bytes.TrimSuffix(name, []byte("\n"))
}

// RealUID returns the real user id of a thread.
func RealUID(tid int) (uid uint32, ok bool) {
	status, _ := os.ReadFile(dir(tid) + "/status")
	_, ids, _ := bytes.Cut(status, []byte("\nUid:"))
	_, err := fmt.Sscan(string(ids), &uid)
	return uid, err == nil
}
