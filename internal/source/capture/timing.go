package capture

import (
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// Timing asks for the spans of the threads' wall time. With Options.Stacks, those have
// the stacks of their waits, and samples of their running time.
type Timing struct {
	Waits *plan.Waits
	// Exact gives each wait a span of its own, however short it is.
	Exact bool
	// Alone says that nothing else is captured of syscalls, so that their entries need no hook.
	Alone bool
}

// tickPeriod is how often running threads are sampled. It keeps out of step with round numbers.
const tickPeriod = time.Second / 199

// The values of enum clock_state.
const (
	clockOff = iota
	clockRunning
	clockRunnable
	clockBlocked
	clockAdopted
)

// timingScratches is how many scratches each CPU needs for the clocks.
const timingScratches = 2

func (o *Options) ticks() bool { return o.Timing != nil && o.Stacks.UserFrames+o.Stacks.UserBytes > 0 }

func (s *Session) addTimingConstants(values map[string]any, k *Kernel) {
	o := &s.opts
	waits, mask, offset := new(plan.Waits), uint32(0), int64(0)
	if o.Timing != nil {
		waits = o.Timing.Waits
		mask, offset = k.preemptCount()
	}
	values[bpfVarTiming] = o.Timing != nil
	// A span is selected by the CPU on which it ends.
	values[bpfVarTimingExactly] = o.Timing != nil && (o.Timing.Exact || len(o.CPUs) > 0)
	values[bpfVarTimingLinks] = o.Timing != nil && o.Launches && !o.Attaches()
	values[bpfVarWaitKinds] = bytesOf(waits[:])
	values[bpfVarFirstTimingScratch] = s.layout.scratches() - s.layout.timingScratches
	values[bpfVarHardirqMask], values[bpfVarPreemptCountOffset] = mask, offset
}

// preemptCount returns the bits of the preemption count that say that an interrupt is being
// served, and how far that count lies from the run queue among a CPU's variables, or 0.
func (k *Kernel) preemptCount() (hardirqs uint32, offset int64) {
	hardirqs = 0x00ff0000
	var section *btf.Datasec
	if k.Types.TypeByName(".data..percpu", &section) != nil {
		return hardirqs, 0
	}
	count, queue := int64(-1), int64(-1)
	for _, v := range section.Vars {
		switch v.Type.TypeName() {
		case "runqueues":
			queue = int64(v.Offset)
		case "__preempt_count":
			count = int64(v.Offset)
			if v.Size == 8 {
				hardirqs = 0x7f000000
			}
		case "pcpu_hot": // From Linux 6.2 to 6.14 the count follows a pointer in this.
			count = int64(v.Offset) + 8
		case "local_interrupt_disable_state", "nmi_nesting":
			// Bits 16 to 23 then count how often interrupts have been turned off.
			hardirqs = 0x7f000000
		}
	}
	if count < 0 || queue < 0 {
		return hardirqs, 0
	}
	return hardirqs, count - queue
}

// prepareTiming sizes the maps of the clocks, and drops the programs that are not needed.
func (s *Session) prepareTiming(spec *ebpf.CollectionSpec, l layout) {
	o := &s.opts
	timing := o.Timing != nil
	spec.Maps[bpfMapClocks].MaxEntries, spec.Maps[bpfMapCpuContexts].MaxEntries = 1, 1
	if timing {
		spec.Maps[bpfMapClocks].MaxEntries, spec.Maps[bpfMapCpuContexts].MaxEntries = l.threads, uint32(l.cpus)
	}
	for name, needed := range map[string]bool{
		bpfProgOnSwitch: timing, bpfProgOnWaking: timing, bpfProgOnSoftirq: timing,
		bpfProgAdoptClocks: timing && o.Attaches(), bpfProgTick: o.ticks(), bpfProgOnEnter: !timing || !o.Timing.Alone,
	} {
		if !needed {
			delete(spec.Programs, name)
		}
	}
}

// missesLoseNoEvent reports whether a program is one of the clocks', which make up
// for a miss themselves.
func missesLoseNoEvent(program string) bool {
	return program == bpfProgOnSwitch || program == bpfProgOnWaking || program == bpfProgOnSoftirq || program == bpfProgTick
}

// startTiming maps the clocks, and starts a timer on each CPU that is online.
func (s *Session) startTiming() (err error) {
	if s.opts.Timing == nil {
		return nil
	}
	s.Header.Spans, s.Header.Launched = true, s.opts.Launches && !s.opts.Attaches()
	if s.clocks, err = mmapArray[bpfClock](s, bpfMapClocks, int(s.layout.threads)); err != nil {
		return err
	}
	if s.contexts, err = mmapArray[bpfCpuContext](s, bpfMapCpuContexts, s.layout.cpus); err != nil || !s.opts.ticks() {
		return err
	}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(tickPeriod), Bits: unix.PerfBitExcludeIdle}
	attr.Size = uint32(unsafe.Sizeof(attr))
	for _, cpu := range s.layout.online {
		timer, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return fmt.Errorf("start the timer that samples CPU %d: %w", cpu, err)
		}
		l, err := link.AttachRawLink(link.RawLinkOptions{Target: timer, Program: s.programs[bpfProgTick], Attach: ebpf.AttachPerfEvent})
		if _ = unix.Close(timer); err != nil {
			return fmt.Errorf("attach %s: %w", bpfProgTick, err)
		}
		s.links[bpfProgTick+strconv.Itoa(cpu)] = l
	}
	return nil
}

