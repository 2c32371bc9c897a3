package perfevent

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

const (
	// BurstSize is how many samples a Burst takes.
	BurstSize = 8
	// The period is no multiple of a millisecond, so that it does not keep step with a program's timers.
	burstPeriod     = 1300 * time.Microsecond
	burstStackBytes = 14 << 10
	burstRingBytes  = 128 << 10
)

// A Burst takes a few samples of one running thread. The thread is not stopped or signalled.
type Burst struct {
	// Samples are those that Collect has found so far.
	Samples []BurstSample

	ring *Ring
	attr unix.PerfEventAttr
}

// A BurstSample is a stack that has yet to be resolved.
type BurstSample struct {
	// Stack has a copy of the top of the user stack, and Chain the addresses that frame pointers give.
	Stack    event.Stack
	Chain    []uint64
	InKernel bool
}

// StartBurst starts to sample a thread's CPU time.
func StartBurst(tid int, kernelFrames bool) (*Burst, error) {
	b := &Burst{attr: unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(burstPeriod),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_STREAM_ID |
			unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: userRegisters, Sample_stack_user: burstStackBytes,
	}}
	if !kernelFrames {
		b.attr.Bits |= unix.PerfBitExcludeCallchainKernel
	}
	e, err := OpenEvent(b.attr, Where{Task: tid, CPU: AnyCPU})
	if err != nil {
		return nil, err
	}
	if b.ring, err = mapRing(e, max(burstRingBytes, os.Getpagesize())); err != nil {
		return nil, err
	}
	if err := e.Enable(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Collect adds the new samples, and reports whether there are BurstSize now.
func (b *Burst) Collect() bool {
	b.ring.Begin()
	defer b.ring.Release()
	for r := b.ring.Next(); r != nil && len(b.Samples) < BurstSize; r = b.ring.Next() {
		if r.Type() != unix.PERF_RECORD_SAMPLE {
			continue
		}
		var h wire.Header
		var body wire.SampleBody
		c := cursor{b: r[headerSize:]}
		if c.sample(&b.attr, &h, &body); c.short || body.PC == 0 {
			continue
		}
		b.Samples = append(b.Samples, BurstSample{
			Stack: event.Stack{
				Kernel: words(body.Kernel), Memory: slices.Clone(body.Memory),
				PC: body.PC, SP: body.SP, FP: body.FP, LR: body.LR, Compat: h.Flags&wire.Compat != 0,
			},
			Chain: words(body.User), InKernel: r.Misc()&unix.PERF_RECORD_MISC_CPUMODE_MASK == unix.PERF_RECORD_MISC_KERNEL,
		})
	}
	return len(b.Samples) == BurstSize
}

func words(b []byte) (all []uint64) {
	for word := range slices.Chunk(b, 8) {
		all = append(all, le.Uint64(word))
	}
	return all
}

// Close ends the sampling.
func (b *Burst) Close() { b.ring.Close() }
