package perfdata

import "sysreel/internal/binary/cursor"

// Machine is what a file says of the machine and the program that wrote it, beyond what
// the naming of addresses needs. Fields that the file lacks are empty.
type Machine struct {
	Version, CPUName, CPUID   string
	CPUsOnline, CPUsAvailable uint32
	MemoryKiB                 uint64
}

// The features that only describe the machine.
const (
	featureCPUName Feature = 8  // a string
	featureCPUID   Feature = 9  // a string
	featureMemory  Feature = 10 // u64 KiB
)

func (r *Reader) readCPUCounts(c *cursor.Cursor) {
	r.Machine.CPUsAvailable, r.Machine.CPUsOnline = uint32(c.Uint(4)), uint32(c.Uint(4))
}

func (r *Reader) readSampleTimes(c *cursor.Cursor) {
	times := *c
	r.FirstSample, r.LastSample = times.Uint(8), times.Uint(8)
	r.readCounts(c)
}