func (s *Session) adoptClocks() error {
	if s.opts.Timing == nil {
		return nil
	}
	return s.eachTask(bpfProgAdoptClocks, func() bool { return false })
}

// endSpans adds the spans that the clocks still hold, up to the stop.
func (d *drainer) endSpans(now uint64) {
	var lost uint64
	for i := range d.contexts {
		lost += load(&d.contexts[i].LostEnds)
	}
	if lost > 0 {
		d.addNote(fmt.Sprintf("a full ring dropped the first or the last time of %d threads, which no row shows: raise -m", lost))
	}
	if atomic.LoadInt64(&d.shared.Live) == 0 {
		return
	}
	for i := range d.clocks {
		if task := load(&d.threads[i].Task); task != 0 && task&1 == 0 && d.clocks[i].State != clockOff {
			d.endClock(d.clocks[i], now, load(&d.cpus[0].Stopped))
		}
	}
}

func (d *drainer) endClock(c bpfClock, now, stop uint64) {
	span, share := &c.Span, &c.Span.Share
	if c.State == clockAdopted {
		c.State, c.Since, span.Start, c.Described, c.Wait.Before = c.AdoptedState, c.AdoptedAt, c.AdoptedAt, true, true
		// It has been on no CPU that is known.
		if span.From = load(&d.cpus[0].From); len(d.opts.CPUs) > 0 {
			span.From = math.MaxUint64
		}
	}
	send := func(mixed bool) {
		span.H.Time, span.H.Flags, span.Wakes = now, 0, 0
		if mixed {
			span.H.Flags = wire.SpanMixed
		}
		d.own = wire.AppendRecord(d.own, unsafe.Slice((*byte)(unsafe.Pointer(span)), wire.SpanSize))
		span.Start += share.Blocked + share.Throttled + share.Runnable + share.Running + share.Unexplained
		*share = bpfClock{}.Wait
	}
	send(c.Mixed)
	if c.Open {
		*share = c.Wait
		send(false)
	}
	switch rest := max(stop, c.Since) - c.Since; {
	case c.State == clockRunning:
		share.Running = rest
	case c.State == clockRunnable:
		share.Runnable = rest
	case !c.Described:
		share.Unexplained = rest
	default:
		share.Blocked, share.Waits, share.Ending, share.Before = rest, 1, uint8(event.NotWoken), c.Wait.Before
		if c.WokenAt > c.Since {
			share.Blocked, share.Ending, share.Waker = min(rest, c.WokenAt-c.Since), uint8(c.WokenHow), c.WokenBy
			share.Runnable = rest - share.Blocked
		}
	}
	send(false)
}
