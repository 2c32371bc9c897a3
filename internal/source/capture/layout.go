package capture

import (
	"fmt"
	"math/bits"
	"os"

	"github.com/cilium/ebpf"

	"sysreel/internal/decode/plan"
	"sysreel/internal/host/target"
	"sysreel/internal/source/wire"
)

const (
	// MaxRingBytes is the most that RingBytes can be.
	MaxRingBytes = 2 << 30

	// By default a CPU's ring takes small records at their fastest for about five
	// milliseconds, and the shared ring for some tens more. That is how long the
	// drainer can be kept waiting. On a large machine each CPU gets less.
	defaultCPURing    = 2 << 20
	minDefaultCPURing = 1 << 20
	defaultCPURings   = 32 << 20
	defaultSharedRing = 16 << 20
	// The defaults are multiplied by one for each weightStep bytes that a record can weigh.
	weightStep = 1 << 10
	maxScale   = 4

	// maxArena is within the 512 MiB that the verifier lets an offset span.
	maxArena = 500 << 20
	// minRecordsInRing is how many of the largest records a CPU's ring must hold to be of use.
	minRecordsInRing = 3

	minThreads = 32768

	recordSlack = 8<<10 + 512 // beside the large copies: two paths, and headers
	itemSlack   = 64          // an item's header, a count and a NUL
	// overrun is how far past its limit a record can be written: by a name, or a stash's chunk.
	overrun          = 1024
	writersOfEntries = 4 // of enum writer, those before WRITER_COMPLETE
	writersOfCalls   = 6 // those before WRITER_ATTACH
)

// layout is how the programs' memory is sized.
type layout struct {
	cpus   int   // that the machine can have
	online []int // those that get a ring

	sharedRing, cpuRing uint64 // in bytes; cpuRing is 0 if the CPUs have none
	recordLimit         uint32
	// scratchWriters is how many programs put records together on each CPU.
	scratchWriters uint32
	threads        uint32
	// timingScratches follow those of the writers.
	timingScratches uint32
}

func layoutHere(o *Options) (layout, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return layout{}, fmt.Errorf("count CPUs: %w", err)
	}
	list, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return layout{}, fmt.Errorf("list CPUs: %w", err)
	}
	online, err := target.ParseCPUs([]string{string(list)})
	if err != nil {
		return layout{}, err
	}
	return newLayout(o, cpus, online, threadsOnMachine())
}

func newLayout(o *Options, cpus int, online []int, threads int) (layout, error) {
	stacks := o.Stacks.UserBytes + 8*(o.Stacks.UserFrames+o.Stacks.KernelFrames)
	l := layout{
		cpus: cpus, online: online,
		recordLimit:    plan.MaxCopy + recordSlack + uint32(stacks+o.Stacks.runtimeRoom()),
		scratchWriters: writersOfEntries,
		threads:        uint32(ceilPowerOfTwo(uint64(max(minThreads, 2*threads)))),
	}
	if o.LargeRecords {
		l.recordLimit += plan.MaxCopy
	}
	if o.Payloads {
		l.recordLimit = max(l.recordLimit, wire.MaxSize-2*overrun)
	}
	// Those that complete io_uring operations do so only to send a held submission.
	if o.holds() {
		l.scratchWriters = writersOfCalls
	}
	if o.Timing != nil {
		l.timingScratches = timingScratches * uint32(cpus)
	}

	n := uint64(len(online))
	total := max(ceilPowerOfTwo(o.RingBytes), uint64(os.Getpagesize()))
	l.sharedRing, l.cpuRing = total/2, total/2/n
	if o.RingBytes == 0 {
		scale := min(ceilPowerOfTwo(1+uint64(stacks+o.CopyBytes)/weightStep), maxScale)
		l.sharedRing = scale * defaultSharedRing
		l.cpuRing = scale * min(max(defaultCPURings/n, minDefaultCPURing), defaultCPURing)
		// Only the ring that takes the bursts grows for payloads, so that the others stay in the caches.
		if o.Payloads {
			l.sharedRing = maxScale * defaultSharedRing
		}
		total = 2 * l.sharedRing
	}
	buffer := uint64(l.bufferSize())
	buffers := uint64(l.scratches()) * buffer
	if buffers > maxArena {
		return l, fmt.Errorf("this machine can have %d CPUs, and there is room for %d with records of this size: "+
			"capture shorter stacks and buffers, or boot with a lower nr_cpus=", cpus, maxArena/buffer/uint64(l.scratchWriters))
	}
	perCPU := (maxArena - buffers) / n
	l.cpuRing = min(l.cpuRing, perCPU-min(perCPU, buffer)) &^ 63
	// The shared ring gets all the room where few records would be those of syscalls.
	if o.snapshotsOnly || o.tallies() || o.Timing != nil && o.Timing.Alone || l.cpuRing < minRecordsInRing*uint64(l.bufferSize()) {
		l.sharedRing, l.cpuRing = total, 0
	}
	return l, nil
}

func (l *layout) scratches() uint32 { return 1 + uint32(l.cpus)*l.scratchWriters + l.timingScratches }

// bufferSize is the room that the largest record needs.
func (l *layout) bufferSize() uint32 { return bufferSize(l.recordLimit) }

func bufferSize(recordLimit uint32) uint32 { return (recordLimit + overrun + 63) &^ 63 }

// ringStart is where in the arena the nth CPU's ring starts. The first is on a page
// boundary, so that the reader can map the rings alone.
func (l *layout) ringStart(n int) uint32 {
	page := uint32(os.Getpagesize())
	first := (l.scratches()*l.bufferSize() + page - 1) &^ (page - 1)
	if l.cpuRing == 0 {
		return first
	}
	return first + uint32(n)*(uint32(l.cpuRing)+l.bufferSize())
}

// arenaLimit is the end of the last ring. The verifier wants room for a whole record beyond it.
func (l *layout) arenaLimit() uint32 { return l.ringStart(len(l.online)) }

func ceilPowerOfTwo(n uint64) uint64 { return 1 << bits.Len64(max(n, 1)-1) }
